"""Several workers a task and no MPI: one rank a worker, on one clock."""
import os
import shlex
import sys
from pathlib import Path

import pytest

from analysis.reports import report
from rigs import cluster
from support.build import SOURCE
from support.commands import our_lines, run
from support.double import Double

HERE = SOURCE / "tests/nccl"
TORCHRUN = [sys.executable, "-S", HERE / "torchrun"]
WORKER = dict(RANK=3, LOCAL_RANK=1, WORLD_SIZE=8, LOCAL_WORLD_SIZE=2, GROUP_WORLD_SIZE=4)


@pytest.fixture
def env(build, any_mpi):
    return Double(build, any_mpi).environment()


def steps_by_rank(timeline):
    return [len(timeline.nccl.where(rank=rank, name="ncclAllReduce"))
            for rank in timeline.ranks["rank"]]


def test_under_srun(build, any_mpi, trainer, env):
    """The workers of the first step stay until a ping has named another node in a log."""
    double = env.pop("LD_PRELOAD").split(":")
    srun = cluster.srun(any_mpi, 2, nodes=2, preload=double)
    srun = srun.replace(any_mpi.srun_kind, "--mpi=none")
    Path("train.sh").write_text(cluster.words(*TORCHRUN, 2, "--", trainer, 3))
    result = cluster.run(build, f"""
        PINGED=pinged {srun} $MPIPROF -o logs {Path("train.sh").read_text()} &
        names() {{ grep -qsaE "$1 [0-9a-f]{{8}}-" logs/*.$2.*.mplog; }}
        until names n1 n0 || names n0 n1; do
            sleep 0.05
        done
        touch pinged; wait $!
        {srun} $MPIPROF -o some --ranks 2,3 --replay-ranks 3 -k backward \
            --metrics smsp__inst_executed.sum sh train.sh
        {srun} $MPIPROF -o alone {cluster.words(*TORCHRUN, 2, "alone", "--", trainer, 1)}
        {srun} {cluster.words(*TORCHRUN, 2, "--")} $MPIPROF -o inside --ranks 1-3 {trainer} 2
        """, env=env)
    assert [line.split(";")[0] for line in our_lines(result)] == 4 * [
        "mpiprof: recorded GPU work and ranges, but no MPI call"]

    timeline = build.merge("logs")
    ranks = timeline.ranks
    assert list(ranks.text("host")) == ["n1", "n1", "n0", "n0"] and ranks["complete"].all()
    assert len(list(Path("logs").glob("*.mplog"))) == 4 and timeline.all_notes() == ""
    assert steps_by_rank(timeline) == [3] * 4
    at_ns = timeline.attrs["origin_unix_ns"]
    true_ns = cluster.skew_ns(1, at_ns, result.epoch) - cluster.skew_ns(0, at_ns, result.epoch)
    for rank in 2, 3:  # the drift in a minute is 2.4 ms
        assert 0 <= ranks["clock_error_ns"][rank]
        assert abs(ranks["clock_offset_ns"][rank] - true_ns) <= ranks["clock_error_ns"][rank] + 3e6
    found = report(build, "logs.h5")
    assert (found["run"]["nccl_kernels"], found["run"]["nccl_unmatched"]) == (24, 0)
    # So short a run may have its efficiencies withheld, for the clocks' error.
    assert {"efficiency", "clocks"} & found.texts("verdict").keys() and not found["run"]["partial"]
    words = shlex.split(found["run"]["next_command"])
    assert words[:3] == ["srun", "-n", "2"] and words[-7:-4] == [str(word) for word in TORCHRUN]

    some = build.merge("some")
    assert steps_by_rank(some) == [0, 0, 3, 3] and list(some.measurements["rank"]) == [3]
    assert list(build.merge("alone").ranks.text("host")) == ["n0", "n0", "n1", "n1"]
    assert steps_by_rank(build.merge("inside")) == [0, 2, 2, 2]
    assert report(build, "inside.h5")["run"]["next_command"].startswith(
        "srun -n 2 torchrun --nnodes 2 --nproc_per_node 2 --no_python ")


def test_restarts_and_data_loaders(build, trainer, env):
    """Each loader writes more than its worker, and ends before it."""
    result = run(build.mpiprof, "-o", "logs", *TORCHRUN, 2, "restart", "--", trainer, 3,
                 env={**env, "LOADER": f"unset LOADER; {trainer} 5"})
    assert len(our_lines(result)) == 1 and len(list(Path("logs").glob("*.mplog"))) == 8
    timeline = build.merge("logs")
    assert steps_by_rank(timeline) == [3, 3]
    assert "the workers' children (4)" in timeline.all_notes()
    assert "merged program 2 of the 2" in timeline.all_notes()
    assert steps_by_rank(build.merge("logs", "--program", "1")) == [1, 1]


def test_nodes_that_no_launcher_ties_together(build, trainer, env):
    lines = [our_lines(run(build.mpiprof, "-o", "logs", *TORCHRUN, 2, f"node={node}/2", "--",
                           trainer, 2, env=env)) for node in range(2)]
    assert [len(said) for said in lines] == [1, 0]
    assert steps_by_rank(build.merge("logs")) == [2] * 4


def test_workers_that_record_nothing_or_are_not_there(build, trainer, env):
    [line] = our_lines(run(build.mpiprof, "-o", "logs", *TORCHRUN, 2, "--", "true", env=env))
    assert "recorded nothing" in line
    lines = our_lines(run(build.mpiprof, "-o", "logs", "--replay-ranks", "2", *TORCHRUN, 2, "--",
                          trainer, env=env))
    assert "--replay-ranks 2 names none of its ranks, which are 0 to 1" in lines[0]


@pytest.mark.parametrize("stray, wrapper", [
    (dict(RANK=1), []), ({**WORKER, "TORCHELASTIC_RUN_ID": "old"}, []),
    ({}, ["env", "RANK=0", "LOCAL_RANK=0", "WORLD_SIZE=2"])])
def test_stray_variables_do_not_confuse_an_mpi_job(any_mpi, stray, wrapper):
    timeline = any_mpi.timeline(2, *wrapper, any_mpi.program("habits"), "children",
                                options=["--ranks", "1"], env=stray)
    assert list(timeline.ranks["recorded"]) == [0, 1] and len(our_lines(timeline.run)) == 1
    assert "tasks" not in set(timeline.conditions.text("name"))


def test_the_real_torchrun(build):
    """Without --redirects and --tee, that of PyTorch 1.13 fails on Python 3.11."""
    build.need("nvtx")
    torchrun = os.environ.get("TEST_TORCHRUN")
    if not torchrun:
        pytest.skip("TEST_TORCHRUN names no torchrun")
    result = cluster.run(build, f"""srun --mpi=none -N 2 -n 2 sh -c '$MPIPROF -o logs {torchrun} \
        --nnodes 2 --node_rank $SLURM_PROCID --master_addr 127.0.0.1 --nproc_per_node 2 \
        --redirects 1 --tee 1 {HERE}/train.py {build.path}/tests/nccl/libmarks.so'""", timeout=400,
                         env={"GLOO_SOCKET_IFNAME": "lo", "PYTHONDONTWRITEBYTECODE": "1"})
    assert len(our_lines(result)) == 1
    timeline = build.merge("logs")
    assert list(timeline.ranks.text("host")) == ["n0", "n0", "n1", "n1"]
    assert (timeline.ranks["clock_error_ns"] >= 0).all()
    assert "the workers' children (4)" in timeline.all_notes()
    for rank in range(4):
        assert list(timeline.ranges.where(rank=rank).text("name")) == [
            "start", f"rank {rank} sum 0", f"rank {rank} sum 4"]
