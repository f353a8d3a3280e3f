"""Waiting inside NCCL's kernels, on synthetic logs whose answers are known. Times are in ms."""
import random

import pytest
from pytest import approx

from analysis.reports import finished, prose, report, started, text
from analysis.simulation import Simulation, random_program
from nccl.jobs import late_kernel
from synthetic.logs import MS, NCCL_KERNEL, Job

WAIT = "wait_in_nccl"


def test_the_late_ranks_kernel_is_blamed(build):
    result = report(build, late_kernel())
    assert result.waits() == {(0, WAIT): 40, (2, WAIT): 40}
    assert result.ms("blame", "rank", "name") == {(1, "flux <x>"): 80}
    path = result.ms("by_name", "name")
    assert path == {"flux <x>": 50, "ncclAllReduce": 5}
    assert result.ms("by_rank", "rank")[1] >= 50
    keys = "useful", "nccl", "nccl_kernel", "nccl_exposed", "nccl_wait", "kernel"
    assert [[row[f"{key}_ns"] / MS for key in keys] for row in result["ranks"]] == [
        [10, 45, 45, 45, 40, 10], [50, 5, 5, 5, 0, 50], [10, 45, 45, 45, 40, 10]]
    assert result["efficiency"] == approx(dict(parallel=70 / 165, load_balance=70 / 150,
                                               communication=50 / 55, serialisation=1,
                                               transfer=50 / 55))
    assert result["gpu_efficiency"]["device"] == approx(70 / 165)
    assert (result["run"]["nccl_kernels"], result["run"]["nccl_unmatched"]) == (3, 0)
    assert result.row("wait_sites", "ncclAllReduce")["count"] == 2
    assert "-k 'flux <x>'" in result["run"]["next_command"]
    said = prose(text(build, "logs"))
    assert "They wait for rank 1, which caused 100% of that, chiefly in kernel flux <x>" in said
    assert "For 58% of the time NCCL runs with no other kernel beside it, and for 48%" in said
    assert "No MPI call" not in said and "in MPI" not in said and "outside MPI" not in said
    assert "ncclAllReduce" not in said[said.index("Kernel launches"):]


def test_a_part_of_the_run(build):
    result = report(build, late_kernel(), "--from", "20ms", "--to", "30ms", "--ranks", "0")
    assert result.waits() == {(0, WAIT): 10}
    assert result.ms("blame", "rank", "name") == {(1, "flux <x>"): 10}
    result = report(build, "logs.h5", "--from", "51ms")
    assert result.waits() == {} and result["run"]["nccl_unmatched"] == 0


def test_calls_are_summed_by_name(build):
    job = started(2)
    for rank, sizes in enumerate([(32, 32), (32, 96)]):
        for time, size in zip((0, 20), sizes):
            job[rank].nccl("AllGather", time, time + 5, launch=(time, time), bytes=size)
    finished(job, 30)

    def sums(source, *options):
        return [tuple(row.values()) for row in report(build, source, *options)["nccl_calls"]]
    assert sums(job) == [("ncclAllGather", 4, 192, 128, 1)]
    assert sums("logs.h5", "--ranks", "0") == [("ncclAllGather", 2, 64, 64, 0)]
    assert sums("logs.h5", "--from", "10ms") == [("ncclAllGather", 2, 128, 96, 1)]


def test_a_late_launch_is_blamed_on_the_host(build):
    job = started(2)
    job[0].nccl("AllGather", 0, 32, launch=(0, 0))
    job[1].range("load", 0, 30)
    job[1].nccl("AllGather", 30, 32, launch=(30, 30))
    for rank in job:
        rank.synchronize(31, 32)
    assert report(build, finished(job, 32)).ms("blame", "rank", "name") == {(1, "load"): 30}


def test_blame_looks_back_to_the_last_meeting(build):
    job = started(2)
    for rank, first, second in zip(job, (10, 30), (52, 37)):
        rank.kernel("first", 0, first, launch=(0, 0))
        rank.nccl("AllReduce", first, 32, launch=(1, 1))
        rank.kernel("second", 32, second, launch=(2, 2))
        rank.nccl("AllReduce", second, 54, launch=(3, 3))
        rank.synchronize(4, 54)
    result = report(build, finished(job, 54))
    assert result.ms("blame", "rank", "name") == {(1, "first"): 20, (0, "second"): 15}
    assert result.ms("by_name", "name") == {"first": 30, "second": 20, "ncclAllReduce": 4}
    assert result["run"]["ideal_ns"] == 50 * MS
    assert result.rules()[0] == "serialisation"


def test_blame_passes_along_a_pipeline(build):
    """The communicator numbers the ranks backwards."""
    job = started(3)
    for rank in job:
        rank.nccl_member(2 - rank.rank)
    job[0].kernel("stage", 0, 20, launch=(0, 0))
    job[0].nccl("Send", 20, 20, launch=(1, 1), peer=1)
    job[1].nccl("Recv", 0, 20, launch=(0, 0), peer=2)
    job[1].nccl("Send", 20, 20.5, launch=(1, 1), peer=0)
    job[2].nccl("Recv", 0, 21, launch=(0, 0), peer=1)
    job[2].synchronize(1, 21)
    result = report(build, finished(job, 21))
    assert result.waits() == {(1, WAIT): 20, (2, WAIT): 20}
    assert result.ms("blame", "rank", "name") == {(0, "stage"): 40}


def test_a_group_is_charged_its_longest_wait(build):
    job = started(3)
    for rank, start in zip(job, (0, 5, 9)):
        rank.nccl_member(rank.rank)
        batch = None
        for peer in {0, 1, 2} - {rank.rank}:
            batch = rank.nccl_call("Send", 0, peer=peer, batch=batch)
            rank.nccl_call("Recv", 0, peer=peer, batch=batch)
        rank.kernel(NCCL_KERNEL, start, 10, launch=(start, start))
    assert report(build, finished(job, 10)).waits() == {(0, WAIT): 9, (1, WAIT): 4}
    kernels = build.merge("logs").kernels
    assert kernels.counts("label") == {"ncclSendRecv": 3} and set(kernels["bytes"]) == {4096}


def test_a_broadcast_does_not_wait_for_those_that_come_after_its_end(build):
    job = started(3)
    for rank, (start, end) in zip(job, [(10, 11), (0, 11), (20, 21)]):
        rank.nccl("Broadcast", start, end, launch=(start, start), peer=0)
    assert report(build, finished(job, 21)).waits() == {(1, WAIT): 10}


def test_waiting_beside_a_kernel_costs_nothing_and_waiting_twice_counts_once(build):
    job = started(2)
    job[0].kernel("backward", 0, 25, launch=(0, 0))
    for rank, start in zip(job, (5, 40)):
        rank.nccl("AllReduce", start, 41, launch=(start, start), stream=8)
        rank.nccl("AllReduce", start + 1, 42, launch=(start + 1, start + 1), stream=9, comm="0xd")
    result = report(build, finished(job, 42))
    assert result.waits() == {(0, WAIT): 16}
    assert (result["ranks"][0]["nccl_kernel_ns"], result["ranks"][0]["nccl_exposed_ns"]) == (
        37 * MS, 17 * MS)


def test_where_mpi_uses_nccl_the_wait_counts_once(build):
    job = started(2)
    for rank, start in zip(job, (0, 8)):
        rank.allreduce(start, 10)
        rank.nccl("AllReduce", start + 1, 10, launch=(start + 0.5, start + 0.6))
    assert report(build, finished(job, 10)).waits() == {(0, "wait_at_nxn"): 8}


def test_a_measurements_delay_is_taken_out_of_the_partners_kernel(build):
    job = started(2)
    job[1].range("measuring", 0, 100, source="mpiprof")
    for rank, start in zip(job, (0, 103)):
        rank.nccl("AllReduce", start, 105, launch=(start, start))
        rank.synchronize(start, 105)
    result = report(build, finished(job, 105))
    assert result["run"]["time_ns"] == 5 * MS
    assert result.waits() == {(0, WAIT): 3, (0, "profiler"): 100}


def test_without_mpi_the_replay_ends_with_its_last_gpu_work(build):
    job = Job(2, mpi=None)
    job[0].kernel("stencil", 0, 4, launch=(0, 0))
    job[1].range("measuring", 1, 101, source="mpiprof")
    job[1].kernel("stencil", 101, 106, launch=(101, 101))
    assert report(build, job)["run"]["time_ns"] == 6 * MS


def in_graph(rank, start):
    rank.nccl_call("AllReduce", 0)
    rank.kernel("ncclDevKernel_AllReduce_Sum_f32_RING_LL(x)", start, 9,
                launch=rank.cuda("cudaGraphLaunch", 1, 1))


def two_communicators(rank, start):
    rank.nccl_call("AllReduce", 0, comm="0xd", batch=rank.nccl_call("AllReduce", 0))
    rank.kernel("ncclKernel_AllReduce_RING_LL_Sum_float(x)", start, 9, launch=(1, 1))


def two_gpus(rank, start):
    rank.nccl("AllReduce", start, 9, launch=(0, 0), device=f"first-{rank.rank}")
    rank.nccl("AllReduce", start, 9, launch=(1, 1), device=f"second-{rank.rank}")


@pytest.mark.parametrize("describe, note", [
    (in_graph, "CUDA graphs"), (two_communicators, "one group of calls"),
    (two_gpus, "several GPUs"),
    (lambda rank, start: rank.nccl("AllReduce", start, 9, (1, 1), comm=""), "NCCL 2.25"),
    (lambda rank, start: rank.kernel("ncclAllReduceRingLLKernel_sum_f32", start, 9), "trace cuda"),
    (lambda rank, start: rank.kernel("ncclSymkDevKernel_AllReduce_AGxLL_R_sum_f16(x)", start, 9,
                                     (1, 1)), "trace nvtx"),
    (lambda rank, start: rank.nccl("AllReduce", start, 9, (1, 1), bytes=start), None),
    (lambda rank, start: rank.nccl("AllReduce", start, 9, (1, 1), comm=f"0x{start}"), None)])
def test_what_cannot_be_matched_is_named_and_said(build, describe, note):
    job = started(2)
    for rank, start in zip(job, (2, 7)):
        describe(rank, start)
    result = report(build, finished(job, 9))
    assert result.waits() == {} and [row["name"] for row in result["kernels"]] == ["ncclAllReduce"]
    assert result["run"]["nccl_unmatched"] == result["run"]["nccl_kernels"] > 0
    assert "have no known partner" in result.texts("caveats")["nccl"]
    notes = build.merge("logs").notes.text("text")
    assert [note in line for line in notes] == ([True, True] if note else [])


def test_clocks_that_are_off_lead_in_no_circle(build):
    """By their times, each rank's first kernel waits for the other's second."""
    job = Job(2, mpi=None)
    for rank, comms in zip(job, ("ab", "ba")):
        rank.nccl("AllReduce", 0, 5, launch=(0, 0), comm=comms[0])
        rank.synchronize(1, 5)
        rank.nccl("AllReduce", 5, 10, launch=(5, 5), comm=comms[1])
        rank.synchronize(6, 10)
    assert report(build, job).waits() == {(0, WAIT): 5, (1, WAIT): 5}


@pytest.mark.parametrize("seed", range(8))
def test_any_times_at_all_keep_the_reports_sums(build, seed):
    rng = random.Random(seed)
    job = started(4) if seed % 2 else Job(4, mpi=None)
    for rank in job:
        rank.nccl_member(rank.rank, "Send")
        for now in sorted(rng.choices(range(60), k=40)):
            start = now + rng.randrange(4)
            name = rng.choice(["AllReduce", "Reduce", "Send", "Recv"])
            rank.nccl(name, start, start + rng.randrange(6), (now, now), rng.randrange(2),
                      comm=name.replace("Recv", "Send"), peer=rng.randrange(4))
            rng.choice([rank.synchronize, rank.barrier if seed % 2 else rank.synchronize,
                        lambda *period: rank.kernel("k", *period, launch=(now, now)),
                        lambda *period: rank.range("delay", *period, source="mpiprof")]
                       [:3 + (seed % 4 > 1)])(now, now + rng.randrange(3))
    assert report(build, finished(job, 70) if seed % 2 else job)["run"]["nccl_kernels"] > 0


@pytest.mark.parametrize("seed", range(5))
def test_random_runs_replay_as_a_simulator_runs_them(build, seed):
    program = random_program(seed, nccl=True)
    plain = report(build, Simulation(*program).job.write("plain"))
    assert plain["run"]["ideal_ns"] == Simulation(*program, free_mpi=True).time_ns
    assert plain["run"]["nccl_unmatched"] == 0 and any(kind == WAIT for _, kind in plain.waits())
    delayed = report(build, Simulation(*program, delays=True).job.write("delayed"))
    assert delayed["run"]["time_ns"] == plain["run"]["time_ns"]
    # A delay also swallows the launch latency beside it, and may let one stream overtake another.
    kept = {key: ms for key, ms in delayed.waits().items() if key[1] != "profiler"}
    assert kept == approx(plain.waits(), rel=0.01, abs=0.001)
