"""A call that is held up until its partner makes any MPI call waits for that rank."""
import pytest

from analysis.reports import finished, report, started
from synthetic.logs import MS
from waits.runs import holds, near, share, waited


def is_held_up(result, told):
    assert told[0] > 100 and waited(result, 0, "wait_for_progress") == near(told[0])
    assert share(result, "blame", 1) > 0.95


def test_a_large_send_waits_until_its_receiver_is_back(mpi):
    holds(mpi, 2, "messages large", is_held_up)


def test_any_call_of_the_receiver_ends_the_wait(build):
    holds(build.mpi("openmpi"), 2, "messages unrelated", is_held_up)


def test_a_send_that_needs_no_help_does_not_wait(mpi):
    def check(result, told):
        assert waited(result, 0, "wait_for_progress") < 1
    holds(mpi, 2, "messages tiny", check)


def sending(bytes, entry=49, busy=None):
    job = started(2)
    request = job[1].irecv(0, 0, source=0, bytes=bytes)
    job[0].send(0, 50, to=1, bytes=bytes)
    if busy:
        job[1].barrier(*busy, comm=job.comm([1]))
    job[1].wait(entry, 50, request)
    return finished(job, 50)


def test_the_example_in_progress_c(build):
    result = report(build, sending(512))
    assert result.waits() == {(0, "wait_for_progress"): 49}
    assert result.ms("blame", "rank") == {1: 49}
    assert result["run"]["ideal_ns"] == 49 * MS


@pytest.mark.parametrize("case", [dict(bytes=10**8), dict(bytes=512, entry=10),
                                  dict(bytes=512, busy=(1, 48))])
def test_a_long_transfer_that_overlaps_an_entry_is_no_wait(build, case):
    assert report(build, sending(**case)).waits() == {}


@pytest.mark.parametrize("bytes, sent, waits", [
    (10**8, 0, {}), (8, 49.01, {(0, "late_sender"): 49.01}),
    (8, 5, {(0, "wait_for_progress"): 49})])
def test_what_else_the_call_awaited_comes_first(build, bytes, sent, waits):
    job = started(3)
    requests = [job[0].isend(0, 0, to=1), job[0].irecv(0, 0, source=2, bytes=bytes)]
    job[0].wait(0, 50, *requests)
    job[1].wait(49, 50, job[1].irecv(0, 0, source=0))
    job[2].send(sent, sent, to=0, bytes=bytes)
    assert report(build, finished(job, 50)).waits() == waits


def test_a_receive_waits_for_a_sender_that_left_its_send_open(build):
    job = started(2)
    job[0].wait(40, 41, job[0].isend(1, 1, to=1))
    job[1].recv(0, 41, source=0)
    assert report(build, finished(job, 41)).waits() == {(1, "wait_for_progress"): 40}
