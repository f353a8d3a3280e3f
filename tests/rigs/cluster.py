"""Runs shell scripts in a private, real Slurm cluster whose four nodes' clocks all differ.

    result = cluster.run(build, f"{cluster.srun(mpi, 8)} {cluster.words(build.mpiprof)} ./app")

Starting the cluster takes over a second, so put several steps into one script.
"""
import functools
import shlex
import time
from pathlib import Path

import pytest

from support import commands

WITH_SLURM = Path(__file__).with_name("with-slurm")
CANNOT_START = 125
OFFSETS_S = (1000, 20000, 300000, 4000000)

PRELUDE = """set -eu
wait_for_jobs() { while [ -n "$(squeue --noheader)" ]; do sleep 0.1; done; }
"""


def words(*command):
    """A command as text for a script."""
    return shlex.join(str(word) for word in command)


def srun(mpi, tasks, nodes=4, skew=True, preload=()):
    """Starts what follows it. Ranks are spread evenly, in order, and rank 0 is on n0.
    Left to itself Slurm passes over a node that is still ending the last job. It also places 16
    ranks as 13, 1, 1 and 1, and then Open MPI 4.1 often crashes in MPI_Init, with or without
    mpiprof. A batch job around it needs --ntasks-per-node too."""
    libraries = [*mpi.preload, *preload]
    if skew:
        libraries.append(mpi.build.path / "tests/skew-clock.so")
    return words("srun", mpi.srun_kind, "-N", nodes, "-n", tasks, "--distribution=block",
                 f"--ntasks-per-node={-(-tasks // nodes)}", f"--nodelist=n[0-{nodes - 1}]",
                 "--export=ALL,LD_PRELOAD=" + ":".join(map(str, libraries)))


@functools.cache
def what_is_lacking():
    probe = commands.run(WITH_SLURM, "--probe", status=None)
    return probe.returncode and probe.stderr.strip().splitlines()[-1]


def run(build, script, status=0, timeout=120, env=None, **options):
    """Runs a bash script, under `set -eu`, on the login node in the current folder. It may use
    wait_for_jobs and "$MPIPROF". Skips the test without Slurm or the right to make namespaces. The
    result's `epoch` is for skew_ns()."""
    if what_is_lacking():
        pytest.skip(what_is_lacking())
    epoch = int(time.time())
    env = {"SKEW_EPOCH": epoch, "WITH_SLURM_OFFSETS": " ".join(map(str, OFFSETS_S)),
           "MPIPROF": build.mpiprof, **(env or {})}
    result = commands.run(WITH_SLURM, "bash", "-c", PRELUDE + script, status=None, env=env,
                          timeout=timeout, **options)
    assert result.returncode != CANNOT_START or "with-slurm:" not in result.stderr, result.stderr
    assert status is None or result.returncode == status, \
        f"{script}\nreturned {result.returncode}\n{result.stdout}\n{result.stderr}"
    result.epoch = epoch
    return result


def skew_ns(node, unix_ns, epoch):
    """How far the CLOCK_MONOTONIC_RAW of node number `node` is ahead of the machine's."""
    since_ns = unix_ns - epoch * 10**9
    return OFFSETS_S[node] * 10**9 + node * 1234567 + since_ns * node * 40 // 10**6
