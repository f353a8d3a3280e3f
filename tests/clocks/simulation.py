"""Hosts with known clocks, evidence about them, and what the solver makes of it.

Times that go in are true ones, in ns from the start. Host 0 is the reference.
"""
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from support.commands import run

US, MS, S = 10**3, 10**6, 10**9
LOG, PING, MESSAGE, COLLECTIVE, WALL, MILESTONE = range(6)
UNIX_NS = 1_700_000_000 * S
DEFAULT_LIMIT = 1 << 20


def solve_rows(build, hosts, rows, queries, limit=DEFAULT_LIMIT, workers=1):
    """For each query of (clock, time), the reference time and its bound; and the printed lines."""
    rows.tofile("rows")
    queries.tofile("queries")
    lines = run(build.path / "tests/clocks/solve_rows", hosts, limit, workers, "rows", "queries",
                timeout=600).stdout.splitlines()
    answers = np.fromfile("queries", np.int64).reshape(-1, 2)
    Path("rows").unlink()
    Path("queries").unlink()
    return answers, lines


class Simulation:
    """Clocks are hours apart. Each one's rate is within `ppm` of the truth, and swings by
    `wander_ppm` of that, within a period of one to three `wander_s`."""

    def __init__(self, hosts, seconds, ppm=100, wander_ppm=0, wander_s=1200, seed=1):
        self.hosts, self.end = hosts, int(seconds * S)
        self.random = random = np.random.default_rng(seed)
        self.offset = random.integers(S, 100 * 3600 * S, hosts)
        self.rate = random.uniform(-1, 1, hosts) * (ppm - wander_ppm) / 1e6
        self.swing = wander_ppm / 1e6
        self.turn = 2 * np.pi / (random.uniform(1, 3, hosts) * wander_s * S)
        self.phase = random.uniform(0, 2 * np.pi, hosts)
        self.wall_error = random.integers(-5 * MS, 5 * MS, hosts)
        self.rows = []

    def raw(self, host, true):
        turn = self.turn[host]
        wander = self.swing / turn * np.sin(turn * true + self.phase[host])
        whole = np.asarray(true).astype(np.int64)
        return self.offset[host] + whole + np.rint(self.rate[host] * true + wander).astype(np.int64)

    def add(self, *columns):
        columns = np.broadcast_arrays(*columns, *[0] * (7 - len(columns)))
        self.rows.append(np.stack([column.ravel() for column in columns], 1).astype(np.int64))

    def delays(self, least, shape):
        return least + self.random.exponential(least, shape)

    def times(self, every, start=0, end=None):
        """Steady, but not in step with anything."""
        times = np.arange(start, (end or self.end) - every, every)
        return times + self.random.uniform(0, every / 2, len(times))

    def pings(self, hosts=None, every=125 * MS, start=0, end=None):
        """In a tree, as the recorder makes them."""
        for host in hosts or range(1, self.hosts):
            parent, sent = (host - 1) // 8, self.times(every, start, end)
            arrived = sent + self.delays(10 * US, sent.shape)
            answered = arrived + self.delays(20 * US, sent.shape)
            returned = answered + self.delays(10 * US, sent.shape)
            self.add(PING, host, parent, self.raw(host, sent), self.raw(parent, arrived),
                     self.raw(parent, answered), self.raw(host, returned))

    def messages(self, sender, receiver, sent, latency=2 * US, asked=None):
        """`asked` is when the receiver began to wait; by default, as they were sent."""
        asked = sent if asked is None else asked
        received = np.maximum(sent + self.delays(latency, np.shape(sent)), asked + US)
        self.add(MESSAGE, sender, receiver, self.raw(sender, sent), self.raw(receiver, received),
                 received - asked)

    def ring(self, every, late=None, **options):
        """A halo exchange, to which the host `late` always comes 20 ms after the others."""
        steps = self.times(every, end=self.end - 30 * MS)
        come = [steps + 20 * MS * (host == late) for host in range(self.hosts)]
        for host in range(self.hosts):
            for other in {(host + 1) % self.hosts, (host - 1) % self.hosts}:
                self.messages(host, other, come[host], asked=come[other], **options)

    def barriers(self, times, late=None):
        hosts = np.arange(self.hosts)[:, None]
        entered = times + self.delays(5 * US, (self.hosts, len(times))) + 20 * MS * (hosts == late)
        left = entered.max(0) + self.delays(10 * US, entered.shape)
        self.add(COLLECTIVE, hosts, 0, self.raw(hosts, entered), self.raw(hosts, left), times)

    def wall_readings(self):
        """NTP holds each wall clock at its error."""
        hosts, times = np.arange(self.hosts)[:, None], self.times(15 * S).astype(np.int64)
        self.add(WALL, hosts, 0, self.raw(hosts, times), UNIX_NS + times + self.wall_error[hosts])

    def milestones(self, init=0, finalize=0):
        """How late each host leaves the two calls; None if it never does."""
        hosts = np.arange(self.hosts)
        for which, (time, late) in enumerate([(0, init), (self.end - S, finalize)]):
            if late is not None:
                self.add(MILESTONE, hosts, which, self.raw(hosts, time + np.array(late)))

    def all_rows(self):
        hosts = np.arange(self.hosts)
        first, last = self.raw(hosts, 0), self.raw(hosts, self.end)
        logs = np.stack([0 * hosts + LOG, hosts, 0 * hosts, first, last, first,
                         UNIX_NS + self.wall_error], 1)
        return np.concatenate([logs, *self.rows])

    def solve(self, build, limit=DEFAULT_LIMIT, workers=1, shuffle=False, probes=2000):
        """`error` and `bound` hold a row of probes through the run for each host."""
        rows = self.all_rows()
        dealt = self.random.permutation(rows) if shuffle else rows
        true, hosts = np.meshgrid(np.linspace(0, self.end, probes), range(self.hosts))
        messages = rows[rows[:, 0] == MESSAGE]
        queries = np.concatenate([np.stack([hosts.ravel(), self.raw(hosts, true).ravel()], 1),
                                  messages[:, [1, 3]], messages[:, [2, 4]]])
        answers, lines = solve_rows(build, self.hosts, dealt, queries, limit, workers)

        mapped, bound = answers[:hosts.size].T.reshape(2, *hosts.shape)
        sent, received = answers[hosts.size:, 0].reshape(2, -1)
        assert (np.diff(mapped) >= 0).all()
        return SimpleNamespace(
            shift=mapped - self.raw(0, true), error=abs(mapped - self.raw(0, true)),
            bound=bound, lead=received - sent,
            evidence_bytes=int(lines[0].split()[0]), digests=lines[:2], notes="\n".join(lines[2:]))
