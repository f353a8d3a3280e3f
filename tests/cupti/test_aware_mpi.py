"""A CUDA-aware MPI's copies, events and polls are MPI's. See aware_app.c for the modes."""
import pytest

from analysis.reports import report
from support.double import Double

MPI_STREAM, PROGRAM_STREAM, STEPS = 21, 22, 25


def played(build, mpi, mode):
    double = Double(build, mpi)
    return mpi.timeline(1, double.folder / f"aware_app_{mpi.abi}", mode, env=double.environment())


def copies_of_mpi(timeline, stream):
    return [timeline.cuda["mpi"][launch] >= 0
            for launch in timeline.memcpys.where(stream=stream)["launch"]]


@pytest.mark.parametrize("mode", ["wait", "spin", "overlap", "probe", "thread"])
def test_all_but_the_kernels_are_mpis(build, mpi, mode):
    timeline = played(build, mpi, mode)
    assert copies_of_mpi(timeline, MPI_STREAM) == [True] * STEPS
    assert timeline.cuda.where(mpi=-1).counts() == {"cuLaunchKernel": STEPS}
    result = report(build, "logs.h5")
    assert result["ranks"][0]["blocked_ns"] == 0 and "serialisation" not in result.rules()
    assert result["efficiency"]["serialisation"] > 0.95


@pytest.mark.parametrize("mode", ["own", "helper"])
def test_the_programs_own_copies_stay_its_own(build, any_mpi, mode):
    timeline = played(build, any_mpi, mode)
    assert copies_of_mpi(timeline, MPI_STREAM) == [True] * STEPS
    assert copies_of_mpi(timeline, PROGRAM_STREAM) == [False] * STEPS
    assert timeline.cuda.where(mpi=-1).counts()["cuEventRecord"] == STEPS
