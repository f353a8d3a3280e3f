"""A long run's clocks are as good as a short run's. LONG_RUN_HOSTS=256 runs the full size.

The limit on the evidence in memory shrinks with the hosts, so that it is passed as far."""
import os

import numpy as np
import pytest

from clocks.simulation import DEFAULT_LIMIT, MESSAGE, MS, S, US, Simulation
from clocks.test_solver import assert_honest, wall_shifts

HOSTS = int(os.environ.get("LONG_RUN_HOSTS", 12))
LIMIT = DEFAULT_LIMIT * HOSTS // 256
HOUR = 3600


def long_run(hosts, seconds, evidence, every=5 * S):
    simulation = Simulation(hosts, seconds, wander_ppm=90)
    if "messages" in evidence:
        simulation.ring(every)
    if "barriers" in evidence:
        simulation.barriers(simulation.times(2 * every))
    if "pings" in evidence:
        simulation.pings(every=every)
    return simulation


@pytest.mark.parametrize("evidence", ["pings messages barriers", "messages barriers"])
def test_twelve_hours_are_as_good_as_one(build, evidence):
    short, long = (long_run(HOSTS, hours * HOUR, evidence).solve(build, LIMIT) for hours in (1, 12))
    assert_honest(short)
    assert_honest(long)
    # The last seconds have no evidence, and how many those are is a matter of luck.
    assert long.bound[:, 1:-1].max() < 1.2 * short.bound[:, 5:-5].max()


@pytest.mark.parametrize("evidence, most_us", [("pings", 300), ("messages", 250),
                                               ("barriers", 300)])
def test_dense_evidence_keeps_its_bound(build, evidence, most_us):
    """It fits into memory for half a minute."""
    result = long_run(10, 1000, evidence, every=125 * MS).solve(build, limit=2000)
    assert_honest(result)
    assert result.bound.max() < most_us * US


def test_the_order_and_the_workers_do_not_matter(build):
    simulation = long_run(5, 2 * HOUR, "pings messages barriers", every=S)
    assert (simulation.solve(build, 2000, workers=3, shuffle=True).digests ==
            simulation.solve(build, 2000).digests)


def test_hosts_that_ping_for_only_part_of_the_run(build):
    simulation = Simulation(4, HOUR, wander_ppm=90)
    simulation.pings(hosts=[1], every=S)
    simulation.pings(hosts=[2], every=S, end=1000 * S)
    simulation.pings(hosts=[3], every=S, start=3000 * S)
    simulation.messages(2, 3, simulation.times(100 * S, end=1000 * S), asked=3500 * S)
    result = simulation.solve(build, limit=500)
    assert_honest(result)
    assert result.bound[1].max() < MS and result.bound[2, :500].max() < MS


def test_a_wrong_match_that_only_the_detail_shows(build):
    simulation = long_run(3, HOUR, "pings", every=250 * MS)
    simulation.add(MESSAGE, 1, 2, simulation.raw(1, 999 * S + MS), simulation.raw(2, 999 * S))
    result = simulation.solve(build, limit=100)
    assert "only the pings are trusted" in result.notes
    assert (result.error <= result.bound).all() and result.bound.max() < 400 * US


@pytest.mark.parametrize("talks", [False, True], ids=["silent", "one-way"])
def test_wall_clocks_are_followed_for_twelve_hours(build, talks):
    """The raw clocks drift apart by seconds."""
    simulation = Simulation(HOSTS, 12 * HOUR, wander_ppm=50)
    simulation.wall_readings()
    simulation.milestones()
    for host in range(1, HOSTS if talks else 0):
        simulation.messages(0, host, np.array([HOUR * S]), asked=(HOUR + 1) * S)
    result = simulation.solve(build, LIMIT)
    assert abs(result.shift - wall_shifts(simulation)).max() < 500 * US
