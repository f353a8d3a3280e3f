"""The rank that never came is blamed. Synthetic times are in ms."""
import pytest

from analysis.reports import report, started
from synthetic.logs import ANY
from waits.runs import holds, near, run_ms, share, waited


@pytest.mark.parametrize("call, kind", [("Barrier", "wait_at_barrier"), ("Recv", "late_sender")])
def test_a_rank_that_dies_before_it_comes(mpi, call, kind):
    def check(result, told):
        assert [waited(result, rank, kind) for rank in (0, 1, 3)] == [near(run_ms(result))] * 3
        assert min(share(result, "blame", 2), share(result, "by_rank", 2)) > 0.95
    holds(mpi, 4, f"absent {call}", check, status=None)


def outcome(build, job, ranks=None):
    for rank in job:
        rank.killed(100)
    result = report(build, job.write("logs", ranks))
    return result.waits(), result.ms("blame", "rank")


@pytest.mark.parametrize("name, root, kind", [
    ("Allreduce", -1, "wait_at_nxn"), ("Bcast", 2, "late_broadcast"),
    ("Reduce", 0, "early_reduce")])
def test_collectives(build, name, root, kind):
    job = started(3)
    job[0].wait(20, None, job[0].icollective(name, 5, 5, root))
    job[1].icollective(name, 5, 5, root)
    assert outcome(build, job) == ({(0, kind): 80}, {2: 80})


def test_a_send_and_a_loop_of_polls(build):
    job = started(3)
    job[0].send(10, None, to=2, name="MPI_Ssend")
    job[1].irecv(0, 0, source=2)
    job[1].polls(20, 100, calls=1000, inside=1, idle=79)
    assert outcome(build, job) == ({(0, "late_receiver"): 90, (1, "late_sender"): 80}, {2: 170})


def test_of_several_requests_the_one_whose_partner_never_came(build):
    job = started(4)
    job[0].wait(10, None, job[0].isend(0, 0, to=1), job[0].irecv(0, 0, source=2),
                job[0].irecv(0, 0, source=3))
    job[2].send(5, 6, to=0)
    assert outcome(build, job) == ({(0, "late_sender"): 90}, {3: 90})


def test_any_source_is_the_only_rank_that_is_not_waiting(build):
    job = started(3)
    job[0].recv(10, None, source=ANY)
    job[1].recv(10, None, source=0)
    assert outcome(build, job)[1] == {2: 180}


def test_a_sender_that_never_came_back_to_its_send(build):
    job = started(2)
    job[0].recv(10, None, source=1)
    job[1].isend(5, 6, to=0)
    assert outcome(build, job) == ({(0, "wait_for_progress"): 90}, {1: 90})


def test_blame_does_not_go_round_a_deadlock(build):
    job = started(3)
    job[0].recv(10, None, source=1)
    job[1].recv(10, None, source=0)
    job[2].recv(10, None, source=0)
    assert outcome(build, job) == (
        {(0, "deadlock"): 90, (1, "deadlock"): 90, (2, "late_sender"): 90}, {0: 180, 1: 90})


def test_a_rank_without_a_log_is_not_accused(build):
    job = started(2)
    job[0].barrier(10, None)
    assert outcome(build, job, ranks=[0]) == ({}, {})
