"""The loops of real programs."""
import pytest
from pytest import approx

from analysis.reports import report
from analysis.test_recorded import unpacked
from mpi.test_applications import need


def test_lammps(build):
    melt = need("lmp", "/usr/share/lammps/examples/melt/in.melt")
    timeline = build.mpi("openmpi").timeline(2, "lmp", "-in", melt)
    assert report(build, timeline.path)["loop"]["iterations"] == approx(250, abs=2)


@pytest.mark.parametrize("name, iterations", [("training", 25), ("measured", 200)])
def test_runs_on_a_gpu(build, name, iterations):
    assert report(build, unpacked(name))["loop"]["iterations"] == approx(iterations, abs=2)


def test_mpi_pcontrol_marks_the_steps(build, mpi):
    timeline = mpi.timeline(2, mpi.program("controlled"))
    assert set(timeline.mpi.where(name="MPI_Pcontrol")["tag"]) == {0, 2}
    loop = report(build, timeline.path)["loop"]
    assert (loop["iterations"], loop["marked_by"]) == (12, "MPI_Pcontrol")
