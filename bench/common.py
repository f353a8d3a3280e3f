"""What the benchmarks share: running a command, and printing a figure beside its limit."""
import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeVar

Subject = TypeVar("Subject")

ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_ess_singleton_isolated": "1",
}


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mib: float  # never less than this script's own, which a child inherits
    output: str  # both streams


def cost_of(process: subprocess.Popen[bytes], stream: IO[str], start: float) -> Cost:
    """Waits for a process that has run since `start`, and wrote to `stream`."""
    _, process.returncode, usage = os.wait4(process.pid, 0)
    seconds = time.monotonic() - start
    stream.seek(0)
    output = stream.read()
    if process.returncode:
        raise SystemExit(f"{process.args!r} failed:\n{output}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output)


def measure(*command: object, folder: str | Path = ".") -> Cost:
    with tempfile.TemporaryFile("w+", errors="replace") as stream:
        start = time.monotonic()
        return cost_of(subprocess.Popen([str(word) for word in command], cwd=folder, stdout=stream,
                                        stderr=stream, env=os.environ | ENVIRONMENT), stream, start)


def numbers_in(cost: Cost) -> list[float]:
    """What bench/calls printed, among the lines of a tool."""
    return next([float(word) for word in line.split()]
                for line in cost.output.splitlines() if line[:1].isdigit())


def warm_page_cache(folder: str | Path, mib: int) -> None:
    """A virtual machine's first touch of a page costs more than all that is measured here, and
    would fall on whichever tool met it."""
    with tempfile.TemporaryFile(dir=folder) as scratch:
        for _ in range(mib):
            scratch.write(bytes(1 << 20))


def bytes_under(folder: str | Path) -> int:
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())


def less(values: list[float], others: list[float]) -> list[float]:
    return [value - other for value, other in zip(values, others)]


def over(values: list[float], others: list[float]) -> list[float]:
    return [value / other for value, other in zip(values, others)]


def spread(values: list[float], digits: int) -> str:
    """The median, with the least and greatest in brackets."""
    brackets = f" [{min(values):.{digits}f}, {max(values):.{digits}f}]" if len(values) > 1 else ""
    return f"{statistics.median(values):.{digits}f}{brackets}"


def show(title: str, values: list[float], digits: int, *, at_most: float | None = None,
         at_least: float | None = None) -> None:
    """Prints one row. A limit is held against the median."""
    median, verdict = statistics.median(values), ""
    if at_most is not None:
        verdict = f"at most {at_most:g}: {'met' if median <= at_most else 'MISSED'}"
    if at_least is not None:
        verdict = f"at least {at_least:g}: {'met' if median >= at_least else 'MISSED'}"
    print(f"  {title:52}{spread(values, digits):25}{verdict}".rstrip(), flush=True)


def skip(title: str, reason: str) -> None:
    print(f"  {title:52}skipped: {reason}", flush=True)


def parser_for(description: str | None, rounds: int | None = None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--build", type=lambda text: Path(text).resolve(),
                        default=Path(__file__).resolve().parents[1] / "build")
    if rounds:
        parser.add_argument("--rounds", type=int, default=rounds)
    return parser


def run_parts(description: str | None, rounds: int, make_bench: Callable[[Path, int], Subject],
              parts: dict[str, Callable[[Subject], None]]) -> None:
    """Runs them all, or the one that --only names."""
    parser = parser_for(description, rounds)
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    for name, part in parts.items():
        if options.only in (name, None):
            part(make_bench(options.build, options.rounds))


def open_mpi_launcher(build: Path) -> str:
    if not (build / "bench/calls").exists():
        raise SystemExit(f"{build}/bench/calls is missing; build mpiprof with Open MPI first")
    return str(json.loads((build / "tests/build.json").read_text())["mpis"]["openmpi"]["run"])
