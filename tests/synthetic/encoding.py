"""Turns records into the bytes of a log. Kinds and fields are read from the C headers."""
import re
import struct
from collections import namedtuple
from pathlib import Path

Shape = namedtuple("Shape", "number fields traits")

BLOCK_MAGIC = 0x4b4c42a7
RESTART, AFTER_GAP, OF_BLOB, ENDS_BLOB = 1, 2, 4, 8
IS_TIMED, HAS_TEXT, HAS_HANDLE, HAS_ARRAY = 1, 2, 4, 128
MASK = 2**64 - 1


def read_headers():
    """log/records.h, and the sources' headers that it includes."""
    root = Path(__file__).resolve().parents[2]
    text = (root / "log/records.h").read_text()
    text += "".join((root / name).read_text() for name in re.findall(r'#include "(.*)"', text))
    return re.sub(r"/\*.*?\*/", "", text, flags=re.S).replace("\\\n", " ")


def read_shapes(text):
    fields = {name: re.findall(r"(\w+)\s*[,;]", body)
              for name, body in re.findall(r"struct (\w+) \{([^{}]*)\};", text)}
    bits = dict(IS_TIMED=IS_TIMED, IS_SPAN=IS_TIMED, IS_EXIT=IS_TIMED, HAS_TEXT=HAS_TEXT,
                HAS_HANDLE=HAS_HANDLE, HAS_ARRAY=HAS_ARRAY)
    rows = re.findall(r"X\((\d+),\s*(\w+),\s*(\w+),(?:\s*\w+,){4}\s*([^)]*)\)", text)
    return {kind: Shape(int(number), [] if "IS_EMPTY" in traits else fields[name],
                        sum(bits.get(word, 0) for word in traits.split()))
            for number, kind, name, traits in rows}


HEADERS = read_headers()
SHAPES = read_shapes(HEADERS)  # a test changes these to write as another version would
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


def header(version=2, unwritten_events=0, stop=None):
    """`stop` is an enum log_stop. Without one, it and its check are 0."""
    stop_and_check = (0, 0) if stop is None else (stop, stop ^ 0xffff)
    return b"mpiprof\n" + struct.pack("<IHHqq", version, *stop_and_check, unwritten_events,
                                      ~unwritten_events)


def array(numbers):
    packed = b"".join(number(value - last) for last, value in zip([0, *numbers], numbers))
    return number(len(packed)) + packed


def payload(records):
    """Codes (kind, ticks, fields) from a restart. Fields left out are 0; "array" is the array, and
    "text" the text."""
    out = bytearray()
    last_ticks = last_handle = 0
    for kind, ticks, fields in records:
        shape = SHAPES[kind]
        assert set(fields) <= {"array", "text", *shape.fields}, f"{kind} has only {shape.fields}"
        values = [int(fields.get(name, 0)) for name in shape.fields]
        if shape.traits & HAS_HANDLE:
            values[0], last_handle = values[0] - last_handle, values[0]
        if shape.traits & IS_TIMED:
            values.insert(0, ticks - last_ticks)
            last_ticks = ticks
        out += bytes([shape.number] if shape.number < 128 else [0, shape.number])
        out += b"".join(map(number, values))
        if shape.traits & HAS_ARRAY:
            out += array(fields.get("array", []))
        if shape.traits & HAS_TEXT:
            text = fields.get("text", "").encode(errors="surrogateescape")
            out += number(len(text)) + text + b"\0"
    return bytes(out)


def framed(stream, sequence, data, flags=RESTART):
    """A block of any bytes."""
    covered = struct.pack("<IIII", len(data), stream, sequence, flags) + data
    return struct.pack("<II", BLOCK_MAGIC, crc32c(covered)) + covered


def block(stream, sequence, records, flags=RESTART):
    return framed(stream, sequence, payload(records), flags)


def shapes_block():
    """What follows the header."""
    numbers = [item for shape in SHAPES.values()
               for item in (shape.number, shape.traits, len(shape.fields))]
    return framed(0, 0, payload([("SHAPES", 0, dict(array=numbers))]), 0)


def blob_blocks(blob_id, data, part_bytes=1 << 17):
    starts = range(0, len(data) or 1, part_bytes)
    return [framed(blob_id, sequence, data[start:start + part_bytes],
                   OF_BLOB | (ENDS_BLOB if start == starts[-1] else 0))
            for sequence, start in enumerate(starts)]
