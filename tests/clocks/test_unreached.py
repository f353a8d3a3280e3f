"""Hosts that no ping reaches: what the report makes of them."""
import json

import pytest
from pytest import approx

from analysis.reports import finished, prose, report, report_as_if_idle, started, text
from support.commands import run
from synthetic.logs import MS, S, UNIX_NS, Host, Job

# The rank's host is n<rank * $0>, whose wall clock skew-clock.c sets back by 7 ms for each.
ON_HOST = 'hostname n$((${PMI_RANK:-$OMPI_COMM_WORLD_RANK} * $0)) && exec env "$@"'
OWN_NAME = ["unshare", "--uts"]


@pytest.mark.parametrize("mode, host, parallel", [("oneway", 1, 0.6), ("silent", 40, 0.86)])
def test_a_real_run(build, mpi, mode, host, parallel):
    if run(*OWN_NAME, "true", status=None).returncode:
        pytest.skip("this user may not make namespaces")
    preload = ":".join([*mpi.preload, str(build.path / "tests/skew-clock.so")])
    result = run(*mpi.launcher(2), *OWN_NAME, "sh", "-c", ON_HOST, host, f"LD_PRELOAD={preload}",
                 build.mpiprof, "-o", "logs", "--clock-sync", "passive",
                 mpi.program("clock_unequal"), mode,
                 env={"SKEW_EPOCH": run("date", "+%s").stdout.strip()})
    worked = [int(line) for line in result.stdout.split()]
    found = report_as_if_idle(build, "logs")
    assert found["run"]["nodes"] == 2 and found["run"]["clock_error_ns"] in (None, -1)
    assert found["run"]["time_ns"] == approx(max(worked), rel=0.05)
    assert found["efficiency"]["parallel"] == approx(sum(worked) / 2 / max(worked), rel=0.05)
    assert found["efficiency"]["parallel"] == approx(parallel, rel=0.1)
    assert found.rules()[0] == "straggler" and found["findings"][0]["rank"] == 1


def two_hosts(wall_error_ms, **second):
    return started(2, hosts=[Host("a"),
                             Host("b", 5000 * S, wall_error_ns=wall_error_ms * MS, **second)])


@pytest.mark.parametrize("wall_error_ms, time_ms", [(0, 1000), (-7, 993), (7, 1000), (-280, 1000),
                                                    (280, 1000), (-900, 1000)])
def test_a_message_that_lay_unread(build, wall_error_ms, time_ms):
    job = two_hosts(wall_error_ms)
    job[0].send(200, 200, 1)
    job[1].recv(1000, 1000, 0)
    found = report(build, finished(job, 200, 1000))
    assert found["run"]["time_ns"] == time_ms * MS
    assert found["efficiency"]["parallel"] == approx(0.6, abs=0.005)


def test_later_readings_of_the_wall_clock_take_out_the_drift(build):
    job = two_hosts(0, drift_ppm=100)
    for rank in job:
        for ns in range(15 * S, 3600 * S, 15 * S):
            raw_ns = rank.process.host.raw_ns(ns)
            rank.process.define("PING", sent_ns=raw_ns, arrived_ns=UNIX_NS + ns,
                                answered_ns=UNIX_NS + ns, returned_ns=raw_ns)
    starts = build.merge(finished(job, 3600_000).write("logs")).mpi.where(name="MPI_Finalize")
    assert list(starts["start_ns"]) == approx([3600 * S] * 2, abs=1000)


def unchecked(build, source, *options):
    return json.loads(run(build.mpiprof, "report", source, "--format", "json", *options).stdout)


def killed_job(wall_error_ms):
    """Without MPI_Finalize, nothing can overrule the wall clock."""
    job = two_hosts(wall_error_ms)
    for rank in job:
        rank.kernel("k", 0, 500)
        rank.call("MPI_File_write", 720, 1000, "file_io")
        rank.killed(1000)
    return job.write("logs")


@pytest.mark.parametrize("wall_error_ms", [-280, 280])
def test_no_efficiency_is_given_that_the_clocks_could_make_up(build, wall_error_ms):
    found = unchecked(build, killed_job(wall_error_ms))
    assert {*found["efficiency"].values(), *found["gpu_efficiency"].values()} == {None}
    said = prose(text(build, "logs"))
    assert "No efficiency is given: the nodes' clocks may be 280 ms apart" in said
    assert "Parallel efficiency - GPU efficiency -" in said and "nan" not in said
    assert "nan" not in run(build.mpiprof, "diff", "logs", "logs").stdout


def test_a_small_error_withholds_only_a_short_time(build):
    assert report(build, killed_job(7))["efficiency"]["parallel"] == approx(0.72, abs=0.01)
    short = unchecked(build, "logs", "--from", "680ms", "--to", "780ms")
    assert short["efficiency"]["parallel"] is None


def test_ranks_that_hardly_work_have_no_known_balance(build):
    job = two_hosts(7)
    for rank in job:
        rank.call("MPI_File_write", 20, 1000, "file_io")
    found = unchecked(build, finished(job, 1000).write("logs"))
    assert found["efficiency"]["parallel"] == approx(0.02, abs=0.01)
    assert found["efficiency"]["load_balance"] is None
    assert [row["name"] for row in found["verdict"]][:2] == ["efficiency", "clocks"]


@pytest.mark.parametrize("seconds, device", [(1, None), (100, approx(0.5, abs=0.01))])
def test_without_mpi_the_starts_of_the_logs_tell(build, seconds, device):
    job = Job(2, mpi=None, hosts=[Host("a"), Host("b", 5000 * S, wall_error_ns=280 * MS)])
    for rank in job:
        rank.kernel("k", 0, 250 * seconds)
        rank.kernel("k", 750 * seconds, 1000 * seconds)
    assert unchecked(build, job.write("logs"))["gpu_efficiency"]["device"] == device


def test_a_wide_bound_withholds_nothing_where_the_clocks_agree(build):
    job = two_hosts(7)
    job[0].barrier(200, 1000)
    job[1].barrier(1000, 1000)
    found = report(build, finished(job, 1000))
    assert found["run"]["clock_error_ns"] > 799 * MS
    assert found["efficiency"]["parallel"] == approx(0.6)
