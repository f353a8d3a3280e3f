"""Whose waiting is the rank's, on synthetic logs. Times are in ms."""
import pytest

from analysis.reports import finished, report, started
from synthetic.logs import ANY, MS


def useful(result):
    return [row["useful_ns"] / MS for row in result["ranks"]]


def steps(job, thread=0, comm=None):
    """In each of four, rank 0 works for 20 and rank 1 for 100."""
    for start in range(0, 400, 100):
        for rank, work in zip(job, (20, 100)):
            rank.thread(thread).range("work", start, start + work)
            rank.thread(thread).allreduce(start + work, start + 100, comm=comm)
    return job


def assert_only_the_steps_count(result):
    assert useful(result) == [80, 400] and result["run"]["ideal_ns"] == 400 * MS
    assert result.waits() == {(0, "wait_at_nxn"): 320}
    assert result.ms("by_name", "name") == {"work": 400}
    assert result.ms("blame", "rank", "name") == {(1, "work"): 320}
    assert result.rules() == ["straggler"]


def test_a_progress_thread_that_polls(build):
    job = steps(started(2))
    for rank in job:
        for start in range(0, 360, 36):
            rank.thread(1).polls(start, start + 35, calls=500, inside=32, name="MPI_Iprobe",
                                 source=ANY)
    assert_only_the_steps_count(report(build, finished(job, 400)))


def test_a_thread_that_serves_requests(build):
    """Rank 1's thread waits for each of the pings that rank 0 sends as it works."""
    job = steps(started(2))
    server, since = job[1].thread(1), 0
    for time in [start + offset for start in range(0, 400, 100) for offset in (5, 15)]:
        job[0].send(time, time, to=1, tag=9)
        server.recv(since, time, source=0, tag=9)
        since = time
    assert_only_the_steps_count(report(build, finished(job, 400)))


def test_a_heartbeat_does_not_pass_for_work(build):
    job = steps(started(2))
    for time in range(5, 400, 10):
        job[0].thread(1).call("MPI_Win_sync", time, time)
    result = report(build, finished(job, 400))
    assert useful(result) == [80, 400] and result.waits() == {(0, "wait_at_nxn"): 320}


def test_threads_that_each_communicate(build):
    job = started(2)
    for thread in 1, 2:
        steps(job, thread, job.comm([0, 1]))
    assert_only_the_steps_count(report(build, finished(job, 400)))


def test_a_thread_that_waits_while_the_main_one_is_idle(build):
    """They start each step together, and the main thread's exchange is over at once."""
    job = steps(started(2), thread=1)
    for start in range(0, 400, 100):
        job[0].barrier(start + 21, start + 21, comm=job.comm([0]))
    result = report(build, finished(job, 400))
    assert useful(result) == [84, 400] and result.waits() == {(0, "wait_at_nxn"): 316}
    assert result.ms("by_rank", "rank") == {1: 400}


def test_threads_that_wait_in_turn(build):
    job = started(1)
    for start in range(0, 400, 100):
        job[0].thread(1).barrier(start, start + 50.5, comm=job.comm([0]))
        job[0].barrier(start + 50, start + 100)
    assert useful(report(build, finished(job, 400))) == [200]


@pytest.mark.parametrize("launched_until, expected", [(0, 10), (60, 70)])
def test_a_communication_thread_holds_the_rank_once_the_main_one_has_stopped(
        build, launched_until, expected):
    job = started(1)
    job[0].thread(1).barrier(0, 0)
    job[0].thread(1).allreduce(10, 100)
    for time in range(0, launched_until + 11, 10):
        job[0].kernel("k", time, time + 1, launch=(time, time))
    job[0].thread(1).barrier(200, 200)
    assert useful(report(build, finished(job, 200))) == [expected + 100]


def test_the_main_thread_may_be_the_listener(build):
    job = steps(started(2), thread=1)
    for rank in job:
        rank.recv(0, 400, source=rank.rank, tag=9)
        rank.thread(1).send(400, 400, to=rank.rank, tag=9)
    assert_only_the_steps_count(report(build, finished(job, 400)))
