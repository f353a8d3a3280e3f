"""Turns records into the bytes of a log. Kinds and fields are read from the C headers."""
import re
import struct
from collections import namedtuple
from pathlib import Path

Shape = namedtuple("Shape", "number fields traits")

BLOCK_MAGIC = 0x4b4c42a7
RESTART, AFTER_GAP = 1, 2
MASK = 2**64 - 1


def read_headers():
    folder = Path(__file__).resolve().parents[2] / "log"
    text = "".join(path.read_text() for path in sorted(folder.glob("records*.h")))
    return re.sub(r"/\*.*?\*/", "", text, flags=re.S).replace("\\\n", " ")


def read_shapes(text):
    fields = {name: re.findall(r"(\w+)\s*[,;]", body)
              for name, body in re.findall(r"struct (\w+) \{([^{}]*)\};", text)}
    rows = re.findall(r"X\((\d+),\s*(\w+),\s*(\w+),(?:\s*\w+,){4}\s*([^)]*)\)", text)
    rows = [(*row[:3], re.sub("IS_SPAN|IS_EXIT", "IS_TIMED", row[3])) for row in rows]
    return {kind: Shape(int(number), [] if "IS_EMPTY" in traits else fields[name], traits)
            for number, kind, name, traits in rows}


HEADERS = read_headers()
SHAPES = read_shapes(HEADERS)
ROLES = re.findall(r'X\(\w+, "(\w+)",', HEADERS)


def crc_of_byte(crc):
    for _ in range(8):
        crc = crc >> 1 ^ (0x82f63b78 if crc & 1 else 0)
    return crc


CRC_TABLE = [crc_of_byte(byte) for byte in range(256)]


def crc32c(data):
    crc = 0xffffffff
    for byte in data:
        crc = crc >> 8 ^ CRC_TABLE[(crc ^ byte) & 0xff]
    return crc ^ 0xffffffff


def number(value):
    value &= MASK
    zigzag = (value << 1 ^ -(value >> 63)) & MASK
    if zigzag >> 56:
        return b"\0" + zigzag.to_bytes(8, "little")
    extra = max(zigzag.bit_length() - 1, 0) // 7
    return ((zigzag << 1 | 1) << extra).to_bytes(extra + 1, "little")


def header(version=1, unwritten_events=0, stop=None):
    """`stop` is an enum log_stop. Without one, it and its check are 0."""
    stop_and_check = (0, 0) if stop is None else (stop, stop ^ 0xffff)
    return b"mpiprof\n" + struct.pack("<IHHqq", version, *stop_and_check, unwritten_events,
                                      ~unwritten_events)


def payload(records):
    """Codes (kind, ticks, fields) from a restart. Fields left out are 0; "text" is the text."""
    out = bytearray()
    last_ticks = last_handle = 0
    for kind, ticks, fields in records:
        shape = SHAPES[kind]
        assert set(fields) <= {"text", *shape.fields}, f"{kind} has only {shape.fields}"
        values = [int(fields.get(name, 0)) for name in shape.fields]
        if "HAS_HANDLE" in shape.traits:
            values[0], last_handle = values[0] - last_handle, values[0]
        if "IS_TIMED" in shape.traits:
            values.insert(0, ticks - last_ticks)
            last_ticks = ticks
        out += bytes([shape.number]) + b"".join(map(number, values))
        if "HAS_TEXT" in shape.traits:
            text = fields.get("text", "").encode(errors="surrogateescape")
            out += number(len(text)) + text + b"\0"
    return bytes(out)


def block(stream, sequence, records, flags=RESTART):
    data = payload(records)
    covered = struct.pack("<IIII", len(data), stream, sequence, flags) + data
    return struct.pack("<II", BLOCK_MAGIC, crc32c(covered)) + covered
