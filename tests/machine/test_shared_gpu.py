"""The rule shared_gpu. Times are in ms."""
from pytest import approx

from analysis.reports import finished, report, started
from support.build import SOURCE
from synthetic.logs import MS

STEPS, SWITCH, LAUNCH = 40, 0.14, 0.008


def stepping(kernels, host=(0, 0), device="GPU-a", **conditions):
    """In each step the ranks compute for `host`, launch a kernel, wait for it and meet. `kernels`
    has each one's start and end within the step."""
    job = started(len(kernels), **conditions)
    period = max(end for _, end in kernels) + 0.004
    for now in (step * period for step in range(STEPS)):
        for rank, (start, end), work in zip(job, kernels, host):
            rank.kernel("solve", now + start, now + end, (now + work, now + work + 0.004),
                        device=device)
            rank.synchronize(now + work + 0.005, now + end + 0.001, device=device)
            rank.barrier(now + end + 0.002, now + period)
    return finished(job, STEPS * period)


def in_turns(length):
    return (SWITCH, SWITCH + length), (2 * SWITCH + length, 2 * SWITCH + 2 * length)


def left_ms(result):
    assert result.rules() == ["shared_gpu"]
    loop, = (phase for phase in result["phases"] if phase["kind"] == "loop")
    ns = loop["end_ns"] - loop["start_ns"] - result["findings"][0]["ns"]
    return ns / loop["iterations"] / MS


def test_short_kernels_lose_the_switches(build):
    result = report(build, stepping(in_turns(0.05)))
    assert left_ms(result) == approx(LAUNCH + 0.05 + 0.004, rel=0.1)
    finding, = result["findings"]
    assert finding["text"].startswith("Ranks 0-1 take turns on one GPU of node0.")
    assert (finding["ranks"], finding["rank"]) == ("0-1", 1)
    assert (finding["end_ns"] - finding["start_ns"]) / MS == approx(2 * SWITCH + 0.05 - LAUNCH)


def test_kernels_queue_behind_each_other(build):
    assert left_ms(report(build, stepping(in_turns(1)))) == approx(1, rel=0.05)


def test_long_kernels_are_stretched_by_time_slices(build):
    result = report(build, stepping([(LAUNCH, 38), (2, 40)]))
    assert left_ms(result) == approx(20, rel=0.05)


def test_a_gpu_each_is_no_fault(build):
    assert "shared_gpu" not in report(build, stepping(in_turns(1), device=None)).rules()


def test_kernels_side_by_side_do_not_take_turns(build):
    assert report(build, stepping([(LAUNCH, 5), (LAUNCH + 0.002, 5)])).rules() == []


def test_a_gpu_that_is_mostly_idle_may_be_shared(build):
    kernels = [(20 + start, 20 + end) for start, end in in_turns(0.1)]
    assert report(build, stepping(kernels, host=(20, 20))).rules() == []


def test_a_straggler_that_costs_more_is_not_hidden(build):
    """Rank 1's kernel takes 7 by itself, and rank 0's takes 1."""
    assert report(build, stepping([(SWITCH, 1.14), (1.28, 8.28)])).rules() == ["straggler"]


def test_idle_gpus_make_it_crowded_instead(build):
    assert report(build, stepping(in_turns(1), gpus_on_node=2)).rules() == ["crowded_gpu"]


def test_the_example_keeps_its_straggler(build):
    assert report(build, SOURCE / "examples/recorded.h5").rules()[0] == "straggler"


def test_copies_that_mpi_makes_wait_their_turn_too(build):
    job = started(2)
    for now in range(STEPS):
        for rank in job:
            start = now + 0.7 + SWITCH * (rank.rank + 1)
            rank.sendrecv(now + 0.7, now + 1, 1 - rank.rank, 1 - rank.rank, device_buffer=True)
            rank.memcpy("DtoD", start, start + 0.002, launch=(now + 0.702, now + 0.706),
                        device="GPU-a")
    assert left_ms(report(build, finished(job, STEPS))) == approx(0.73, rel=0.02)


def test_nccl_spins_out_its_time_slices(build):
    job = started(2)
    for rank in job:
        rank.nccl_member(rank.rank)
    for now in range(0, 6 * STEPS, 6):
        for rank, (start, end) in zip(job, [(1.14, 5.7), (3.4, 5.9)]):
            rank.nccl("AllReduce", now + start, now + end, (now + 1, now + 1.004), device="GPU-a")
            rank.synchronize(now + 1.01, now + end + 0.001, device="GPU-a")
            rank.barrier(now + end + 0.002, now + 6)
    assert left_ms(report(build, finished(job, 6 * STEPS))) == approx(1.13, rel=0.05)
