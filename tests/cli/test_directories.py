"""Ranks with different working directories put their logs into one folder, and the command that
is printed at the end works where the launcher was started."""
import os
import shlex
import shutil
from pathlib import Path

import pytest

from rigs import cluster
from support.commands import finish, our_lines, run, start, wait_until
from support.timeline import Timeline

RANK = "$PMI_RANK$OMPI_COMM_WORLD_RANK"


@pytest.fixture(autouse=True)
def directories(in_scratch_folder, monkeypatch):
    for name in "ocean", "ice", "0", "1", "2", "3":
        Path(name).mkdir()
    monkeypatch.setenv("PWD", os.getcwd())


def rank_words(mpi, *options):
    return [mpi.build.mpiprof, *options, mpi.program("habits"), "plain"]


def coupled(mpi, *options, first=("-wdir", "ocean"), second=("-wdir", "ice")):
    words = rank_words(mpi, *options)
    return [*mpi.launcher(2), *first, *words, ":", "-n", 2, *second, *words]


def moved(words, directory):
    return ["sh", "-c", f'cd {directory} && exec "$@"', "sh", *words]


def check_whole(line, ranks=4):
    """Runs the closing line's command. Returns the folder that it names."""
    command = line.split("next: ")[1]
    assert "MPI_Allreduce" in run("sh", "-c", command).stdout
    words = shlex.split(command)
    assert list(Timeline(words[-1] + ".h5").ranks["complete"]) == [1] * ranks
    assert not list(Path().rglob(".mpiprof-*"))
    return Path(words[2]).resolve()


def whole_run(words, **more):
    line, = our_lines(run(*words, **more))
    return check_whole(line)


@pytest.mark.parametrize("options", [["-o", "my logs/1"], []])
def test_a_coupled_model_logs_where_it_was_started(mpi, options):
    folder = whole_run(coupled(mpi, *options))

    assert folder.relative_to(Path.cwd()).match("my logs/1" if options else "mpiprof-*")
    assert os.listdir("ocean") == os.listdir("ice") == []


def test_a_model_of_which_one_part_moves(mpi):
    assert whole_run(coupled(mpi, "-o", "logs", first=())) == Path("logs").resolve()


def test_ranks_that_share_a_directory_log_there(build, mpi):
    """The command names mpiprof by a path that was relative to that directory."""
    Path("ocean/tool").symlink_to(build.mpiprof)
    words = "./tool", "-o", "logs", mpi.program("habits"), "plain"

    assert whole_run([*mpi.launcher(4), *moved(words, "ocean")]) == Path("ocean/logs").resolve()
    assert whole_run([*mpi.launcher(4), "-wdir", "ice", *rank_words(mpi, "-o", "logs")]) == \
        Path("ice/logs").resolve()
    assert not os.path.lexists("logs")


def test_a_script_gives_each_rank_a_directory(build, mpi):
    """The name leads to the newest logs, and stays usable when those have been removed."""
    words = rank_words(mpi, "-o", "logs/")
    assert whole_run([*mpi.launcher(4), *moved(words, RANK)]) == Path("logs").resolve()
    choice = f"$([ {RANK} = 0 ] && echo ice || echo ocean)"
    folder = whole_run([*mpi.launcher(4), *moved(words, choice)])
    assert folder == Path("logs").resolve() and folder.parent.name in ("ocean", "ice")

    shutil.rmtree(folder.parent)
    assert whole_run([*mpi.launcher(4), *words]) == Path.cwd() / "logs"


def test_a_killed_job_leaves_only_its_logs(build, any_mpi):
    process = start(*any_mpi.launcher(2), *moved(
        [build.mpiprof, "-o", "logs", any_mpi.program("habits"), "plain", 10**9], RANK))
    try:
        wait_until(lambda: len(list(Path().glob("[01]/logs/*.mplog"))) == 2)
        wait_until(lambda: not list(Path().glob(".mpiprof-*")), timeout=10)
    finally:
        process.terminate()
        finish(process, status=None)
    assert len(list(Path("logs").glob("*.mplog"))) == 2


def test_a_rank_that_cannot_reach_the_others_folder_still_records(build):
    def rank(number):
        env = {"SLURM_JOB_ID": 41, "SLURM_STEP_ID": 0, "SLURM_PROCID": number,
               "SLURM_STEP_NUM_TASKS": 3, "SLURM_SUBMIT_DIR": Path.cwd()}
        words = moved([build.mpiprof, "-o", "logs", "sh", "-c", "echo $MPIPROF_OUTPUT; kill -9 $$"],
                      number)
        return Path(run(*words, env=env, status=-9).stdout.strip()).parent.name

    assert [rank(0), rank(1)] == ["0", "0"]
    shutil.rmtree("0")  # as on another node's disk
    assert rank(2) == "2" and not Path("0").exists()


def test_on_several_nodes(build, mpi):
    """Under srun, and under the MPI's own launcher in a batch job."""
    words = rank_words(mpi, "-o", "scripts")
    parts = cluster.words(*coupled(mpi, "-o", "parts", first=(),
                                   second=("-wdir", Path("ice").resolve())))
    Path("job").write_text(f"#!/bin/sh\n{parts}\n")
    result = cluster.run(build, f"""
        {cluster.srun(mpi, 4, skew=False)} {cluster.words(*moved(words, "$SLURM_PROCID"))}
        {cluster.srun(mpi, 4, skew=False)} --chdir=ocean {cluster.words(*words)}
        sbatch --wait -N 4 -n 4 -o job.out job; cat job.out >&2""")

    assert [check_whole(line) for line in our_lines(result)] == \
        [Path(name).resolve() for name in ("scripts", "ocean/scripts", "parts")]
