"""Asks for predictions, and builds jobs that go in steps. Times are in ms."""
import json

from analysis.reports import finished, written
from support.commands import run
from synthetic.logs import MS, Host


def options_for(changes):
    return [word for change in changes for word in ("--what-if", change)]


def what_if(build, source, *changes, options=()):
    result = run(build.mpiprof, "report", written(source), "--format", "json", "--table", "what_if",
                 *options_for(changes), *options)
    return json.loads(result.stdout)["what_if"]


def after_ms(build, source, *changes):
    return what_if(build, source, *changes)["after_ns"] / MS


def steps(job, count, step, barrier=0):
    """`step(rank, start)` describes one rank's step and returns its end. A barrier follows."""
    start = 0
    for _ in range(count):
        ends = [step(rank, start) for rank in job]
        start = max(ends) + barrier
        for rank, end in zip(job, ends):
            rank.barrier(end, start, site="step")
    return finished(job, start)


def run_kernel(rank, start, ms, name="stencil(double*)", **more):
    rank.kernel(name, start, start + ms, launch=(start, start), **more)
    rank.synchronize(start, start + ms)
    return start + ms


def on_own_nodes(job):
    """They share a clock, so that the times stay exact."""
    for rank in job:
        rank.process.host = Host(f"node{rank.rank}")
        rank.condition("host", f"node{rank.rank}")
    return job
