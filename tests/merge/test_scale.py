"""The same content from any number of threads and tasks, within bounds on memory and files."""
import re
import resource
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from merge.checks import assert_same_content, generate, merge
from merge.sample import sample_job
from rigs import cluster
from support.commands import our_lines, run
from support.timeline import Timeline

# A child's peak starts at its parent's size, so a small Python starts the merge.
PRINT_PEAK = """import os, sys
print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"""


@pytest.fixture(scope="module")
def ring(build, tmp_path_factory):
    """Its ranks span several chunks, and chunks several ranks. Ranks 5 and 6 left no log."""
    folder = tmp_path_factory.mktemp("ring")
    generate(build, folder / "logs", 18, 500000, 6, 3, "gpu")
    for rank in 5, 6:
        (folder / f"logs/1.0.{rank}.node.1000.mplog").unlink()
    timeline = merge(build, folder / "logs", "-j1", output=folder / "out.h5")
    timeline.logs = folder / "logs"
    return timeline


def late_sender_ns(timeline):
    calls, messages = timeline.mpi, timeline.messages
    return np.maximum(calls["start_ns"][messages["send"]] - calls["start_ns"][messages["recv"]],
                      0).sum()


def shares(text):
    """How many logs each task said that it read."""
    return [int(count) for count in re.findall(r"task \d+ of \d+ reads (\d+) logs", text)]


@pytest.mark.parametrize("options", [["-j2"], ["-j7", "--memory=1M"]])
def test_threads_and_scratch_files_change_nothing(build, ring, options):
    assert_same_content(ring, merge(build, ring.logs, *options))


def test_tasks_on_four_nodes_share_the_work_and_change_nothing(build, mpi, ring):
    command = cluster.words(build.mpiprof, "merge", ring.logs, "-v")
    cluster.run(build, "\n".join(
        f"{cluster.srun(mpi, tasks, min(tasks, 4), skew=False)} {command} "
        f"-j{threads} -o {tasks}.h5 2>{tasks}.txt"
        for tasks, threads in ((3, 4), (8, 1))))
    for tasks in 3, 8:
        said = Path(f"{tasks}.txt").read_text()
        assert len(shares(said)) == tasks and sum(shares(said)) == 16
        assert max(shares(said)) - min(shares(said)) <= 2 and said.count("wrote") == 1
        assert_same_content(ring, Timeline(f"{tasks}.h5"))


def test_more_tasks_than_ranks_and_an_empty_log(build, mpi):
    sample_job().write("logs", ranks=[0, 1, 3])
    Path("logs/empty.mplog").touch()
    result = run(*mpi.launcher(6), build.mpiprof, "merge", "logs", "-v")
    assert sorted(shares(result.stderr)) == [0, 0, 0, 1, 1, 1]
    assert result.stderr.count("it is empty") == 1
    assert_same_content(merge(build, "logs"), Timeline("logs.h5"))


def test_logs_on_node_local_disks(build, any_mpi):
    job = sample_job()
    job.write("a/logs", ranks=[0, 1])
    job.write("b/logs", ranks=[2, 3])
    command = [build.mpiprof, "merge", "logs"]
    run(*any_mpi.launcher(1), "-wdir", Path("a").resolve(), *command, ":",
        "-n", 2, "-wdir", Path("b").resolve(), *command)
    assert_same_content(merge(build, job.write("logs")), Timeline("a/logs.h5"))


@pytest.mark.parametrize("arguments, words", [
    (["nowhere"], "cannot read"), (["logs", "--fast"], "unknown option"),
    (["logs", "-o", "nowhere/a.h5"], "cannot write")])
def test_tasks_report_a_mistake_once(build, any_mpi, arguments, words):
    sample_job().write("logs")
    result = run(*any_mpi.launcher(3), build.mpiprof, "merge", *arguments, status=None)
    line, = our_lines(result)
    assert words in line and result.returncode != 0


def test_task_0_merges_alone_where_mpi_cannot_join_the_tasks(build):
    build.mpi("mpich")
    sample_job(mpi="mpich", launcher="srun", pmi="pmix").write("logs")
    shutil.copytree(build.path / "bin", "bare/bin")
    Path("bare/libexec/mpiprof").mkdir(parents=True)
    shutil.copy(build.path / "libexec/mpiprof/merge", "bare/libexec/mpiprof")
    result = cluster.run(build, """
        srun -n 3 --mpi=none "$MPIPROF" merge logs -o none.h5
        srun -n 3 --mpi=pmix "$MPIPROF" merge logs -o singletons.h5
        srun -n 3 --mpi=pmi2 bare/bin/mpiprof merge logs -o bare.h5""")
    assert result.stderr.count("task 0 merges alone") == result.stderr.count("wrote") == 3
    for name in "none", "singletons", "bare":
        assert_same_content(merge(build, "logs"), Timeline(f"{name}.h5"))


def test_one_task_of_a_script_may_merge_alone(build, any_mpi):
    sample_job().write("logs")
    run(*any_mpi.launcher(1), "true", ":", "-n", 1, build.mpiprof, "merge", "logs", "--alone")
    assert len(Timeline("logs.h5").mpi)


def test_4096_ranks_with_few_open_files(build):
    known = generate(build, "logs", 4096, 300000)
    timeline = merge(build, "logs",
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    assert (len(timeline.mpi), len(timeline.messages)) == (known["calls"], known["messages"])
    assert not len(timeline.unmatched()) and timeline.ranks["complete"].all()
    assert late_sender_ns(timeline) == known["late_sender_ns"]


def peak_kib(build, calls):
    generate(build, "logs", 2, calls, 1, 0, "gpu")
    result = run(sys.executable, "-S", "-c", PRINT_PEAK, build.mpiprof, "merge", "logs", "-j1",
                 "-o", f"{calls}.h5", "--memory=1M", env={"ASAN_OPTIONS": "quarantine_size_mb=1"})
    assert "wrote" in result.stderr
    return int(result.stdout)


def test_memory_does_not_grow_with_the_length_of_a_rank(build):
    assert peak_kib(build, 3000000) < peak_kib(build, 600000) + 16 * 1024


@pytest.mark.parametrize("mode", ["pings", "passive"])
def test_wandering_clocks_stay_within_their_bounds(build, mode):
    known = generate(build, "logs", 64, 300000, 32, 300, "late", mode)
    timeline = merge(build, "logs")
    posts = timeline.mpi.where(name="MPI_Irecv", tag=0)["start_ns"].reshape(64, -1)
    true_ns = np.arange(known["iterations"]) * known["period_ns"] + posts[0, 0]
    assert (np.abs(posts - true_ns).max(axis=1) <= timeline.ranks["clock_error_ns"]).all()
    assert not len(timeline.unmatched()) and not len(timeline.backwards())
    assert timeline.ranks["clock_error_ns"].max() < (10**6 if mode == "pings" else 10**8)
