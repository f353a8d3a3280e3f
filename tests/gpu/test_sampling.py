"""--gpu-metrics on a real GPU."""
import numpy as np
import pytest
from pytest import approx

from analysis.reports import report

MS = 10**6


def bytes_between(samples, start_ns, end_ns):
    overlaps = (np.minimum(samples["time_ns"] + samples["duration_ns"], end_ns) -
                np.maximum(samples["time_ns"], start_ns))
    return (overlaps.clip(0) * samples["value"]).sum()


@pytest.mark.parametrize("option, interval_ns", [("--gpu-metrics", MS),
                                                 ("--gpu-metrics=250us", MS // 4)])
def test_dram_traffic_is_counted_and_lines_up_with_its_kernel(build, gpu, option, interval_ns):
    timeline = gpu.timeline(gpu.program("streaming"), options=option)
    known, shares = int(timeline.run.stdout), []
    assert len(timeline.kernels) == 8 and "were lost" not in timeline.all_notes()
    for name in "dram_read_gb_per_s", "dram_write_gb_per_s":
        samples = timeline.gpu_samples.where(name=name)
        assert np.median(samples["duration_ns"]) == approx(interval_ns, rel=0.5)
        for start, end in zip(timeline.kernels["start_ns"], timeline.kernels.end_ns()):
            shares.append(bytes_between(samples, start, end) / known)
            near = samples.take((samples["time_ns"] > start - 50 * MS) &
                                (samples["time_ns"] < end + 50 * MS))
            busy = near.take(near["value"] > known / (end - start) / 2)
            assert busy["time_ns"][0] == approx(start, abs=2 * interval_ns)
            assert busy["time_ns"][-1] + busy["duration_ns"][-1] == approx(end, abs=2 * interval_ns)
    print(f"{option}: {min(shares):.3f} to {max(shares):.3f} of the known traffic")
    assert shares == approx([1] * 16, rel=0.1)

    kernels = report(build, timeline.path)["sampled_kernels"]
    assert len(kernels) == 2
    for kernel in kernels:
        assert kernel["dram_read_gb_per_s"] * kernel["total_ns"] == approx(4 * known, rel=0.1)
        assert kernel["sm_active_percent"] > 90 and kernel["caveats"] == ""


def test_ranks_that_share_the_gpu_hand_its_counters_over(gpu):
    timeline = gpu.timeline(gpu.program("streaming"), ranks=2, options=(
        "--gpu-metrics-ranks 0 --replay-ranks 1 -k stream --metrics smsp__inst_executed.sum"))
    if "cannot safely hand the counters over" in timeline.all_notes():
        pytest.skip("the hand-over needs CUPTI 13")
    assert list(timeline.measurements["complete"]) == [1]
    assert "gave way to measurements" in timeline.all_notes()
    assert len(timeline.kernels) == 16
    measured = timeline.kernels["start_ns"][timeline.measurements["kernel"][0]]
    assert timeline.gpu_samples.where(name="sm_active_percent")["time_ns"].max() > measured
