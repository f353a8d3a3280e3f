"""CUDA's polls, hangs and memory, with answers worked out by hand."""
import pytest

from analysis.reports import finished, prose, report, started, text
from synthetic.logs import MS, SYNC_EVENT

GIB = 1 << 30


def polling_job(is_spin=True):
    """Rank 0 polls for its 50 ms kernel, while a longer one runs beside it; rank 1 waits for it."""
    job = started(2)
    rank = job[0]
    rank.kernel("awaited", 2, 52, launch=(0, 1))
    rank.event_record(1, 1.2, event=1)
    rank.kernel("unrelated", 2, 51.9, launch=(1.3, 1.4), stream=9)
    rank.cuda_polls(30, 52, calls=4_000_000, inside=11, is_spin=is_spin,
                    success=rank.ordering("cudaEventQuery", SYNC_EVENT, 52, 53, event=1),
                    after=rank.cuda_polls(2, 30, calls=6_000_000, inside=14, is_spin=is_spin))
    rank.barrier(53, 54)
    job[1].barrier(3, 54)
    return finished(job, 54)


@pytest.mark.parametrize("resumed, blocked", [(30.25, 49.75), (31, 21)])
def test_a_spin_that_is_taken_up_at_once_waited_for_the_same(build, resumed, blocked):
    job = started(1)
    rank = job[0]
    rank.kernel("awaited", 2, 52, launch=(0, 1))
    rank.event_record(1, 1.2, event=1)
    rank.cuda_polls(2, 30, calls=1000, inside=14)
    rank.cuda_polls(resumed, 52, calls=1000, inside=11,
                    success=rank.ordering("cudaEventQuery", SYNC_EVENT, 52, 53, event=1))
    assert report(build, finished(job, 54))["ranks"][0]["blocked_ns"] == blocked * MS


def test_a_spin_is_a_wait_for_the_kernel(build):
    found = report(build, polling_job())
    assert found["ranks"][0]["blocked_ns"] == 50 * MS
    assert found.ms("by_name", "name")["awaited"] == 50
    assert (found["blame"][0]["rank"], found["blame"][0]["name"]) == (0, "awaited")
    queries = found.row("cuda_calls", "cudaEventQuery")
    assert (queries["count"], queries["total_ns"]) == (10_000_001, 26 * MS)
    assert list(build.merge("logs").cuda.where(name="cudaEventQuery")["calls"]) == [10_000_000, 1]


def test_leisurely_polls_are_the_hosts_own_time(build):
    found = report(build, polling_job(is_spin=False))
    assert found["ranks"][0]["blocked_ns"] == 0 and "awaited" not in found.ms("by_name", "name")


def test_a_spin_that_drives_mpi_too(build):
    job = polling_job()
    job[0].polls(2.1, 51.9, calls=1000, inside=10)
    assert report(build, job).ms("by_name", "name")["awaited"] >= 39


def behind_nccl(job):
    """Rank 0's stream waits 80 for rank 1, in an allreduce on another. Then both compute for 10."""
    for rank, start in zip(job, (0, 80)):
        rank.nccl("AllReduce", start, 80, launch=(start, start), stream=16)
        rank.event_record(start, start, event=1, stream=16)
        rank.stream_wait_event(start, start, event=1)
        rank.kernel("update", 80, 90, launch=(start, start))
        rank.synchronize(start, 90, stream=7)
    return job


def useful(found):
    return [row["useful_ns"] / MS for row in found["ranks"]]


def test_a_watchdogs_polls_do_not_hide_a_wait_behind_nccl(build):
    job = behind_nccl(started(2))
    job[0].kernel("earlier", 0, 0, launch=(0, 0), stream=9)
    for time in 20, 50, 85:
        job[0].thread(1).cuda_polls(time, time + 0.01, calls=3, inside=0.005)
    found = report(build, finished(job, 90))
    assert useful(found) == [10, 90] and found["run"]["ideal_ns"] == 90 * MS
    assert found.ms("blame", "rank") == {1: 80} and found.rules() == ["straggler"]
    assert "update" in found.ms("by_name", "name")


@pytest.mark.parametrize("by_mpi, expected", [(True, 11), (False, 50)])
def test_work_behind_a_copy_of_mpis_waits_for_mpi(build, by_mpi, expected):
    job = started(1)
    job[0].isend(0, 1, to=0)
    job[0].memcpy("DtoD", 1, 41, launch=(0.5, 0.6) if by_mpi else (1, 1))
    job[0].kernel("update", 41, 51, launch=(2, 2))
    job[0].synchronize(2, 51)
    found = report(build, finished(job, 51))
    assert useful(found) == [expected]
    assert found["run"]["ideal_ns"] / MS == pytest.approx(expected, abs=0.5)
    assert ("mpi_work" in [row["name"] for row in found["time"]]) == by_mpi


@pytest.mark.parametrize("queued, blocked", [(1024, 100), (8, 0)])
def test_a_launch_into_a_full_queue_is_blocked(build, queued, blocked):
    """Kernels of 0.1 follow each other. 1000 launches each last until another has ended."""
    job = started(1)
    for i in range(queued + 1000):
        waited = max(0, i - queued + 1)
        job[0].kernel("step", i / 10, (i + 1) / 10, launch=(max(0, waited - 1) / 10, waited / 10))
    found = report(build, finished(job, 100))
    assert found["ranks"][0]["blocked_ns"] == blocked * MS
    assert found.ms("by_name", "name").get("step", 0) == blocked


def test_a_launch_into_a_queue_that_nccl_holds_up_is_waiting(build):
    job = started(2)
    for rank, start in zip(job, (0, 80)):
        rank.nccl("AllReduce", start, 80, launch=(start, start))
    for i in range(1024):
        job[0].kernel("step", 80 + i / 100, 80 + (i + 1) / 100,
                      launch=(0, 0) if i < 1023 else (0.001, 80))
    assert useful(report(build, finished(job, 100))) == [20.001, 100]


@pytest.mark.parametrize("returned, blocked", [(50.01, 48), (60, 0)])
def test_a_launch_that_returns_as_a_long_kernel_ends_waited_for_it(build, returned, blocked):
    job = started(1)
    job[0].kernel("long", 1, 50, launch=(0, 1))
    job[0].kernel("new", 61, 62, launch=(2, returned))
    assert report(build, finished(job, 70))["ranks"][0]["blocked_ns"] == blocked * MS


def test_a_call_that_never_returned_is_not_useful(build):
    job = started(4)
    for rank in job:
        rank.barrier(0, 0)
        rank.killed(9000)
    job[0].stuck("cudaStreamSynchronize", 1000)
    job[1].cuda_polls(3000, 9000, calls=10**7, inside=2000, name="cudaStreamQuery")
    job[2].thread(1).cuda_polls(10, 9000, calls=10**7, inside=2000)  # a watchdog
    job[3].stuck("cudaMemcpy", 1000)
    job[3].stuck("", 1000)  # it returned
    found = report(build, job)
    assert useful(found) == [1000, 3000, 9000, 9000]
    assert found.row("time", "unreturned")["max_ns"] == 8000 * MS


def test_the_path_names_a_call_that_never_returned(build):
    job = started(1)
    job[0].stuck("cudaStreamSynchronize", 1000)
    job[0].killed(9000)
    assert report(build, job).ms("by_name", "name") == {
        "cudaStreamSynchronize, which never returned": 8000, "host code": 1000}


def places(found):
    return [(row["ranks"], row["call"], row["ns"] / MS, row["last_launch"])
            for row in found["stuck_groups"]]


def test_where_each_rank_hangs(build):
    job = started(7)
    for rank in job:
        rank.barrier(1, 2)
        rank.killed(9000)
    for rank in job[0], job[1], job[2]:
        rank.stuck("cudaStreamSynchronize", 1000)
        rank.last_launch("halo" if rank.rank == 2 else "stencil", 2000)
    job[3].cuda_polls(3000, 8000, calls=10**7, inside=2000, name="cudaStreamQuery")
    job[4].last_launch("stencil", 2000)
    for name in "", "cudaMemcpy":  # word of its return came first
        job[5].stuck(name, 1000)
    for name in "stencil", "":
        job[5].last_launch(name, 2000)
    job[5].thread(1).cuda_polls(10, 8900, calls=90, inside=1, is_spin=False)
    job[6].barrier(1500, None)
    found = report(build, job)
    assert places(found) == [
        ("2", "cudaStreamSynchronize", 8000, "halo"),
        ("3", "polling with cudaStreamQuery", 5000, ""),
        ("4", "outside MPI, after MPI_Barrier", 8998, "stencil"),
        ("5", "outside MPI, after MPI_Barrier", 8998, ""),
        ("6", "MPI_Barrier", 7500, ""),
        ("0-1", "cudaStreamSynchronize", 8000, "stencil")]
    assert found["run"]["hung_at_ns"] == 1000 * MS and "hang" in found.texts("verdict")
    assert places(report(build, "logs", "--ranks", "2")) == places(found)[:1]


def test_a_call_that_mpi_made_is_shown_beside_it(build):
    job = started(1)
    job[0].send(10, None, to=0)
    job[0].stuck("cuStreamSynchronize", 11)
    job[0].killed(5000)
    assert [row["call"] for row in report(build, job)["stuck"]] == [
        "MPI_Send", "cuStreamSynchronize"]
    assert list(build.merge("logs").cuda["mpi"]) == [1]


def allocating_job():
    job = started(2)
    job[0].allocation(1, 30, 8 * GIB)
    job[0].allocation(10, 20, 2 * GIB, address=4096)
    job[0].allocation(20.5, None, 1 * GIB, address=4096)
    job[0].allocation(40, None, 3 * GIB, address=4096)  # no record says that the last was freed
    job[0].allocation(5, 6, 64, kind="pinned")
    job[1].allocation(2, 3, 20 * GIB)
    return finished(job, 50)


@pytest.mark.parametrize("options, expected", [
    ("", [(1, "device", 20 * GIB, .5, 2, 1, 0), (0, "device", 10 * GIB, .25, 10, 4, 3 * GIB),
          (0, "pinned", 64, None, 5, 1, 0)]),
    ("--from 25ms", [(0, "device", 9 * GIB, .225, 25, 3, 3 * GIB)]),
    ("--ranks 1", [(1, "device", 20 * GIB, .5, 2, 1, 0)])])
def test_the_peak_of_memory(build, options, expected):
    assert [(row["rank"], row["kind"], row["peak_bytes"], row["peak_share"], row["peak_ns"] / MS,
             row["count"], row["unfreed_bytes"])
            for row in report(build, allocating_job(), *options.split())["memory"]] == expected


def test_memory_in_use_over_time(build):
    assert "Memory allocated through CUDA" in prose(text(build, allocating_job()))
    samples = build.merge("logs").gpu_samples.where(name="device_memory_bytes (rank 0)")
    assert list(zip(samples["time_ns"] / MS, samples["value"] / GIB)) == [
        (1, 8), (10, 10), (20, 8), (20.5, 9), (30, 1), (40, 3), (51, 3)]


def test_a_migration_takes_no_turn_in_any_stream(build):
    job = started(1)
    job[0].kernel("stencil", 2, 10, launch=(0, 1))
    job[0].cuda("cudaFree", 1, 11)
    job[0].memcpy("migration DtoH", 20, 21, bytes=4096, stream=-1, host_memory="managed")
    assert report(build, finished(job, 30)).row("copies", "migration DtoH")["bytes"] == 4096
    assert list(build.merge("logs").cuda["waited_kernel"]) == [-1, 0]
