"""Real runs on a GPU, whose truth is in recorded/README.md."""
from pathlib import Path

from pytest import approx

from analysis.reports import report
from support.commands import run
from synthetic.logs import MS


def unpacked(name):
    run("tar", "xf", Path(__file__).parent / "recorded" / f"{name}.tar.xz")
    return name


def test_the_slow_rank_of_a_training_loop_is_the_straggler(build):
    result = report(build, unpacked("training"))
    victim, culprit = result["ranks"]
    assert culprit["useful_ns"] - victim["useful_ns"] == approx(25 * 80 * MS, rel=0.05)
    assert result["run"]["ideal_ns"] == approx(culprit["useful_ns"], rel=0.01)
    assert result.rules() == ["straggler", "setup_cost"] and result["findings"][0]["ranks"] == "1"
    assert result.ms("blame", "rank")[1] == approx(25 * 80, rel=0.05)
    assert result.ms("by_rank", "rank")[1] - result.ms("by_rank", "rank")[0] > 25 * 80


def test_a_measurement_is_taken_out_of_every_rank(build):
    solve = report(build, unpacked("measured"), "--range", "Jacobi solve:1")
    removed_ns = solve["run"]["end_ns"] - solve["run"]["start_ns"] - solve["run"]["time_ns"]
    assert removed_ns == approx(1500 * MS, rel=0.05)
    assert [solve.waits()[rank, "profiler"] for rank in (0, 2, 3)] == approx([1500] * 3, rel=0.05)
    assert max(solve.ms("blame", "rank").values()) < 0.4 * solve["run"]["wait_ns"] / MS

    unmeasured = report(build, "measured.h5", "--from", "5110ms", "--to", "5395ms")
    assert "profiler" not in unmeasured.texts("caveats")
    for name in "parallel", "load_balance", "communication":
        assert solve["efficiency"][name] == approx(unmeasured["efficiency"][name], abs=0.05)
