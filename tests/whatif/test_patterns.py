"""Each pattern's saving is what the fixed job gains, and what only resembles it draws nothing."""
import json

import pytest
from pytest import approx

from analysis.reports import finished, started, text
from synthetic.logs import MS, Host
from whatif.predictions import on_own_nodes, run_kernel, steps

BIG = 1 << 20


def findings(build, job, name="logs"):
    """By rule, with the time of what they are about."""
    result = json.loads(text(build, job.write(name), "--format", "json"))
    return {row["rule"]: row for row in result["findings"]}, result["run"]["time_ns"]


def halo(rank, start, ms=1, **more):
    peer = 1 - rank.rank
    rank.sendrecv(start, start + ms, peer, peer, bytes=BIG, **more)
    return start + ms


def cpu_halo(fixed):
    def step(rank, start):
        peer = 1 - rank.rank
        at = start if fixed else start + 2
        requests = rank.irecv(at, at, peer, bytes=BIG), rank.isend(at, at, peer, bytes=BIG)
        rank.wait(start + 2, start + (2 if fixed else 3), *requests)
        return start + (2 if fixed else 3)
    return steps(on_own_nodes(started(2)), 40, step)


def gpu_halo(fixed):
    def step(rank, start):
        if not fixed:
            return halo(rank, run_kernel(rank, start, 2))
        rank.kernel("stencil", start, start + 2, launch=(start, start))
        rank.synchronize(halo(rank, start), start + 2)
        return start + 2
    return steps(started(2), 40, step)


def host_staging(fixed):
    def step(rank, start):
        start = run_kernel(rank, start, 1)
        if fixed:
            return halo(rank, start, 0.05, device_buffer=True)
        for kind, at in ("DtoH", start), ("HtoD", start + 0.25):
            rank.memcpy(kind, at, at + 0.2, BIG, launch=(at, at + 0.2), call="cudaMemcpy",
                        host_memory="pageable")
        return halo(rank, start + 0.2, 0.05) + 0.2
    return steps(started(2), 40, step)


def pageable_copies(fixed):
    def step(rank, start):
        end = start + (1 if fixed else 3)
        rank.memcpy("HtoD", start, end, 25 * 10**6, launch=(start, end), call="cudaMemcpy",
                    host_memory="pinned" if fixed else "pageable")
        return run_kernel(rank, end, 1)
    return steps(started(1), 40, step)


def kernels_in_a_row(ms, host, synchronize=False):
    """A launch takes the host that long, and its kernel starts 0.008 later if it can."""
    def step(rank, now):
        end = now
        for _ in range(20):
            start = max(now + 0.008, end + 0.0012)
            end = start + ms
            rank.kernel("k", start, end, launch=(now, now + host))
            now += host
            if synchronize:
                rank.synchronize(now, end + 0.002)
                now = end + 0.002
        if not synchronize:
            rank.synchronize(now, end + 0.002)
        return end + 0.002
    return steps(started(1), 40, step)


def needless_sync(fixed):
    return kernels_in_a_row(0.03, 0.004, not fixed)


def launch_bound(fixed):
    return kernels_in_a_row(0.002, 0 if fixed else 0.007)


def slow_gpu(fixed):
    def step(rank, start):
        ms = 1.5 if rank.rank == 2 and not fixed else 1
        end = run_kernel(rank, run_kernel(rank, start, ms, "a"), ms, "b")
        return end + (0.5 if rank.rank == 0 else 0)
    return steps(started(4), 40, step)


def slow_node(fixed):
    job = started(6, hosts=[Host(f"node{rank // 2}") for rank in range(6)], clock_id="one")
    slow = [] if fixed else [4, 5]
    return steps(job, 40, lambda rank, start: start + 1 + (rank.rank in slow), barrier=0.1)


@pytest.mark.parametrize("job, rule", [
    (cpu_halo, "halo_no_overlap"), (gpu_halo, "halo_no_overlap"),
    *[(job, job.__name__) for job in (host_staging, pageable_copies, needless_sync, launch_bound,
                                      slow_gpu, slow_node)]])
def test_the_saving_is_what_the_fix_gains(build, job, rule):
    found, before_ns = findings(build, job(fixed=False), "faulty")
    left, after_ns = findings(build, job(fixed=True), "fixed")
    assert found[rule]["fraction"] == approx(1 - after_ns / before_ns, abs=0.005)
    assert 0 < found[rule]["end_ns"] - found[rule]["start_ns"] <= before_ns / 39
    assert rule not in left and ("pageable_copies" in found) == (rule == "pageable_copies")


def on_one_node():
    return steps(started(2), 40, lambda rank, start: halo(rank, start + 2))


def computes_between_post_and_wait():
    def step(rank, start):
        peer = 1 - rank.rank
        requests = (rank.irecv(start + 1, start + 1, peer, bytes=BIG),
                    rank.isend(start + 1, start + 1, peer, bytes=BIG))
        rank.wait(start + 1.5, start + 3, *requests)
        return start + 3
    return steps(on_own_nodes(started(2)), 40, step)


def interior_ends_before_the_exchange():
    def step(rank, start):
        rank.kernel("interior", start, start + 1, launch=(start, start), stream=20)
        rank.kernel("boundary", start + 1, start + 1.1, launch=(start, start), stream=21)
        rank.synchronize(start, start + 1.1, stream=21)
        end = halo(rank, start + 1.1)
        rank.synchronize(end, end, stream=20)
        return end
    return steps(started(2), 40, step)


def a_few_stalls():
    lengths = iter([50 if i // 2 % 13 == 5 else 0.01 for i in range(80)])
    return steps(on_own_nodes(started(2)), 40,
                 lambda rank, start: halo(rank, start + 2, next(lengths)))


def one_way():
    def step(rank, start):
        (rank.recv if rank.rank else rank.send)(start + 2, start + 3, 1 - rank.rank, bytes=BIG)
        return start + 3
    return steps(on_own_nodes(started(2)), 40, step)


def request_and_reply():
    def step(rank, start):
        (rank.recv if rank.rank else rank.send)(start + 2, start + 2, 1 - rank.rank)
        (rank.send if rank.rank else rank.recv)(start + 2, start + 3, 1 - rank.rank, bytes=BIG)
        return start + 3
    return steps(on_own_nodes(started(2)), 40, step)


def a_transpose():
    def step(rank, start):
        for i in range(1, 30):
            at = start + 3 + i / 10
            rank.sendrecv(at - 0.1, at, (rank.rank + i) % 30, (rank.rank - i) % 30, bytes=BIG)
        return at
    return steps(on_own_nodes(started(30)), 12, step)


def syncs_that(guard):
    def step(rank, start):
        if guard == "result":
            rank.memcpy("DtoH", start + 0.005, start + 0.006, 8, launch=(start, start))
        rank.kernel("boundary", start + 0.01, start + 0.03, launch=(start, start + 0.004))
        rank.synchronize(start + 0.004, start + 0.03)
        at = start + (0.2 if guard == "host work" else 0.03)
        rank.kernel("interior", at + 0.01, at + 0.03, launch=(at, at + 0.004))
        if guard == "send":
            halo(rank, at + 0.005, 0.01, device_buffer=True)
        rank.synchronize(at + 0.02, at + 0.03)
        return at + 0.03
    return steps(started(2), 40, step)


def copies_for(call):
    def step(rank, start):
        end = run_kernel(rank, start, 1) + 1
        rank.memcpy("DtoH", end - 1, end, BIG, launch=(end - 1, end), call="cudaMemcpy")
        call(rank, end)
        return end
    return steps(started(2), 40, step)


def pageable_but_hidden():
    def step(rank, start):
        rank.kernel("k", start, start + 4, launch=(start, start), stream=20)
        rank.memcpy("HtoD", start, start + 3, 25 * 10**6, launch=(start, start + 3), stream=21,
                    host_memory="pageable")
        rank.synchronize(start + 3, start + 4)
        return start + 4
    return steps(started(1), 40, step)


@pytest.mark.parametrize("rule, job", [
    *[("halo_no_overlap", job) for job in (
        on_one_node, computes_between_post_and_wait, interior_ends_before_the_exchange,
        a_few_stalls, one_way, request_and_reply, a_transpose)],
    *[pytest.param("needless_sync", lambda guard=guard: syncs_that(guard), id=guard)
      for guard in ("result", "send", "host work")],
    ("host_staging", lambda: copies_for(
        lambda rank, at: rank.collective("Gather", at, at, root=0, bytes=BIG))),
    ("pageable_copies", pageable_but_hidden),
    ("launch_bound", lambda: kernels_in_a_row(0.015, 0.004))])
def test_what_only_resembles_a_pattern_draws_no_finding(build, rule, job):
    assert rule not in findings(build, job())[0]


def test_the_same_synchronisation_is_needless_when_it_guards_nothing(build):
    assert "needless_sync" in findings(build, syncs_that("nothing"))[0]


def test_an_exchange_hides_behind_no_more_work_than_there_is(build):
    job = steps(on_own_nodes(started(2)), 40, lambda rank, start: halo(rank, start + 1, 3))
    assert findings(build, job)[0]["halo_no_overlap"]["ns"] == approx(40 * MS, rel=0.03)


def test_a_neighbourhood_collective_is_a_halo(build):
    job = on_own_nodes(started(2))
    for rank in job:
        rank.process.define("COMM_SOURCE", comm=rank.process.comm(None), source=1 - rank.rank)
        for start in range(0, 120, 3):
            rank.collective("Neighbor_alltoall", start + 2, start + 3, bytes=BIG)
    found = findings(build, finished(job, 120))[0]["halo_no_overlap"]
    assert "1.00 ms in MPI_Neighbor_alltoall" in found["text"]
