"""The definitions, on synthetic logs whose answers are known exactly. Times are in ms."""
import pytest
from pytest import approx

from analysis.reports import finished, report, started
from synthetic.logs import MS, Job


def test_four_ranks_meet_at_a_barrier(build):
    job = started(4)
    for rank in job:
        rank.barrier(10 * (rank.rank + 1), 40)
    result = report(build, finished(job, 40))
    assert result["efficiency"]["load_balance"] == 0.625
    assert result["efficiency"]["communication"] == 1
    assert result.waits() == {(r, "wait_at_barrier"): 30 - 10 * r for r in range(3)}
    assert result.ms("by_rank", "rank") == {3: 40}
    assert result.ms("blame", "rank") == {3: 60}


def test_a_chain_of_three(build):
    job = started(3)
    job[0].send(10, 10, to=1)
    job[1].recv(0, 11, source=0)
    job[1].send(21, 21, to=2)
    job[2].recv(0, 22, source=1)
    result = report(build, finished(job, 10, 21, 32))
    assert (result["run"]["time_ns"], result["run"]["ideal_ns"]) == (32 * MS, 30 * MS)
    assert result["efficiency"] == approx(dict(
        parallel=10 / 32, load_balance=1, communication=10 / 32, serialisation=1 / 3,
        transfer=0.9375))
    assert result.waits() == {(1, "late_sender"): 10, (2, "late_sender"): 21,
                              (0, "wait_at_finalize"): 22, (1, "wait_at_finalize"): 11}
    assert sum(result.ms("blame", "rank").values()) == 64
    assert result.ms("by_rank", "rank") == {0: 10, 1: 11, 2: 11}


def relay(first_range):
    """Rank 0 sends to rank 1 at 30, and that to rank 2 at 40."""
    job = started(3)
    job[0].range("write", 25, 30)
    job[0].send(30, 30, to=1)
    job[1].range(first_range, 0, 10)
    job[1].recv(10, 30, source=0)
    job[1].range("pack", 30, 40)
    job[1].send(40, 40, to=2)
    job[2].range(first_range, 0, 10)
    job[2].recv(10, 40, source=1)
    return job


def test_the_example_in_blame_c(build):
    job = relay("solve")
    job[0].range("solve", 0, 25)
    result = report(build, finished(job, 40))
    assert result.waits() == {(1, "late_sender"): 20, (2, "late_sender"): 30}
    assert result.ms("blame", "rank", "name") == {
        (0, "solve"): 30, (0, "write"): 10, (1, "pack"): 10}


def test_the_example_in_path_c(build):
    job = relay("setup")
    job[0].kernel("solve", 2, 25, launch=(0, 1))
    job[0].synchronize(1, 25)
    job[2].range("update", 40, 50)
    result = report(build, finished(job, 30, 40, 50))
    assert result.ms("by_name", "name") == {
        "update": 10, "pack": 10, "write": 5, "solve": 23, "GPU launch and queueing": 2}
    assert result.ms("by_rank", "rank") == {0: 30, 1: 10, 2: 10}


def test_waitall_is_charged_its_longest_wait(build):
    job = started(3)
    job[0].wait(0, 10, job[0].irecv(0, 0, source=1), job[0].irecv(0, 0, source=2))
    job[1].send(5, 5, to=0)
    job[2].send(9, 9, to=0)
    result = report(build, finished(job, 10))
    assert result.waits() == {(0, "late_sender"): 9}
    assert result.ms("blame", "rank") == {2: 9}


@pytest.mark.parametrize("name, root, entries, waits", [
    ("Reduce", 0, (0, 3, 8), {(0, "early_reduce"): 8}),
    ("Gather", 2, (0, 3, 8), {}),
    ("Bcast", 1, (0, 3, 8), {(0, "late_broadcast"): 3}),
    ("Scan", -1, (5, 1, 8, 2), {(1, "early_scan"): 4, (3, "early_scan"): 6}),
    ("Allreduce", -1, (0, 3, 8), {(0, "wait_at_nxn"): 8, (1, "wait_at_nxn"): 5}),
    ("Neighbor_alltoall", -1, (0, 3, 8), {(0, "late_sender"): 8, (1, "late_sender"): 5}),
])
@pytest.mark.parametrize("blocking", [True, False])
def test_collectives(build, name, root, entries, waits, blocking):
    job = started(len(entries))
    for rank, entry in zip(job, entries):
        if blocking:
            rank.collective(name, entry, 9, root)
        else:
            rank.wait(entry, 9, rank.icollective(name, entry, entry, root))
    result = report(build, finished(job, 9))
    assert result.waits() == waits
    assert {row["name"] for row in result["wait_sites"]} <= {
        f"MPI_{name}" if blocking else "MPI_Wait"}


def test_a_long_scan_follows_the_communicators_order(build):
    job = started(20)
    backwards = job.comm(reversed(range(20)))
    for rank in job:
        rank.collective("Scan", 7 if rank.rank == 18 else 1, 9, comm=backwards)
    assert report(build, finished(job, 9)).waits() == {(r, "early_scan"): 6 for r in range(18)}


def test_a_wait_is_clipped_to_its_call(build):
    job = started(2)
    job[0].collective("Alltoallv", 1, 3)
    job[1].collective("Alltoallv", 8, 9)
    assert report(build, finished(job, 9)).waits() == {(0, "wait_at_nxn"): 2}


def test_late_receiver_only_if_the_send_had_not_returned(build):
    job = started(2)
    job[0].send(0, 7, to=1)
    job[1].recv(6, 7, source=0)
    job[0].send(10, 11, to=1)
    job[1].recv(15, 16, source=0)
    assert report(build, finished(job, 16)).waits() == {(0, "late_receiver"): 6}


def test_polls_wait_for_the_time_inside_them(build):
    job = started(2)
    request = job[0].irecv(0, 0, source=1)
    job[0].polls(0, 10, calls=1000, inside=6)
    job[0].test(10, 11, request)
    job[1].send(10, 10, to=0)
    result = report(build, finished(job, 11))
    assert result.waits() == {(0, "late_sender"): 6}
    assert result["ranks"][0]["useful_ns"] == 4 * MS
    assert result.row("calls", "MPI_Test")["count"] == 1001


def test_a_probe_takes_the_wait_of_its_receive(build):
    job = started(2)
    job[0].probe(0, 9, source=1)
    job[0].recv(9, 10, source=1)
    job[1].send(8, 8, to=0)
    result = report(build, finished(job, 10))
    assert [(row["name"], row["total_ns"]) for row in result["wait_sites"]] == [
        ("MPI_Probe", 8 * MS)]


def test_threads_in_mpi_at_once_count_once(build):
    job = started(2)
    job[0].recv(0, 6, source=1, tag=1)
    job[0].thread(1).recv(2, 8, source=1, tag=2)
    job[1].send(5, 5, to=0, tag=1)
    job[1].send(7, 7, to=0, tag=2)
    result = report(build, finished(job, 10))
    assert result["ranks"][0]["useful_ns"] == 2 * MS
    assert result.waits() == {(0, "late_sender"): 7}


def test_two_gpus(build):
    job = started(2)
    job[0].kernel("a", 0, 40)
    job[0].kernel("b", 30, 60, stream=8)
    job[0].memcpy("DtoH", 60, 80)
    job[1].kernel("a", 0, 40)
    job[1].kernel("ncclDevKernel_AllReduce", 40, 50)
    assert report(build, finished(job, 100))["gpu_efficiency"] == approx(dict(
        balance=5 / 6, data_movement=0.75, orchestration=0.8, device=0.5))


def late_kernel():
    job = started(2)
    job[0].allreduce(0, 50)
    job[1].kernel("stencil", 0, 50, launch=(0, 0))
    job[1].synchronize(0, 50)
    job[1].allreduce(50, 50)
    return finished(job, 50)


def test_the_kernel_is_named_and_not_the_synchronising_call(build):
    result = report(build, late_kernel())
    assert result.ms("blame", "rank", "name") == {(1, "stencil"): 50}
    assert result.ms("by_name", "name") == {"stencil": 50}


def test_the_path_follows_streams_and_events_back_to_the_launch(build):
    job = started(1)
    rank = job[0]
    rank.range("setup", 0, 5)
    rank.kernel("first", 6, 20, launch=(5, 6), stream=1)
    rank.kernel("beside", 7, 22, launch=(6, 7), stream=3)
    rank.event_record(7, 8, event=1, stream=1)
    rank.stream_wait_event(8, 9, event=1, stream=2)
    rank.kernel("second", 20, 30, launch=(9, 10), stream=2)
    rank.memcpy("DtoH", 30, 34, launch=(10, 11), stream=2)
    rank.range("hidden", 11, 25)
    rank.synchronize(25, 34, stream=2)
    assert report(build, finished(job, 36)).ms("by_name", "name") == {
        "setup": 5, "GPU launch and queueing": 1, "first": 14, "second": 10, "memcpy DtoH": 4,
        "code before MPI_Finalize": 2}


def test_blame_goes_to_the_excess_since_the_ranks_met(build):
    job = started(2)
    job[0].range("old", 0, 10)
    job[1].range("older", 0, 10)
    for rank, (a, b, c) in zip(job, [(5, 5, 4), (11, 7, 2)]):
        rank.barrier(10, 10)
        rank.range("a", 10, 10 + a)
        rank.range("b", 10 + a, 10 + a + b)
        rank.range("c", 10 + a + b, 10 + a + b + c)
        rank.barrier(10 + a + b + c, 30)
    assert report(build, finished(job, 30)).ms("blame", "rank", "name") == {
        (1, "a"): 4.5, (1, "b"): 1.5}


def test_blame_passes_through_a_wait(build):
    job = started(3)
    job[0].range("root cause", 0, 10)
    job[0].send(10, 10, to=1)
    job[1].recv(0, 10, source=0)
    job[1].send(10, 10, to=2)
    job[2].recv(0, 10, source=1)
    assert report(build, finished(job, 10)).ms("blame", "rank", "name") == {(0, "root cause"): 20}


def test_the_ideal_run_still_waits_for_a_kernel_that_mpi_hid(build):
    job = started(1)
    job[0].kernel("k", 0, 10, launch=(0, 0))
    job[0].barrier(1, 21)
    job[0].synchronize(21, 21)
    result = report(build, finished(job, 22))
    assert result["run"]["ideal_ns"] == 11 * MS
    assert result["ranks"][0]["exposed_ns"] == 11 * MS


def test_waiting_for_nccl_is_not_useful(build):
    job = started(1)
    job[0].kernel("k", 0, 10, launch=(0, 0))
    job[0].kernel("ncclDevKernel_AllReduce", 10, 16, launch=(1, 1))
    job[0].synchronize(2, 16)
    assert report(build, finished(job, 20))["ranks"][0]["useful_ns"] == 14 * MS


def test_gpu_idle_time_by_cause(build):
    job = started(1)
    rank = job[0]
    rank.barrier(0, 4)
    rank.cuda("cudaMalloc", 4, 7)
    rank.range("step", 8, 20)
    rank.range("inner", 8.5, 9.5)
    rank.kernel("k", 10, 20, launch=(9, 9.1))
    result = report(build, finished(job, 20))
    assert [result["gpus"][0][f"idle_{cause}_ns"] / MS
            for cause in ("mpi", "blocked", "computing", "launching")] == [4, 3, 2, 1]
    assert [row["mean_gpu_ns"] for row in result["ranges"]] == [10 * MS, 10 * MS]


def test_without_mpi_the_window_is_the_gpu_work(build):
    job = Job(1, mpi=None)
    job[0].kernel("a", 10, 20, launch=(9, 9.5))
    job[0].kernel("b", 20, 35, launch=(9.5, 10))
    job[0].synchronize(40, 41)
    assert report(build, job).ms("by_name", "name") == {"a": 10, "b": 15}


def test_a_measurements_delay_is_set_apart_on_every_rank(build):
    job = started(3)
    job[0].range("measuring", 1, 101, source="mpiprof")
    job[0].send(110, 110, to=1)
    job[1].recv(4, 111, source=0)
    job[1].barrier(111, 112)
    job[0].barrier(110, 112)
    job[2].barrier(30, 112)
    result = report(build, finished(job, 112))
    assert result["run"]["time_ns"] == 31 * MS
    assert result.waits() == {
        (1, "late_sender"): 6, (0, "wait_at_barrier"): 20, (1, "wait_at_barrier"): 19,
        (1, "profiler"): 81, (2, "profiler"): 81}
    assert result["blame"][0]["rank"] == 2
    assert result.ms("by_name", "name") == {"code before MPI_Barrier": 30, "MPI_Barrier": 1}
    assert "measuring" not in str(result)


def test_a_delay_is_removed_from_polls_and_from_kernels_without_a_launch(build):
    job = started(2)
    job[0].range("measuring", 1, 101, source="mpiprof")
    job[0].kernel("k", 102, 110)
    job[0].send(110, 110, to=1)
    request = job[1].irecv(0, 0, source=0)
    job[1].polls(0, 110, calls=1000, inside=55)
    job[1].test(110, 111, request)
    result = report(build, finished(job, 111))
    assert result["run"]["time_ns"] == 11 * MS
    assert result.waits() == {(1, "late_sender"): 5, (1, "profiler"): 50}
    assert result["gpus"][0]["kernel_ns"] == 8 * MS


def test_a_synchronous_send_depends_on_a_receive_that_was_in_time(build):
    job = started(2)
    job[0].barrier(0, 20, comm=job.comm([0]))
    job[0].send(20, 21, to=1, name="MPI_Ssend")
    job[1].recv(15, 21, source=0)
    assert report(build, finished(job, 31, 21))["run"]["ideal_ns"] == 25 * MS


def test_an_os_call_names_time_only_outside_the_programs_ranges(build):
    job = started(1)
    job[0].range("checkpoint", 0, 10)
    job[0].range("write", 2, 9, source="osrt")
    job[0].range("nanosleep", 10, 13, source="osrt")
    assert report(build, finished(job, 13)).ms("by_name", "name") == {
        "checkpoint": 10, "nanosleep": 3}
