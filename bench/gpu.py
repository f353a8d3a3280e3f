#!/usr/bin/env python3
"""Prints the time that mpiprof adds to a kernel launch, beside nsys and beside CUPTI alone, and
the time that ten measurements of a kernel add, beside ncu. Each round runs every tool once."""
import contextlib
import json
import os
import random
import re
import select
import shutil
import signal
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from common import less, measure, over, parser_for, show, skip
from turns import raise_on_endings

TURNS, LAUNCHES_IN_A_TURN = 200, 1000
FLOORS = {"CUPTI, kernels": "", "CUPTI, kernels, 8 MiB buffers": "large",
          "CUPTI, calls too": "calls", "CUPTI, calls too, 8 MiB buffers": "calls,large",
          "CUPTI, waits too": "calls,waits"}
MEASUREMENTS = 10
AXPY_LAUNCHES = 300  # enough to spread every measurement's passes over

Commands = dict[str, list[object]]


def has_gpu() -> bool:
    return bool(shutil.which("nvidia-smi")) and "GPU 0" in subprocess.run(
        ["nvidia-smi", "-L"], capture_output=True, text=True).stdout


def find_nsys() -> str | Path | None:
    """Nsight Compute brings one too, which records but cannot write a report."""
    beside_ncu = [path for root in ("/opt/nvidia", "/usr/local/cuda")
                  for depth in ("", "*/")
                  for path in Path(root).glob(f"nsight-compute*/{depth}host/target-linux-x64/nsys")]
    return shutil.which("nsys") or max(beside_ncu, default=None)


def added_by(tools: Commands, rounds: int,
             costs_of: Callable[[list[list[object]]], list[float]]) -> dict[str, list[float]]:
    """What each tool adds in each round. The program's own cost is under ""."""
    by_round = [costs_of([[], *tools.values()]) for _ in range(rounds)]
    plain, *others = [list(costs) for costs in zip(*by_round)]
    return {"": plain} | {name: less(costs, plain) for name, costs in zip(tools, others)}


def show_ratio(added: dict[str, list[float]], name: str, peer: str,
               at_most: float | None = None) -> None:
    if peer in added:
        show(f"{name}, over {peer}", over(added[name], added[peer]), 2, at_most=at_most)


class Launcher:
    """Runs `launches empty`. It is stopped between its turns, or a tool's threads would do their
    work while nothing of theirs is timed."""

    def __init__(self, command: list[object], folder: Path) -> None:
        self.said = folder / "said"
        for name in "turns", "times":
            os.mkfifo(folder / name)
        self.turns, self.times = (os.open(folder / name, os.O_RDWR) for name in ("turns", "times"))
        with self.said.open("w") as said:
            self.process = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=said,
                                            stderr=said)
        self.pid = 0  # of the program, which nsys starts as a child

    def read_answer(self) -> bytes:
        while not select.select([self.times], [], [], 1)[0]:
            if self.process.poll() is not None:
                raise SystemExit(f"{self.process.args!r} timed no launch:\n{self.said.read_text()}")
        return os.read(self.times, 64)

    def take_turn(self, order: bytes) -> float:
        self.pid = self.pid or int(self.read_answer())
        os.kill(self.pid, signal.SIGCONT)
        os.write(self.turns, order)
        time = float(self.read_answer())
        os.kill(self.pid, signal.SIGSTOP)
        return time

    def close(self) -> None:
        if self.pid:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGCONT)
        os.close(self.turns)
        os.close(self.times)
        self.process.wait()
        if "GPU work is not recorded" in (output := self.said.read_text()):
            raise SystemExit(output)


def launch_ns(build: Path, order: bytes, tools: list[list[object]]) -> list[float]:
    """The runs take short turns, since within 100 ms the cost of a launch drifts by as much as a
    tool adds. Their first turns, which wait for the others to start, do not count."""
    program = [build / "bench/launches", "empty", LAUNCHES_IN_A_TURN]
    raise_on_endings()
    with contextlib.ExitStack() as stack:
        times: dict[Launcher, list[float]] = {}
        for tool in tools:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            times[stack.enter_context(contextlib.closing(Launcher(tool + program, folder)))] = []
        for _ in range(1 + TURNS):
            for run in random.sample(list(times), len(times)):
                times[run].append(run.take_turn(order))
    return [statistics.mean(each[1:]) for each in times.values()]


def compare_launches(build: Path, rounds: int, order: bytes, tools: Commands,
                     goals: dict[str, float]) -> None:
    nsys, everyone = find_nsys(), dict(tools)
    if nsys:
        everyone["nsys"] = [nsys, "profile", "-t", "cuda", "-s", "none", "--cpuctxsw=none"]
    else:
        skip("Beside nsys", "it is not installed")
    added = added_by(everyone, rounds, lambda each: launch_ns(build, order, each))
    show("Without a tool, ns", added[""], 0)
    for name in everyone:
        show(f"Added by {name}, ns", added[name], 0)
    for name in tools:
        show_ratio(added, name, "nsys", goals.get(name))


def compare_tracing(build: Path, rounds: int) -> None:
    mpiprof = build / "bin/mpiprof"
    ours: Commands = {"mpiprof": [mpiprof], "-t mpi,kernels": [mpiprof, "-t", "mpi,kernels"]}
    floors: Commands = {name: ["env", f"CUDA_INJECTION64_PATH={build}/bench/cuda-floor.so",
                               f"FLOOR={words}"] for name, words in FLOORS.items()}
    print("A launch of an empty kernel")
    compare_launches(build, rounds, b".", ours | floors, {"mpiprof": .85, "-t mpi,kernels": .6})
    print("The same, followed by cudaGetLastError")
    compare_launches(build, rounds, b"c", ours, {})


def is_measured(build: Path, command: list[object]) -> bool:
    """A tool that is refused the counters would seem very quick."""
    with tempfile.TemporaryDirectory() as folder:
        measure(*command, folder=folder)
        measure(build / "bin/mpiprof", "report", "logs", "--format", "json", "-o", "report.json",
                folder=folder)
        figures = json.loads((Path(folder) / "report.json").read_text())["kernel_metrics"]
    return len({figure["measurement"] for figure in figures}) == MEASUREMENTS


def seconds_of(command: list[object]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return measure(*command, folder=folder).seconds


def compare_measurements(build: Path, metric_set: str, rounds: int) -> None:
    print(f"{MEASUREMENTS} measurements of a kernel, with the metrics of --set {metric_set}")
    mpiprof = build / "bin/mpiprof"
    program: list[object] = [build / "bench/launches", "axpy", AXPY_LAUNCHES]
    listing = measure(mpiprof, "metrics", "--set", metric_set).output
    options = ["-k", "axpy", "-c", MEASUREMENTS]
    ours: Commands = {f"--replay-mode {mode}": [mpiprof, "-o", "logs", *options,
                                                "--set", metric_set, "--replay-mode", mode]
                      for mode in ("kernel", "spread")}
    if not all(is_measured(build, words + program) for words in ours.values()):
        skip("Beside ncu", "not all were taken; mpiprof doctor says whether the counters work")
        return
    tools = dict(ours)
    if shutil.which("ncu"):
        tools["ncu"] = ["ncu", "--clock-control", "none", *options,
                        "--metrics", ",".join(re.findall(r"^\w+__\S+$", listing, re.M))]
    else:
        skip("Beside ncu", "it is not installed")
    added = added_by(tools, rounds, lambda each: [seconds_of(tool + program) for tool in each])
    for name in tools:
        show(f"Added by {name}, s", added[name], 2)
    for name in ours:
        show_ratio(added, name, "ncu", .6)


def main() -> None:
    parser = parser_for(__doc__, rounds=5)
    parser.add_argument("--set", default="basic", help="of the metrics to measure")
    arguments = parser.parse_args()
    is_built = (arguments.build / "bench/launches").exists()
    if not is_built or not has_gpu():
        print("On a GPU")
        skip("Launches beside nsys, measurements beside ncu",
             "there is no GPU" if is_built else "mpiprof was built without nvcc or CUPTI")
        return
    compare_tracing(arguments.build, arguments.rounds)
    compare_measurements(arguments.build, arguments.set, arguments.rounds)


if __name__ == "__main__":
    main()
