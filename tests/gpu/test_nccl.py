"""Two real NCCL ranks, which may share one GPU. Rank 1 is late for each of 25 allreduces."""
from collections import Counter

from pytest import approx

from analysis.reports import report


def test_collectives_are_communication_and_the_late_kernel_is_blamed(gpu):
    timeline = gpu.timeline(gpu.program("allreduce"), "late", ranks=2)
    assert timeline.run.stdout.split() == ["right", "right"]
    kernels, calls = timeline.kernels.where(label="ncclAllReduce"), timeline.nccl
    assert len(kernels) == 50 and set(kernels["bytes"]) == {4 << 16}
    assert len(set(kernels.text("communicator")) - {""}) == 1
    assert list(Counter(calls["operation"]).values()) == [2] * 25
    ranges = timeline.ranges.where(rank=0)
    assert ranges.where(name="ncclCommInitRank").end_ns() <= calls["time_ns"][0]

    result = report(gpu.build, "logs.h5")
    assert (result["run"]["nccl_kernels"], result["run"]["nccl_unmatched"]) == (50, 0)
    early, late = result["ranks"]
    assert early["nccl_wait_ns"] > late["nccl_wait_ns"]
    assert early["kernel_ns"] < early["nccl_kernel_ns"] and early["nccl_ns"] > 0
    blamed = next(row for row in result["blame"] if row["kind"] == "kernel")
    assert (blamed["rank"], blamed["name"]) == (1, "dawdle(long long)")


def test_the_slow_rank_of_a_training_loop_is_the_straggler(gpu):
    assert gpu.timeline(gpu.program("training"), ranks=2).run.stdout.split() == ["right", "right"]
    result = report(gpu.build, "logs.h5", "--range", "train")
    victim, culprit = (row["useful_ns"] - row["blocked_ns"] for row in result["ranks"])
    assert culprit - victim == approx(25 * 40e6, rel=0.05)
    [straggler] = [row for row in result["findings"] if row["rule"] == "straggler"]
    assert "rank 1 is a straggler" in straggler["text"] and result["blame"][0]["rank"] == 1
