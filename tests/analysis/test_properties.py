"""Seeded random runs. report() itself checks that the path's length is T, that blame adds up to
the waiting, that the efficiencies multiply up, and that max(u) <= T_ideal <= T."""
import json
import os
import random

import pytest

from analysis.reports import finished, report, started
from analysis.simulation import Simulation, program_with_meetings, random_program
from support.commands import run


def waits_ns(result):
    return {(row["rank"], row["kind"]): row["ns"] for row in result["waits"]}


@pytest.mark.parametrize("seed", range(18))
def test_the_report_agrees_with_a_simulation(build, seed):
    size, program = random_program(seed, gpu=seed % 3 > 0)
    real = Simulation(size, program)
    result = report(build, real.job)
    assert result["run"]["time_ns"] == real.time_ns
    assert result["run"]["ideal_ns"] == Simulation(size, program, free_mpi=True).time_ns
    assert waits_ns(result) == real.waits
    assert [row["useful_ns"] for row in result["ranks"]] == real.useful_ns

    start, end = sorted(random.Random(seed).sample(range(1, real.time_ns), 2))
    part = report(build, "logs.h5", "--from", f"{start}ns", "--to", f"{end}ns", "--ranks", "0,1")
    assert part["run"]["time_ns"] == end - start


@pytest.mark.parametrize("seed", range(300, 306))
def test_every_kind_of_wait_with_and_without_threads_that_listen(build, seed):
    program = random_program(seed, nccl=seed % 2, all_kinds=True)
    plain = Simulation(*program)
    expected = report(build, plain.job.write("plain"))
    assert expected["run"]["ideal_ns"] == Simulation(*program, free_mpi=True).time_ns
    assert {key: ns for key, ns in waits_ns(expected).items()
            if key[1] != "wait_in_nccl"} == plain.waits
    result = report(build, Simulation(*program, threads=True).job.write("threads"))
    assert result["efficiency"] == expected["efficiency"]
    assert result["critical_path"]["by_rank"] == expected["critical_path"]["by_rank"]
    assert result.ms("blame", "rank") == pytest.approx(expected.ms("blame", "rank"), rel=0.01)
    delayed = report(build, Simulation(*program, threads=True, delays=True).job.write("delayed"))
    # A delay may also swallow the 9 ns of a launch's latency beside it.
    assert delayed["run"]["time_ns"] == pytest.approx(plain.time_ns, abs=9)


@pytest.mark.parametrize("seed", range(200, 206))
def test_a_run_that_is_long_enough_to_be_replayed_in_slices(build, seed):
    size, program = program_with_meetings(seed, steps=2500)
    result = report(build, Simulation(size, program).job)
    assert result["run"]["ideal_ns"] == Simulation(size, program, free_mpi=True).time_ns


@pytest.mark.parametrize("seed", range(100, 112))
def test_without_its_delays_a_run_is_the_one_that_never_had_them(build, seed):
    size, program = random_program(seed, gpu=seed % 3 > 0)
    plain, delayed = Simulation(size, program), Simulation(size, program, delays=True)
    expected = report(build, plain.job.write("plain"))
    result = report(build, delayed.job.write("delayed"))
    for table in "efficiency", "gpu_efficiency", "critical_path", "blame", "calls", "ranges":
        assert result[table] == expected[table], table
    for rank in range(size):
        vanished = sum(ns for (r, _), ns in delayed.waits.items() if r == rank) - sum(
            ns for (r, _), ns in plain.waits.items() if r == rank)
        assert waits_ns(result).get((rank, "profiler"), 0) == max(0, vanished)


@pytest.mark.parametrize("seed", range(10))
def test_ties_threads_and_impossible_orders_break_nothing(build, seed):
    """Calls at a few whole times, with no regard for cause and effect."""
    rng = random.Random(seed)
    job = started(4)
    clocks = {}

    def period(rank, thread):
        start = clocks.get((rank, thread), 0) + rng.choice([0, 0, 1])
        clocks[rank, thread] = start + rng.choice([0, 1, 3])
        return start, clocks[rank, thread]

    for tag in range(80):
        sender, receiver, thread = rng.randrange(4), rng.randrange(4), rng.randrange(2)
        job[sender].thread(thread).send(*period(sender, thread), to=receiver, tag=tag)
        job[receiver].thread(thread).recv(*period(receiver, thread), source=sender, tag=tag)
        if tag % 9 == 0:
            for rank in job:
                rank.barrier(*period(rank.rank, 0))
        if tag % 20 == 0 and seed % 2:
            job[sender].range("delay", *period(sender, 0), source="mpiprof")
    assert report(build, finished(job, max(clocks.values())))["blame"]


def test_a_long_run_gives_its_known_waits_whatever_the_cpus(build):
    """It spans many chunks, blocks and slices of blame."""
    known = json.loads(run(build.path / "tests/synthetic/generate", "logs", 8, 400000, 1).stdout)
    result = report(build, "logs")
    assert sum(row["messages"] for row in result["matrix"]) == known["messages"]
    assert sum(row["ns"] for row in result["waits"] if row["kind"] == "late_sender") == \
        pytest.approx(known["late_sender_ns"], rel=1e-3)
    alone = run("taskset", "-c", min(os.sched_getaffinity(0)), build.mpiprof, "report", "logs.h5",
                "--format", "json")
    assert json.loads(alone.stdout) == result
