"""The Python programs' own timers, from which their truths are written."""
# mypy: disable-error-code=import
import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from mpi4py import MPI

wall_ns: Counter[str] = Counter()
cpu_ns: Counter[str] = Counter()


@contextmanager
def timed(part: str) -> Iterator[None]:
    wall, cpu = time.monotonic_ns(), time.thread_time_ns()
    yield
    wall_ns[part] += time.monotonic_ns() - wall
    cpu_ns[part] += time.thread_time_ns() - cpu


def steps(count: int) -> Iterator[int]:
    """Counts the steps of the main loop, and then prints this rank's timers."""
    with timed("loop"):
        yield from range(count)
    parts = (f"{part} {ns / 1e9:.3f} s (CPU {cpu_ns[part] / 1e9:.3f})"
             for part, ns in wall_ns.items())
    # Meep silences sys.stdout on all ranks but the first.
    os.write(1, f"rank {MPI.COMM_WORLD.rank}, {count} steps: {', '.join(parts)}\n".encode())
