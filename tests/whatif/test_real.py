"""A real program that is really changed, and recorded runs whose truth is in recorded/README.md."""
import json
from pathlib import Path

from pytest import approx

from analysis.reports import text
from support.commands import run
from whatif.predictions import what_if

TESTS = Path(__file__).parent.parent


def test_the_prediction_is_what_the_changed_program_takes(build, any_mpi):
    """A busy machine lengthens sleeps and wake-ups, so the best of a few tries counts."""
    def seconds(output, *ms):
        lines = any_mpi.profile(2, any_mpi.program("uneven"), *ms, output=output).stdout
        return max(float(line) for line in lines.splitlines())

    changes = {"balance": (20, 20, 10), "function:prepare=3": (3, 10, 10),
               "rank:1=0.5": (10, 60, 20)}
    errors = dict.fromkeys(changes, 1)
    for attempt in range(4):
        seconds(f"uneven{attempt}", 10, 30, 10)
        for number, (change, ms) in enumerate(changes.items()):
            if errors[change] > 0.05:
                predicted = what_if(build, f"uneven{attempt}", change)["after_ns"] / 1e9
                errors[change] = abs(predicted / seconds(f"changed{attempt}{number}", *ms) - 1)
        if max(errors.values()) <= 0.05:
            break
    assert max(errors.values()) <= 0.05, errors


def recorded(build, name, *options, folder="whatif"):
    run("tar", "xf", TESTS / folder / "recorded" / f"{name}.tar.xz")
    return json.loads(text(build, name, "--format", "json", *options))


def rules_of(result):
    return [finding["rule"] for finding in result["findings"]]


def test_the_textbook_overlap_is_left_alone(build):
    assert not {"halo_no_overlap", "needless_sync"} & set(rules_of(recorded(build, "overlap")))


def test_tealeaf_synchronises_needlessly(build):
    assert rules_of(recorded(build, "tealeaf-alone"))[0] == "needless_sync"


def test_a_faster_straggler_shortens_a_training_loop_through_nccl(build):
    answer = recorded(build, "training", "--what-if", "rank:1=2", folder="analysis")["what_if"]
    assert answer["loop_before_ns"] - answer["loop_after_ns"] == approx(25 * 40e6, rel=0.1)
