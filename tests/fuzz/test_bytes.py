"""Timelines with changed bytes, on which the HDF5 library may itself crash or hang."""
import os
import random
import re
import struct
from pathlib import Path

import h5py
import pytest

from merge.sample import sample_job
from support.commands import our_lines, run

ROUNDS = int(os.environ.get("DAMAGE_SEEDS", 60))


@pytest.fixture(scope="module")
def whole(build, tmp_path_factory):
    folder = sample_job(steps=1).write(tmp_path_factory.mktemp("whole") / "logs")
    return Path(build.merge(folder).path)


def report(build, data):
    Path("damaged.h5").write_bytes(data)
    result = run(build.mpiprof, "report", "damaged.h5", "-f", "json", status=None, timeout=60)
    assert result.returncode in (0, 1), result.stderr
    assert len(our_lines(result)) == len(result.stderr.splitlines()) == result.returncode
    return result


def without_checksum(path):
    """The places of the strings, and of the chunks' addresses."""
    data = path.read_bytes()
    with h5py.File(path) as file:
        spans = [(file["strings"].id.get_offset(), file["strings"].id.get_storage_size())]
    spans += [(heap.start(), struct.unpack_from("<Q", data, heap.start() + 8)[0])
              for heap in re.finditer(b"GCOL", data)]
    spans += [(index.start() + 48, 8) for index in re.finditer(b"TREE", data)]
    return {at for start, size in spans for at in range(start, start + size)}


def test_a_changed_byte_gives_the_same_report_or_one_line(build, whole):
    data, unchecked = whole.read_bytes(), without_checksum(whole)
    places = [at for at, byte in enumerate(data) if byte]
    expected, refused = report(build, data).stdout, 0
    for seed in range(ROUNDS):
        chance, changed = random.Random(seed), bytearray(data)
        at = chance.choice(places)
        changed[at] ^= chance.randrange(1, 256)
        result = report(build, changed)
        assert result.returncode or result.stdout == expected or at in unchecked, seed
        refused += result.returncode
    assert refused > ROUNDS / 2


def test_a_heap_on_which_the_library_hangs(build, whole):
    """Its first object is free space of size 0. Later releases of HDF5 refuse that themselves."""
    data = bytearray(whole.read_bytes())
    first = data.rindex(b"GCOL", 0, data.index(b"mpiprof-timeline")) + 16  # one that is read
    data[first:first + 16] = bytes(16)
    assert "damaged.h5 is" in report(build, data).stderr


def test_a_string_on_which_the_library_crashes(build, whole):
    """It claims to lie far beyond the heap's last object."""
    data = bytearray(whole.read_bytes())
    with h5py.File(whole) as file:
        struct.pack_into("<I", data, file["strings"].id.get_offset() + 16 + 12, 2**31 - 1)
    assert "damaged.h5 is damaged" in report(build, data).stderr
