"""Runs one case on two cores, and measures how much of them other work took meanwhile."""
import os
import resource
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cases import Case, Cores
from common import measure

CORES = sorted(os.sched_getaffinity(0))[:2]
TIMEOUT_S = 120


def bound_to(cores: Cores) -> list[str]:
    return ["taskset", "-c", ",".join(str(CORES[core]) for core in cores)]


@contextmanager
def busy_loops(places: tuple[Cores, ...]) -> Iterator[None]:
    """A loop also ends by itself if the bench is killed."""
    loops = [subprocess.Popen([*bound_to(cores), "sh", "-c", "while kill -0 $PPID; do :; done"])
             for cores in places]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


def others_seconds() -> float:
    """Both cores' busy time since boot, stolen time too, less that of our finished children."""
    names, ticks = [f"cpu{core}" for core in CORES], 0
    for name, *columns in map(str.split, Path("/proc/stat").read_text().splitlines()):
        if name in names:
            user, nice, system, _idle, _iowait, irq, softirq, steal = map(int, columns[:8])
            ticks += user + nice + system + irq + softirq + steal
    ours = resource.getrusage(resource.RUSAGE_CHILDREN)
    return ticks / os.sysconf("SC_CLK_TCK") - ours.ru_utime - ours.ru_stime


def launch(case: Case, mpiprof: Path, folder: Path) -> None:
    """Leaves logs/, output.txt and other-load.txt in `folder`. Exits if the program fails."""
    program = case.program
    settings = {"OMP_NUM_THREADS": "1"} | program.environment | case.environment
    env = ["env", *(f"{name}={value}" for name, value in settings.items())]
    rank = [mpiprof, "-o", folder / "logs", *program.command.split(), *case.arguments.split()]
    with tempfile.TemporaryDirectory(dir=folder) as work:
        shutil.copytree(Path(__file__).parent / "inputs" / program.inputs, work, dirs_exist_ok=True)
        measure(*env, "sh", "-c", program.prepare, folder=work)
        before = others_seconds()
        with busy_loops(case.busy_loops):
            cost = measure(*env, "mpirun.openmpi", "--oversubscribe", "--timeout", TIMEOUT_S,
                           "-n", 1, *bound_to(case.ranks[0]), *rank, ":",
                           "-n", 1, *bound_to(case.ranks[1]), *rank, folder=work)
        other_seconds = max(0, others_seconds() - before)
        log = Path(work, program.log).read_text(errors="replace") if program.log else ""
    (folder / "output.txt").write_text(cost.output + log)
    (folder / "other-load.txt").write_text(f"{other_seconds / cost.seconds / len(CORES):.3f}\n")
