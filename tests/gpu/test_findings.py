"""Blame and findings on real GPU runs. test_example.py runs the report's next command."""
import pytest
from pytest import approx

from analysis.reports import report


def case_report(gpu, ranks, *arguments):
    logs = "-".join(arguments)
    gpu.mpi.profile(ranks, gpu.mpi.program("analysis_gpu_cases"), *arguments, output=logs,
                    timeout=60)
    return report(gpu.build, logs)


def test_the_kernel_is_named_and_not_the_synchronising_call(gpu):
    result = case_report(gpu, 2, "late_kernel")
    blame, path = result["blame"][0], result["critical_path"]["by_name"][0]
    assert (blame["rank"], blame["name"], path["name"]) == (1, "spin(long long)", "spin(long long)")
    assert blame["fraction"] > 0.9 and path["fraction"] > 0.9
    assert blame["ns"] == approx(result.row("kernels", "spin(long long)")["total_ns"], rel=0.1)


MENDABLE = ["pageable_copies", "needless_sync", "launch_bound", "halo_no_overlap"]


@pytest.mark.parametrize("rule", [*MENDABLE, "host_staging"])
def test_a_fault_is_the_first_finding(gpu, rule):
    assert case_report(gpu, 1, rule).rules()[:1] == [rule]


@pytest.mark.parametrize("rule", MENDABLE)
def test_the_mended_program_does_not_draw_it(gpu, rule):
    assert rule not in case_report(gpu, 1, rule, "mended").rules()


@pytest.mark.parametrize("rule", ["needless_sync", "halo_no_overlap"])
def test_the_saving_comes_true(gpu, rule):
    faulty, mended = case_report(gpu, 1, rule), case_report(gpu, 1, rule, "mended")
    assert faulty["run"]["time_ns"] - faulty["findings"][0]["ns"] == approx(
        mended["run"]["time_ns"], rel=0.1)
