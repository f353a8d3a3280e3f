"""Logs of other versions, arrays and blobs, as the reader sees them; and lengths that lie."""
import random
from pathlib import Path

import pytest

from merge.checks import merge
from merge.sample import sample_job
from record.reading import GAP, Reading
from support.commands import run
from synthetic import encoding
from synthetic.encoding import (HAS_ARRAY, HAS_HANDLE, HAS_TEXT, IS_TIMED, SHAPES, Shape, block,
                                framed, number, payload)

END = ("RANGE_END", 50, dict(id=9))


def read(build, *blocks, blobs=()):
    Path("log").write_bytes(encoding.header() + encoding.shapes_block() + b"".join(blocks))
    return Reading(build, "log", blobs)


@pytest.fixture
def reshape(monkeypatch):
    """From now on, writes a kind as another version would."""
    return lambda kind, *shape: monkeypatch.setitem(SHAPES, kind, Shape(*shape))


# Other versions

@pytest.mark.parametrize("kind_number", [127, 128, 255])
@pytest.mark.parametrize("field_count", [1, 255])
def test_an_unknown_kind_is_skipped_and_still_moves_time_and_handles_on(
        build, reshape, kind_number, field_count):
    names = [f"field{i}" for i in range(field_count)]
    reshape("NEW", kind_number, names, IS_TIMED | HAS_HANDLE | HAS_ARRAY | HAS_TEXT)
    new = ("NEW", 10**12, dict(dict.fromkeys(names, -1 << 62), array=[1, 1 << 60], text="é"))
    known = [("EXIT_REQUEST", ticks, dict(handle=700 + ticks, bytes=8)) for ticks in (5, 9)]
    reading = read(build, block(1, 0, [new, known[0], new, new]), block(1, 1, [new]),
                   block(1, 2, [new, known[1], new]))
    assert reading.streams == {1: known} and reading.unknown == 6


@pytest.mark.parametrize("more", [1, 40])
def test_unknown_fields_and_arrays_are_skipped(build, reshape, more):
    names = [f"field{i}" for i in range(more)]
    reshape("STRING", SHAPES["STRING"].number, ["id", *names], HAS_ARRAY | HAS_TEXT)
    string = ("STRING", 0, dict(dict.fromkeys(names, 1 << 40), id=3, array=[4, 5], text="halo"))
    reading = read(build, block(0, 0, [string, END]))
    assert reading.streams == {0: [("STRING", 0, dict(id=3, text="halo")), END]}
    assert reading.unknown == 0


def test_what_a_record_lacks_is_zero_or_empty(build, reshape):
    empty = dict.fromkeys(SHAPES["COMM"].fields, 0)
    reshape("COMM", SHAPES["COMM"].number, ["id"], 0)
    module = ("MODULE", 0, dict(dict.fromkeys(SHAPES["MODULE"].fields, 7), text="/lib/a.so"))
    assert read(build, block(0, 0, [module, ("COMM", 0, dict(id=1))])).streams[0] == [
        module, ("COMM", 0, dict(empty, id=1, text=""))]


def test_a_later_versions_logs_merge_to_the_same_timeline(build, reshape):
    expected = merge(build, sample_job().write("now"), output="now.h5")
    for kind, shape in list(SHAPES.items()):
        if kind != "SHAPES":
            reshape(kind, shape.number, [*shape.fields, "later"], shape.traits | HAS_ARRAY)
    reshape("NEW", 200, ["value"], IS_TIMED)
    job = sample_job()
    for rank in job:
        rank.process.define("NEW", value=rank.process.blob(b"cubin"))
        rank.record("NEW", 0)
    merged = merge(build, job.write("later"), output="later.h5")
    assert "only a later mpiprof knows" in merged.all_notes()
    for name in expected.tables.keys() - {"notes", "logs"}:
        for column, values in expected.tables[name].columns.items():
            assert len(values) == len(merged.tables[name][column]), (name, column)
            assert not column.endswith("_ns") or list(values) == list(merged.tables[name][column])


@pytest.mark.parametrize("shape", [None, (["a"], 64), ([], HAS_HANDLE), (["a"] * 256, 0)],
                         ids=["undescribed", "unknown coding", "handle but no field", "too wide"])
def test_a_kind_that_cannot_be_followed_costs_the_rest_of_its_block(build, reshape, shape):
    if shape:
        reshape("NEW", 127, *shape)
    reading = read(build, framed(1, 0, payload([END]) + b"\x7f" + b"\1" * 300), block(1, 1, [END]))
    assert reading.streams == {1: [END, GAP, END]}


def test_without_its_shapes_a_log_is_not_guessed_at(build):
    log = next(Path(sample_job().write("logs", ranks=[0])).iterdir())
    data = bytearray(log.read_bytes())
    data[len(encoding.header()) + 40] ^= 1
    log.write_bytes(data)
    assert "cut off or damaged" in run(build.mpiprof, "merge", "logs", status=1).stderr


# Arrays. LOG_SHAPES serves as a kind that has one.

def test_arrays_come_back(build):
    chance = random.Random(1)
    arrays = [[], [-1 << 63, (1 << 63) - 1] * 512] + [
        [chance.getrandbits(chance.randrange(1, 64)) for _ in range(count)] for count in range(40)]
    records = [("SHAPES", 0, dict(array=array)) for array in arrays]
    assert read(build, block(1, 0, records)).streams == {1: records}


@pytest.mark.parametrize("size, present", [(-1, 3), (4, 3), (1 << 62, 3), (9217, 9217)])
def test_an_array_whose_size_lies_is_a_gap(build, size, present):
    data = bytes([SHAPES["SHAPES"].number]) + number(size) + b"\1" * present
    assert read(build, framed(1, 0, data), block(1, 1, [END])).streams == {1: [GAP, END]}


@pytest.mark.parametrize("packed", [b"\1\0", b"\1" * 1025], ids=["cut number", "too many"])
def test_bytes_that_are_no_array_cost_nothing_else(build, packed):
    data = bytes([SHAPES["SHAPES"].number]) + number(len(packed)) + packed + payload([END])
    assert read(build, framed(1, 0, data)).streams == {1: [("SHAPES", 0, dict(array=None)), END]}


def test_a_record_that_is_cut_anywhere_is_a_gap(build, reshape):
    names = [f"field{i}" for i in range(26)]
    reshape("NEW", 200, names, IS_TIMED | HAS_ARRAY | HAS_TEXT)
    data = payload([("NEW", 1 << 60, dict(field25=1 << 60, array=[1, 1 << 40], text="text"))])
    cuts = range(1, len(data))
    reading = read(build, *(framed(cut, 0, data[:cut]) for cut in cuts))
    assert reading.streams == {cut: [GAP] for cut in cuts} and reading.unknown == 0


# Blobs

DATA = random.Random(2).randbytes(3000)


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1:]


def test_blobs_lie_among_the_blocks_of_streams_with_their_ids(build):
    first, second = encoding.blob_blocks(1, DATA, 1000), encoding.blob_blocks(2, DATA[::-1], 2000)
    reading = read(build, second[0], first[0], block(1, 0, [END]), first[1], second[1], first[2],
                   block(1, 1, [END]), blobs=[0, 1, 2, 3, -1, (1 << 32) + 1])
    assert reading.blobs == {1: DATA, 2: DATA[::-1]} and reading.streams == {1: [END, END]}


@pytest.mark.parametrize("spoil", [
    lambda a, b, c: [b, c], lambda a, b, c: [a, c], lambda a, b, c: [a, b],
    lambda a, b, c: [a, c, b], lambda a, b, c: [a, flipped(b, 500), c],
    lambda a, b, c: [a, flipped(b, 10), c], lambda a, b, c: [a, b, c[:500]],
], ids=["no start", "no middle", "no end", "out of order", "damaged", "wrong length", "cut off"])
def test_a_blob_is_whole_or_absent(build, spoil):
    blocks = [*encoding.blob_blocks(2, b"other"), block(1, 0, [END]),
              *spoil(*encoding.blob_blocks(1, DATA, 1000))]
    reading = read(build, *blocks, blobs=[1, 2])
    assert reading.blobs == {2: b"other"} and reading.streams == {1: [END]}
