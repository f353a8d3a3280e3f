"""A source that registers itself, and the arrays and blobs that it may log."""
from pathlib import Path

import pytest

from record.reading import Reading
from support.commands import run


def record(build, *words, options=(), blobs=()):
    result = run(build.mpiprof, "-o", "logs", *options, build.path / "tests/record/sources", *words)
    [log] = Path("logs").glob("*.mplog")
    reading = Reading(build, log, blobs)
    return reading, [note["text"] for note in reading.all("NOTE")], result.stdout


@pytest.mark.parametrize("when", ["early", "late", "fork"])
def test_a_source_starts_and_stops_once_and_every_tick_is_logged(build, when):
    reading, notes, ticks = record(build, when)
    assert notes == ["start", "declined", "stop"]
    assert len(reading.all("RANGE")) == int(ticks) > 0


@pytest.mark.parametrize("options", [[], ["--duration=1h"]], ids=["whole", "filtered"])
def test_arrays_fill_many_chunks_and_one_too_long_is_cut(build, options):
    numbers = [(-1)**i * (i << 51) for i in range(1024)]
    reading, _, _ = record(build, "arrays", options=options)
    arrays = [fields["array"] for fields in reading.all("SHAPES")]
    assert arrays == [numbers[:count] for count in range(0, 1026, 5)]


@pytest.mark.parametrize("options", [[], ["--summary"]], ids=["whole", "summary"])
def test_blobs_of_any_size_come_back(build, options):
    sizes = [0, 1, 1 << 17, (1 << 17) + 1, 5_000_000]
    reading, notes, _ = record(build, "blobs", *sizes, options=options, blobs=range(1, 7))
    assert notes[2:-1] == [f"blob {number}" for number in range(1, 6)]
    pattern = bytes(range(251)) * 20_000
    assert reading.blobs == {number: pattern[:size] for number, size in enumerate(sizes, 1)}


def test_blobs_take_at_most_a_quarter_of_max_size(build):
    _, notes, _ = record(build, "blobs", 900_000, 200_000, 100_000, options=["--max-size", "4M"])
    assert notes[2:-1] == ["blob 1", "blob 0", "blob 2"]
