"""No tool has more threads than it was given, though its loops nest and run side by side."""
import os
import re

import pytest

from merge.checks import generate
from support.commands import run


@pytest.fixture(scope="module")
def logs(build, tmp_path_factory):
    """On several hosts, so that the clocks are solved while columns are written."""
    folder = tmp_path_factory.mktemp("ring") / "logs"
    generate(build, folder, 8, 200000, 2, 3)
    return folder


def most_threads(build, *words, **options):
    counter = build.path / "tests/engine/count-threads.so"
    said = run(build.mpiprof, *words, env={"LD_PRELOAD": counter}, **options).stderr
    return max(int(count) for count in re.findall(r"most threads: (\d+)", said))


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_a_merge_has_the_threads_of_its_option(build, logs, threads):
    assert most_threads(build, "merge", logs, f"-j{threads}", "-o", "out.h5") == threads


@pytest.mark.parametrize("threads", [1, 2])
def test_a_report_has_a_thread_for_each_cpu(build, logs, threads):
    cpus = sorted(os.sched_getaffinity(0))[:threads]
    build.merge(logs, output="out.h5")
    assert most_threads(build, "report", "out.h5",
                        preexec_fn=lambda: os.sched_setaffinity(0, cpus)) == len(cpus)
