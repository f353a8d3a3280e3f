"""The solver alone, on clocks whose truth is known."""
import numpy as np
import pytest

from clocks.simulation import LOG, MESSAGE, MS, PING, S, US, Simulation, solve_rows


def assert_honest(result):
    print(f"error {result.error.max() / US:.1f} us, bound {result.bound.max() / US:.1f} us")
    assert result.notes == ""
    assert (result.error <= result.bound).all()
    assert (result.lead >= 0).all()


def busy_run(seed=1):
    simulation = Simulation(6, 20, wander_ppm=20, wander_s=300, seed=seed)
    simulation.pings()
    simulation.ring(every=5 * MS)
    simulation.barriers(simulation.times(20 * MS))
    return simulation


@pytest.mark.parametrize("sent_us, offsets_us, bound_us", [(7020, [5020.9, 5020.7], 9.7),
                                                           (7040, [5005, 5005], 25.4)])
def test_the_example_at_the_top_of_solve_c(build, sent_us, offsets_us, bound_us):
    rows = np.array([[LOG, 0, 0, 5000, 8000, 5000, 0], [LOG, 1, 0, 0, 3000, 0, 0],
                     [PING, 1, 0, 1000, 6030, 6040, 1060], [MESSAGE, 0, 1, sent_us, 2000, 0, 0]])
    rows[:, 3:] *= US
    queries = np.array([[1, 2000 * US], [1, 3000 * US]])
    answers, lines = solve_rows(build, 2, rows, queries)
    assert list(np.round((answers[:, 0] - queries[:, 1]) / US, 1)) == offsets_us
    assert round(answers[1, 1] / US, 1) == bound_us
    assert ("only the pings are trusted" in "".join(lines)) == (sent_us == 7040)


def test_pings_alone_give_a_bound_of_microseconds(build):
    simulation = Simulation(64, 10, wander_ppm=20, wander_s=100)
    simulation.pings()
    result = simulation.solve(build)
    assert_honest(result)
    assert result.error.max() < 40 * US and result.bound.max() < 250 * US
    assert (result.bound[0] == 0).all()


@pytest.mark.parametrize("pings", [True, False])
def test_an_hour_on_256_hosts(build, pings):
    simulation = Simulation(256, 3600, wander_ppm=90)
    simulation.ring(every=5 * S)
    simulation.barriers(simulation.times(10 * S))
    if pings:
        simulation.pings(every=5 * S)
    result = simulation.solve(build)
    assert_honest(result)
    assert result.bound.max() < 8 * MS


@pytest.mark.parametrize("limit", [1 << 20, 500])
def test_the_order_and_the_workers_do_not_matter(build, limit):
    simulation = busy_run()
    alone = simulation.solve(build, limit)
    assert_honest(alone)
    for workers in 2, 7:
        assert simulation.solve(build, limit, workers, shuffle=True).digests == alone.digests


def test_evidence_does_not_grow_with_the_run(build):
    sizes = []
    for seconds in 20, 200:
        simulation = Simulation(4, seconds)
        simulation.pings()
        simulation.ring(every=10 * MS)
        simulation.barriers(simulation.times(20 * MS))
        result = simulation.solve(build, limit=300)
        assert_honest(result)
        sizes.append(result.evidence_bytes)
    assert sizes[1] < 2 * sizes[0] < 200_000


@pytest.mark.parametrize("seed", range(8))
def test_messages_that_were_thinned_out_do_not_run_backwards(build, seed):
    """Within one bin, the clocks drift apart by a hundred times the latency."""
    simulation = Simulation(8, 30, wander_ppm=10, seed=seed)
    simulation.ring(every=4 * MS, latency=US // 2)
    if seed % 2:
        simulation.pings()
    if seed % 4 > 1:
        simulation.barriers(simulation.times(S))
    assert_honest(simulation.solve(build, limit=2000))


def test_wander_that_no_map_can_follow_is_admitted(build):
    simulation = Simulation(4, 100, wander_ppm=90, wander_s=4)
    simulation.ring(every=50 * MS)
    result = simulation.solve(build, limit=100)
    assert (result.error <= result.bound).all()
    promised_us = int(result.notes.split("may seem to arrive up to ")[1].split()[0])
    assert 0 < -result.lead.min() <= promised_us * US


@pytest.mark.parametrize("late", [0, 2])
@pytest.mark.parametrize("through", ["barriers", "messages"])
def test_a_late_host_is_not_taken_for_a_slow_clock(build, late, through):
    simulation = Simulation(5, 5)
    if through == "barriers":
        simulation.barriers(simulation.times(50 * MS), late=late)
    else:
        simulation.ring(every=50 * MS, late=late)
    result = simulation.solve(build)
    assert_honest(result)
    assert result.error.max() < 100 * US
    assert result.bound.max() > 19 * MS  # for all that it can prove


def test_silence_is_bridged(build):
    simulation = Simulation(4, 300, wander_ppm=5, wander_s=300)
    simulation.barriers(simulation.times(10 * MS, end=S))
    simulation.barriers(simulation.times(10 * MS, start=299 * S))
    result = simulation.solve(build)
    assert_honest(result)
    assert result.error.max() < 2 * MS


def test_pings_that_start_late_and_end_early(build):
    simulation = Simulation(4, 30)
    simulation.pings(start=5 * S, end=20 * S)
    result = simulation.solve(build)
    assert_honest(result)
    assert result.error.max() < 100 * US


def test_a_host_without_pings_hangs_on_the_messages(build):
    simulation = Simulation(4, 5)
    simulation.pings(hosts=[1, 3])
    simulation.ring(every=10 * MS)
    result = simulation.solve(build)
    assert_honest(result)
    assert result.bound.max() < 100 * US


def wall_shifts(simulation):
    return (simulation.wall_error - simulation.wall_error[0])[:, None]


def test_a_one_way_pipeline_has_no_bound_and_is_no_worse_than_its_wall_clocks(build):
    simulation = Simulation(7, 5)
    for host in range(6):
        simulation.messages(host, host + 1, simulation.times(10 * MS))
    result = simulation.solve(build)
    assert "h1, h2, h3, h4 and 2 more have no error bound against h0" in result.notes
    assert "only one way" in result.notes and "may seem" not in result.notes
    assert (result.bound[1:] == -1).all() and (result.lead >= 0).all()
    assert result.error.max() < abs(wall_shifts(simulation)).max() + MS


@pytest.mark.parametrize("sender", [0, 1])
@pytest.mark.parametrize("unread_ms, early_ms, left_ms", [
    (800, 7, 7), (800, -7, -7), (0, -7, -7), (0, 7, 0), (100, 300, 100)])
def test_a_message_moves_a_wall_clock_only_as_far_as_it_must(build, sender, unread_ms, early_ms,
                                                             left_ms):
    """By the wall clocks, the receiver is early_ms early."""
    simulation = Simulation(2, 2, ppm=0)
    simulation.wall_error[:] = 0
    simulation.wall_error[1 - sender] = -early_ms * MS
    simulation.messages(sender, 1 - sender, np.array([S]), asked=S + unread_ms * MS)
    result = simulation.solve(build)
    assert abs(result.shift[sender] - result.shift[1 - sender] - left_ms * MS).max() < 100 * US
    assert (result.lead >= 0).all()


def test_messages_both_ways_that_lay_unread_leave_the_wall_clock_alone(build):
    simulation = Simulation(2, 2, ppm=0)
    simulation.messages(0, 1, np.array([0]), asked=900 * MS)
    simulation.messages(1, 0, np.array([S]), asked=1100 * MS)
    result = simulation.solve(build)
    assert_honest(result)
    assert abs(result.shift - wall_shifts(simulation)).max() < US


@pytest.mark.parametrize("wall_ms, init_ms, finalize_ms, left_ms", [
    (-280, 0, 4, -1), (3600_000, 0, 0, 0), (7, 0, 0, 7),
    (0, 280, 0, 0), (0, 0, 280, 0), (0, 280, -280, 0), (0, 280, 900, 0), (0, 280, None, 0)])
def test_it_takes_init_and_finalize_to_outvote_a_wall_clock(build, wall_ms, init_ms, finalize_ms,
                                                            left_ms):
    simulation = Simulation(2, 3, ppm=0)
    simulation.wall_error[:] = 0, wall_ms * MS
    simulation.milestones([0, init_ms * MS], None if finalize_ms is None else [0, finalize_ms * MS])
    result = simulation.solve(build)
    assert abs(result.shift[1] - left_ms * MS).max() < US and (result.bound[1] == -1).all()


def test_a_ring_that_turns_one_way_is_bounded(build):
    simulation = Simulation(64, 5)
    steps = simulation.times(50 * MS)
    for host in range(64):
        simulation.messages(host, (host + 1) % 64, steps)
    result = simulation.solve(build)
    assert_honest(result)
    assert result.error.max() < 300 * US


def test_an_island_follows_the_wall_clock_and_keeps_its_own_order(build):
    simulation = Simulation(4, 2)
    for a, b in (0, 1), (1, 0), (2, 3), (3, 2):
        simulation.messages(a, b, simulation.times(10 * MS))
    result = simulation.solve(build)
    assert "times on h2, h3 have no error bound" in result.notes and "wall clock" in result.notes
    assert (result.bound[1] > 0).all() and (result.bound[2:] == -1).all()
    assert result.error.max() < 11 * MS and (result.lead >= 0).all()


def add_mismatch(simulation, sender, receiver):
    """A receive that is paired with a send of 3 ms later."""
    simulation.add(MESSAGE, sender, receiver, simulation.raw(sender, S + 3 * MS),
                   simulation.raw(receiver, S))


def test_pings_expose_a_wrong_match(build):
    simulation = busy_run()
    add_mismatch(simulation, 2, 3)
    result = simulation.solve(build)
    assert "h2, h3" in result.notes and "only the pings are trusted" in result.notes
    assert "may seem to arrive up to 30" in result.notes
    assert (result.error <= result.bound).all() and result.bound.max() < 200 * US


@pytest.mark.parametrize("linked_to_reference", [True, False])
def test_without_pings_a_contradiction_leaves_no_bound(build, linked_to_reference):
    simulation = Simulation(3, 2)
    for a, b in [(1, 2), (2, 1)] + linked_to_reference * [(0, 1), (1, 0)]:
        simulation.messages(a, b, simulation.times(10 * MS))
    add_mismatch(simulation, 1, 2)
    result = simulation.solve(build)
    assert "h1, h2 contradicts itself" in result.notes
    assert (result.bound[1:] == -1).all()


def test_a_clock_that_drifts_beyond_reason_is_still_followed(build):
    simulation = Simulation(3, 10)
    simulation.rate[2] = 700e-6
    simulation.pings()
    simulation.ring(every=10 * MS)
    result = simulation.solve(build)
    assert "up to 1000 ppm" in result.notes
    assert (result.error <= result.bound).all() and (result.lead >= 0).all()


@pytest.mark.parametrize("seed", range(20))
def test_nonsense_is_survived(build, seed):
    simulation = Simulation(4, 1, seed=seed)
    simulation.ring(every=10 * MS)
    random, count = simulation.random, 1 + seed * seed // 4
    extremes = [-2**63, -1, 0, 1, 2**40, 2**60, 2**61 - 1, 2**61, 2**63 - 1]
    simulation.add(random.integers(0, 4, count), *random.integers(0, 4, (2, count)),
                   *random.choice(extremes, (4, count)))
    simulation.add(PING, [-1, 9], [9, 1], 1, 2, 3, 4)
    result = simulation.solve(build, limit=50, workers=2)
    assert (result.bound >= -1).all()
    assert np.all(result.lead[:100] >= 0) or result.notes
