"""What the log's reader makes of a file."""
import json
from pathlib import Path

from support.commands import run
from synthetic.encoding import SHAPES

GAP = ("GAP", 0, {})
KNOWN = {shape.number: (kind, shape.fields) for kind, shape in SHAPES.items()}


class Reading:
    """`streams` holds (kind, ticks, fields) as encoding.payload takes them; `blobs` those of the
    ids asked for that are whole."""

    def __init__(self, build, path, blobs=()):
        self.streams, self.unknown = {}, 0
        lines = run(build.path / "tests/record/print_log", path, *blobs).stdout.splitlines()
        for said in map(json.loads, lines):
            if isinstance(said, int):
                self.unknown += said
            else:
                self.streams.setdefault(said.pop("stream"), []).append(as_record(said))
        files = {number: Path(f"blob-{number}") for number in blobs}
        self.blobs = {number: file.read_bytes() for number, file in files.items() if file.exists()}

    def all(self, kind):
        return [fields for records in self.streams.values()
                for name, _, fields in records if name == kind]


def as_record(said):
    if not said:
        return GAP
    kind, names = KNOWN[said.pop("kind")]
    return kind, said.pop("ticks", 0), {**dict(zip(names, said.pop("fields"))), **said}
