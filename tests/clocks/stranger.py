"""stranger.py FOLDER: sends wrong datagrams to the port of a host in FOLDER, and then a right one.
Prints the size of the first answer, and the time that it echoes.

For the Slurm rig, where the launch that wrote the file listens on the loopback device.
"""
import random
import socket
import struct
import sys
import time
from pathlib import Path

QUESTION, ANSWER = 0x3F31706D, 0x2131706D


def read_card(folder):
    for _ in range(600):
        for entry in Path(folder).glob(".clocks-*/[01].*"):
            return struct.unpack_from("<4xH2x16s", entry.with_name(entry.suffix[1:]).read_bytes())
        time.sleep(0.05)
    sys.exit("no address file")


def datagram(kind, token, sent=1):
    return struct.pack("<q16s3q", kind, token, sent, 2, 3)


port, token = read_card(sys.argv[1])
noise = random.Random(1)
wrong = [noise.randbytes(size) for size in [*range(100), 1400, 60000]]
wrong += [datagram(QUESTION, token[:i] + bytes([token[i] ^ 1]) + token[i + 1:]) for i in range(16)]
wrong += [datagram(QUESTION, token)[:-1], datagram(QUESTION, token) + b"x", datagram(ANSWER, token)]

with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as line:
    line.connect(("127.0.0.1", port))
    line.settimeout(30)
    for payload in wrong:
        line.send(payload)
        time.sleep(0.002)
    line.send(datagram(QUESTION, token, sent=4711))
    answer = line.recv(65536)
print(len(answer), struct.unpack_from("<24xq", answer)[0])
