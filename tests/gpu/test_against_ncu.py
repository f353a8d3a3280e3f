"""Every figure of the detailed set, in both modes, beside ncu's for the same kernels."""
import csv
import shutil
from collections import Counter

import pytest

from support.characters import ADVICE, advice_drawn, report, short_name
from support.commands import run
from support.measured import DURATION, INSTRUCTIONS, measurements

LAUNCHES = 20
MODES = "kernel", "spread"
HEADLINES = ["dram__bytes_read.sum", "sm__warps_active.avg.pct_of_peak_sustained_active",
             "sm__throughput.avg.pct_of_peak_sustained_elapsed",
             "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed"]
OCCUPANCY, WAVES = "sm__maximum_warps_per_active_cycle_pct", "launch__waves_per_multiprocessor"
L2_BYTES = 32e6  # about what the cache can hold back


def ncu(gpu, names, *options):
    """A dictionary of values for each kernel, in the order of their launches."""
    if not shutil.which("ncu"):
        pytest.skip("ncu is not installed")
    output = run("ncu", "--clock-control", "none", "--nvtx", "--nvtx-include", "measured/", "--csv",
                 "--page", "raw", "--print-units", "base", "--metrics", ",".join(names), *options,
                 gpu.program("characters"), 1).stdout
    _units, *rows = csv.DictReader(line for line in output.splitlines() if line.startswith('"'))
    return [{name: float(row[name].replace(",", "")) for name in names} for row in rows]


@pytest.fixture(scope="module")
def ours(gpu, tmp_path_factory):
    folder = tmp_path_factory.mktemp("characters")
    options = "--set detailed --nvtx-include measured --replay-mode "
    return {mode: gpu.timeline(gpu.program("characters"), LAUNCHES, output=folder / mode,
                               options=options + mode) for mode in MODES}


def test_streaming_kernel_against_ncu_with_its_flushed_caches(gpu, ours):
    [theirs] = ncu(gpu, [INSTRUCTIONS, *HEADLINES], "-c", "1")
    for mode, timeline in ours.items():
        values = measurements(timeline)[0].values
        for name, value in theirs.items():
            print(f"{mode:7}{name:68}{values[name]:14.6g}{value:14.6g}")
            assert values[name] == pytest.approx(value, rel=0 if name == INSTRUCTIONS else 0.05)


def allowance(name, theirs):
    """Why this figure may differ from ncu's, and by how much. docs/deep-metrics.md has more."""
    dram_bytes = theirs["dram__bytes_read.sum"] + theirs["dram__bytes_write.sum"]
    if name == "lts__t_bytes.sum" and theirs[name] > 4 * max(dram_bytes, L2_BYTES):
        return "timing", 0.05 * (theirs[name] - dram_bytes)  # blocks re-read each other's data
    if name.startswith("dram__bytes") or name == "lts__t_bytes.sum":
        return "cache contents", L2_BYTES
    if name.startswith(("gpu__dram_thr", "gpu__compute_memory_thr", "lts__thr")):
        return "cache contents", 3
    if name == "lts__t_sector_hit_rate.pct" and dram_bytes < L2_BYTES:
        return "cache contents", 100
    if "issue_stalled" in name:
        return "timing", 0.05 * theirs["smsp__average_warp_latency_per_inst_issued.ratio"]
    if "bank_conflicts" in name:
        return "timing", 0.02 * theirs["l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"]
    if theirs[DURATION] < 50e3 and (name == DURATION or "pct_of_peak" in name or "second" in name):
        return "short kernel", 0.2 * theirs[name] + 0.1
    if name.endswith("cycles_elapsed.avg.per_second"):
        return "unlocked clock", 0.1 * theirs[name]
    return "unexplained", 0


def compare(name, value, theirs):
    is_count = name.endswith(".sum") and name != DURATION
    gap = abs(value - theirs[name]) - 0.005  # ncu prints two decimals
    if gap <= (0.02 if is_count else 0.05) * theirs[name]:
        return "agree"
    cause, allowed = allowance(name, theirs)
    return cause if gap <= allowed else "unexplained"


def test_detailed_set(gpu, ours):
    names = list(measurements(ours["kernel"])[0].values)
    kernels = ncu(gpu, [*names, OCCUPANCY, WAVES], "--cache-control", "none")
    assert len(kernels) == len(ADVICE)
    verdicts = {mode: Counter() for mode in MODES}
    for mode, timeline in ours.items():
        for measured, theirs in zip(measurements(timeline), kernels):
            assert measured.complete and list(measured.values) == names and not measured.caveats
            for name, value in measured.values.items():
                verdict = compare(name, value, theirs)
                verdicts[mode][verdict] += 1
                if verdict == "unexplained":
                    print(mode, short_name(measured.name), name, value, theirs[name])
        print(mode, dict(verdicts[mode]))
    assert all(counts["agree"] > 0.85 * len(names) * len(kernels) and not counts["unexplained"]
               for counts in verdicts.values())

    for kernel in report(gpu.build, ours["kernel"].path)["measured"]:
        theirs = kernels[kernel["measurement"]]
        assert 100 * kernel["theoretical_occupancy"] == pytest.approx(theirs[OCCUPANCY], abs=0.01)
        assert kernel["waves"] == pytest.approx(theirs[WAVES], abs=0.01)


@pytest.mark.parametrize("mode", MODES)
def test_each_kernel_draws_its_advice_and_no_other(gpu, ours, mode):
    assert advice_drawn(report(gpu.build, ours[mode].path)["measured"]) == ADVICE
