"""What follows a gap in a log is matched to its true partner, or to none."""
import random
from collections import Counter

import numpy as np
import pytest

from merge.checks import assert_same_content, merge, pairs
from support.commands import run
from support.timeline import Timeline
from synthetic.logs import ANY, S, Host, Job

GAP, ANYTHING, SENDS, RECEIVES, OPEN_RECEIVES, COLLECTIVES, STARTS = range(7)
RANKS, STEPS, STEP = 4, 60, 100


class RandomRun:
    """Each call has a time of its own, by which the truth knows it. Messages are all of one size,
    and some lie unread for a step, so that neither size nor time gives a pair away."""

    def __init__(self, seed, hosts=None):
        self.chance = chance = random.Random(seed)
        self.job = job = Job(RANKS, hosts)
        self.pairs, self.collectives, self.counts = set(), {}, {}
        comms = [job.world, job.comm(range(RANKS))]
        for rank in job:
            rank.init(0, 1)
            rank.finalize((STEPS + 2) * STEP, (STEPS + 3) * STEP)
        rings = [(rank.send_init(2, 3, (rank.rank + 1) % RANKS, 9),
                  rank.recv_init(4, 5, (rank.rank - 1) % RANKS, 9)) for rank in job]
        for start in range(STEP, STEPS * STEP, STEP):
            for slot in range(6):
                self.message(start + 2 * slot, chance.choice(comms))
            for rank, (send, receive) in zip(job, rings):
                rank.start(start + 60, start + 61, send, receive)
                rank.wait(start + 62, start + 63, send, receive)
                self.pairs.add((rank.rank, start + 60, (rank.rank + 1) % RANKS, start + 60))
                self.counts[rank.rank, start + 60] = [(STARTS, 0, it.handle, -1)
                                                      for it in (send, receive)]
            self.collective(start + 70, chance.choice(comms))

    def message(self, time, comm):
        source, dest = self.chance.sample(range(RANKS), 2)
        tag, sender, receiver = self.chance.randrange(3), self.job[source], self.job[dest]
        posted = time + (STEP + 40 if tag == 2 else 20)
        sender.send(time, time + 1, dest, tag, comm=comm)
        asked = (ANY, tag) if self.chance.random() < 0.2 else None
        if asked or self.chance.random() < 0.5:
            receiver.recv(posted, posted + 1, source, tag, comm=comm, asked=asked)
        else:
            receiver.wait(posted + 12.5, posted + 13,
                          receiver.irecv(posted, posted + 0.25, source, tag, comm=comm))
        self.pairs.add((source, time, dest, posted))
        self.counts[source, time] = [(SENDS, sender.process.comm(comm), dest, tag)]
        self.counts[dest, posted] = [(RECEIVES, receiver.process.comm(comm), source, tag)]

    def collective(self, time, comm):
        for rank in self.job:
            if self.chance.random() < 0.5:
                rank.allreduce(time, time + 1, comm=comm)
            else:
                rank.wait(time + 2, time + 3,
                          rank.icollective("Allreduce", time, time + 1, comm=comm))
            self.counts[rank.rank, time] = [(COLLECTIVES, rank.process.comm(comm), -1, -1)]

    def lose(self, number, is_counted, latest=STEPS - 10):
        """Takes some calls from that rank. Returns the time from which it has all again."""
        rank, start = self.job[number], self.chance.uniform(STEP, latest * STEP)
        end = start + self.chance.uniform(10, 5 * STEP)
        times = sorted(time for time, group in rank.groups if start <= time < end)
        if not times or any(group[0][0] == "GAP" and start - 6 * STEP < time < end + STEP
                            for time, group in rank.groups):
            return 0
        rank.groups = [group for group in rank.groups if not start <= group[0] < end]
        rank.gap(times[0])
        if is_counted:
            counts = Counter(key for time in times for key in self.counts.get((number, time), []))
            log_counts(rank, times[0], times[-1], counts)
        return end

    def check(self, timeline, whole_from):
        """`whole_from` is the time after which nothing may be unmatched."""
        calls, messages = timeline.mpi, timeline.messages
        times = np.array([time for rank in self.job
                          for time in sorted(t for t, it in rank.groups if it[0][0] != "GAP")])
        found = {(it.src, times[it.send], it.dst, times[it.recv_post])
                 for it in messages.rows() if it.send >= 0 and it.recv_post >= 0}
        kept = set(zip(calls["rank"], times))
        assert found <= self.pairs
        assert {it for it in self.pairs if it[1] > whole_from and {it[:2], it[2:]} <= kept} <= found

        rows = [name.endswith("llreduce") for name in calls.text("name")]
        numbered = set(zip(times[rows], calls["collective"][rows]))
        assert all(number >= 0 for time, number in numbered if time > whole_from)
        late = [time for time, _ in numbered if time > whole_from]
        assert len(late) == len(set(late))
        numbers = [number for _, number in numbered if number >= 0]
        assert len(numbers) == len(set(numbers))


def log_counts(thread, first, last, counts):
    for (kind, comm, peer, tag), count in {(GAP, 0, 0, 0): 0, **counts}.items():
        thread.process.definitions.append(("LOST", thread.ticks(first), dict(
            stream=thread.number + 1, kind=kind, duration=thread.span(first, last), comm=comm,
            peer=peer, tag=tag, count=count)))


@pytest.mark.parametrize("seed", range(12))
def test_gaps_of_unknown_size_are_counted_back_from_the_end(build, seed):
    truth = RandomRun(seed, [Host(f"n{n}", (n + 1) * 999 * S, 30 * (n % 2)) for n in range(RANKS)]
                      if seed % 4 == 3 else None)
    ends = [truth.lose(n % RANKS, is_counted=n > 4) for n in range(1 + seed % 8)]
    truth.check(merge(build, truth.job.write("logs")), max(ends))


@pytest.mark.parametrize("seed", range(8))
def test_counted_gaps_cost_only_their_own_calls_even_in_a_killed_job(build, seed):
    truth = RandomRun(seed)
    for number in range(12):
        truth.lose(number % RANKS, is_counted=True)
    for rank in truth.job:
        rank.groups = [it for it in rank.groups if it[0] < (STEPS - rank.rank) * STEP]
        rank.killed(STEPS * STEP)
    truth.check(merge(build, truth.job.write("logs")), 0)


@pytest.mark.parametrize("seed", range(4))
def test_without_counts_or_an_end_nothing_is_guessed(build, seed):
    truth = RandomRun(seed)
    truth.lose(seed, is_counted=False)
    for rank in truth.job:
        rank.groups = [it for it in rank.groups if it[0] < (STEPS - rank.rank) * STEP]
    timeline = merge(build, truth.job.write("logs"))
    truth.check(timeline, STEPS * STEP)
    assert "are left unmatched" in timeline.said


def test_tasks_agree_with_threads(build, any_mpi):
    truth = RandomRun(1, [Host(f"n{n}", (n + 1) * 999 * S) for n in range(RANKS)])
    for number in range(3):
        truth.lose(number, is_counted=number == 2)
    alone = merge(build, truth.job.write("logs"))
    run(*any_mpi.launcher(3), build.mpiprof, "merge", "logs", "-o", "team.h5")
    assert_same_content(alone, Timeline("team.h5"))


def stream_with_a_gap(hosts=None, size=lambda time: 8, lag=0):
    """Of the sends at 10, 20, ... 100, those at 30 and 40 are lost."""
    job = Job(2, hosts)
    for time in range(10, 101, 10):
        if time not in (30, 40):
            job[0].send(time, time + 1, 1, bytes=size(time))
        job[1].recv(time + lag, time + lag + 2, 0, bytes=size(time))
    job[0].gap(30)
    return job


def whole_pairs(build, job):
    return [pair for pair in pairs(merge(build, job.write("logs"))) if None not in pair]


@pytest.mark.parametrize("shown_by", ["time", "pings", "size"])
def test_a_message_that_nobody_received_is_noticed(build, shown_by):
    hosts = [Host("a"), Host("b", 5000 * S)] if shown_by == "pings" else None
    lag = 15 if shown_by == "size" else 0
    job = stream_with_a_gap(hosts, (lambda time: time) if lag else (lambda time: 8), lag)
    job[0].send(110, 111, 1)
    if hosts:
        job[1].ping(hosts[0], 50, 50.01, 50.02, 50.03)
    assert whole_pairs(build, job) == [(10, 10 + lag), (20, 20 + lag)]


def test_a_last_receive_that_took_nothing_shifts_no_pair(build):
    job = stream_with_a_gap()
    job[1].irecv(110, 111, 0)
    assert whole_pairs(build, job) == [(10, 10), (20, 20)]


def test_a_wildcard_whose_end_is_lost_spoils_only_the_time_before_the_gap(build):
    job = Job(2)
    job[1].irecv(1, 2, 0, asked=(ANY, ANY))  # it takes the send at 10
    for time in range(10, 61, 10):
        job[0].send(time, time + 1, 1)
    for time in 20, 50, 60:
        job[1].recv(time, time + 2, 0)
    job[1].gap(30)
    assert whole_pairs(build, job) == [(50, 50), (60, 60)]


def test_a_receive_from_a_counted_gap_that_is_cancelled_later(build):
    job = Job(2)
    job[1].barrier(1, 2)
    job[1].gap(5)
    log_counts(job[1], 5, 5, {(OPEN_RECEIVES, 1, 0, 0): 1})
    job[1].call("MPI_Cancel", 8, 9, "cancel", before=[("REQUEST", dict(handle=77))])
    for time in 10, 20:
        job[0].send(time, time + 1, 1)
        job[1].recv(time, time + 2, 0)
    assert whole_pairs(build, job) == [(10, 10), (20, 20)]


def test_a_persistent_request_that_was_freed_in_the_gap(build):
    job = Job(2)
    job[0].send_init(1, 2, 1, tag=1, handle=7)
    job[0].gap(3)
    job[0].start(6, 7, job[0].send_init(4, 5, 1, tag=2, handle=7))
    job[1].recv(3, 4, 0, tag=1)
    job[1].recv(6, 8, 0, tag=2)
    assert whole_pairs(build, job) == [(6, 6)]


def test_another_thread_on_the_channel_while_one_loses_its_sends(build):
    job = Job(2)
    other = job[0].thread(1)
    for time in range(10, 61, 10):
        job[1].recv(time, time + 2, 0)
        if time not in (20, 40):
            (other if time == 10 else job[0]).send(time, time + 1, 1)
    log_counts(other, 20, 40, {(SENDS, 1, 1, 0): 2})
    job[0].killed(70)
    assert whole_pairs(build, job) == [(10, 10), (50, 50), (60, 60)]


def test_a_wait_whose_exit_is_lost_does_not_end_its_message_early(build):
    job = Job(2)
    job[1].wait(3, 9, job[1].irecv(1, 2, 0))
    del job[1].groups[-1][1][-1]
    job[1].gap(9)
    job[0].send(8, 9, 1)
    assert len(merge(build, job.write("logs")).backwards()) == 0
