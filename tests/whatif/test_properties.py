"""Seeded random programs. A simulator runs each forwards twice, with and without a change."""
import json
import random

import pytest
from pytest import approx

from analysis.reports import text
from analysis.simulation import Simulation, program_with_meetings, random_program
from support.commands import run
from whatif.predictions import what_if


def whole_report(build, source, *options):
    return json.loads(text(build, source, "--format", "json", *options))


@pytest.mark.parametrize("seed", range(12))
def test_no_change_saves_nothing_and_a_free_network_gives_the_ideal_time(build, seed):
    program = random_program(seed, gpu=seed % 4 > 0, nccl=seed % 2, all_kinds=True)
    real = Simulation(*program, threads=seed % 3 == 1, delays=seed % 3 == 2)
    real.job.write("logs")
    start, end = sorted(random.Random(seed).sample(range(1, real.time_ns), 2))
    for options in [], ["--from", f"{start}ns", "--to", f"{end}ns"]:
        same = what_if(build, "logs", "network=1", "rank:all=1", options=options)
        assert same["after_ns"] == same["before_ns"]
        assert same["loop_after_ns"] == same["loop_before_ns"]
    free = whole_report(build, "logs", "--what-if", "network=inf")
    assert free["what_if"]["before_ns"] == free["run"]["time_ns"]
    assert free["what_if"]["after_ns"] == free["run"]["ideal_ns"]
    useful_ns = [row["useful_ns"] for row in free["ranks"]]
    assert sum(useful_ns) / len(useful_ns) <= what_if(build, "logs", "balance")["after_ns"] <= \
        free["run"]["time_ns"]


@pytest.mark.parametrize("seed", range(20, 32))
def test_a_prediction_is_the_time_of_the_changed_program(build, seed):
    size, program = random_program(seed, steps=300, nccl=seed % 2, all_kinds=seed % 3 == 0)
    part = ["network", ("rank", seed % size), ("kernel", "kBcast"), ("range", "scan")][seed % 4]
    name = part if part == "network" else f"{part[0]}:{part[1]}"
    quick, slow = Simulation(size, program), Simulation(size, program, slower={part: 4})
    assert what_if(build, quick.job.write("quick"), f"{name}=0.25")["after_ns"] == slow.time_ns
    assert what_if(build, slow.job.write("slow"), f"{name}=4")["after_ns"] == quick.time_ns


@pytest.mark.parametrize("seed", range(40, 43))
def test_slices_give_what_the_whole_would(build, seed):
    size, program = program_with_meetings(seed, steps=2000)
    assert what_if(build, Simulation(size, program).job, "rank:1=0.5")["after_ns"] == \
        Simulation(size, program, slower={("rank", 1): 2}).time_ns


def test_a_finding_in_a_very_large_run_is_judged_from_a_fair_sample(build):
    run(build.path / "tests/synthetic/generate", "logs", 4, 1500000, 2, 60, "gpu")
    run(build.mpiprof, "merge", "logs")
    sampled_ns, seen, exact_ns, stretches = map(
        int, run(build.path / "tests/whatif/sampled_saving", "logs.h5").stdout.split())
    assert exact_ns == approx(30e9, rel=0.05) and sampled_ns == approx(exact_ns, rel=0.01)
    assert seen < stretches / 2
