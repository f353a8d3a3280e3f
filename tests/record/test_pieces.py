"""The log coding, the maps and the parsers of base/; and that any prefix of a real log is valid."""
import random
from pathlib import Path

from support.commands import run


def test_pieces(build):
    assert run(build.path / "tests/record/pieces").stdout == "all hold\n"


def test_any_prefix_of_a_log_gives_a_prefix_of_its_calls(build, any_mpi):
    whole = any_mpi.timeline(1, any_mpi.program("habits"), "flood", 60_000).mpi
    log, = Path("logs").iterdir()
    content = log.read_bytes()
    lengths = sorted(random.Random(1).sample(range(2000, len(content)), 6))
    rows = []
    for length in lengths:
        log.write_bytes(content[:length])
        timeline = build.merge("logs", output=f"{length}.h5")
        rows.append(len(timeline.mpi))
        assert list(timeline.ranks["complete"]) == [0]
        assert list(timeline.mpi.text("name")) == list(whole.text("name")[:rows[-1]])

    assert rows == sorted(rows) and 0 < rows[-1] <= len(whole)
