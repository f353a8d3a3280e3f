"""Waits in one-sided communication. Synthetic times are in ms."""
import pytest

from analysis.reports import finished, report, started
from synthetic.logs import MS
from waits.runs import holds, near, share, waited

KINDS = "late_post", "early_wait", "wait_for_lock", "wait_for_progress"
# The first grants a lock in MPI_Win_lock, and the second only in a later call.
EAGER, LAZY = {}, {"OMPI_MCA_osc": "pt2pt"}


def rank_2_is_the_cause(ranks, kind):
    def check(result, told):
        for rank in ranks:
            assert told[rank] > 100 and waited(result, rank, *KINDS) == near(told[rank])
        assert sum(waited(result, rank, kind) for rank in ranks) > 100
        assert share(result, "blame", 2) > 0.9
        assert result.ms("by_rank", "rank")[2] > 0.95 * 2 * 250  # its two sleeps
    return check


@pytest.mark.parametrize("case, kind", [
    ("wait", "early_wait"), ("test", "early_wait"), ("late_post", "late_post")])
def test_post_start_complete_and_wait(mpi, case, kind):
    holds(mpi, 4, f"one_sided {case} 250", rank_2_is_the_cause([0, 1, 3], kind))


@pytest.mark.parametrize("case, env", [("exclusive", EAGER), ("exclusive", LAZY),
                                       ("behind_shared", EAGER), ("lock_all", LAZY)])
def test_a_lock_that_another_rank_holds(mpi, case, env):
    holds(mpi, 4, f"one_sided {case} 250", rank_2_is_the_cause([1, 3], "wait_for_lock"), env=env)


@pytest.mark.parametrize("case", ["flush", "flush_all", "request"])
def test_an_operation_that_needs_its_targets_progress(mpi, case):
    holds(mpi, 3, f"one_sided {case} 250", rank_2_is_the_cause([0, 1], "wait_for_progress"),
          env=LAZY)


def test_shared_locks_do_not_wait_for_each_other(mpi):
    def check(result, told):
        assert not any(waited(result, rank, "wait_for_lock") for rank in range(4))
    holds(mpi, 4, "one_sided shared 50", check)


class Window:
    def __init__(self, job):
        self.comm = job.comm(range(job.size))

    def call(self, rank, name, start, end, target=-1, opens=None, group=(), **more):
        kinds = ["", "exposure", "access", "shared", "exclusive"]
        epochs = [("EPOCH", dict(kind=kinds.index(opens), first=peer or 0, count=peer is not None))
                  for peer in group or [None] if opens]
        rank.call(f"MPI_{name}", start, end, "one_sided", on=(self.comm, target, -1),
                  before=epochs, **more)

    def put(self, rank, start, end, target, bytes=8):
        self.call(rank, "Put", start, end, target, leave=("EXIT_BYTES", dict(bytes=bytes)))


def test_epochs_pair_in_order_and_the_replay_keeps_them(build):
    """Rank 0 starts early and must wait to complete; in the second round it comes late."""
    job = started(2)
    window = Window(job)
    for start, complete, post, wait in ((0, (1, 11), 10, (10, 11)), (31, (31, 32), 11, (11, 32))):
        window.call(job[0], "Win_start", start, start, opens="access", group=[1])
        window.call(job[0], "Win_complete", *complete)
        window.call(job[1], "Win_post", post, post, opens="exposure", group=[0])
        window.call(job[1], "Win_wait", *wait)
    result = report(build, finished(job, 32))
    assert result.waits() == {(0, "late_post"): 9, (1, "early_wait"): 20}
    assert result.ms("blame", "rank") == {1: 9, 0: 20}
    assert result["run"]["ideal_ns"] == 30 * MS


@pytest.mark.parametrize("held, asked, target, other_window, wait", [
    ("exclusive", "exclusive", 0, False, 8), ("shared", "exclusive", 0, False, 8),
    ("exclusive", "shared", 0, False, 8), ("shared", "shared", 0, False, 0),
    ("exclusive", "exclusive", 1, False, 0), ("exclusive", "exclusive", 0, True, 0)])
def test_only_conflicting_locks_wait(build, held, asked, target, other_window, wait):
    job = started(2)
    window = Window(job)
    window.call(job[0], "Win_lock", 0, 0, 0, opens=held)
    window.call(job[0], "Win_unlock", 10, 10, 0)
    window = Window(job) if other_window else window
    window.call(job[1], "Win_lock", 1, 1, target, opens=asked)
    window.put(job[1], 1, 1, target, bytes=1 << 30)
    window.call(job[1], "Win_unlock", 2, 11, target)
    assert report(build, finished(job, 11)).waits() == ({(1, "wait_for_lock"): 8} if wait else {})


def test_the_holder_does_not_wait_for_a_rank_that_queues_behind_it(build):
    job = started(3)
    window = Window(job)
    for rank, unlock in (job[0], (1, 10)), (job[1], (9, 11)):
        window.call(rank, "Win_lock", 0, 0, 2, opens="exclusive")
        window.call(rank, "Win_unlock", *unlock, 2)
    assert (0, "wait_for_lock") not in report(build, finished(job, 11)).waits()


@pytest.mark.parametrize("kind", ["early_wait", "late_post", "wait_for_lock"])
def test_a_rank_that_never_does_its_part_is_blamed(build, kind):
    job = started(2)
    window = Window(job)
    if kind == "early_wait":
        window.call(job[0], "Win_post", 10, 10, opens="exposure", group=[1])
        window.call(job[0], "Win_wait", 10, None)
    elif kind == "late_post":
        window.call(job[0], "Win_start", 10, 10, opens="access", group=[1])
        window.call(job[0], "Win_complete", 10, None)
    else:
        window.call(job[1], "Win_lock", 1, 2, 0, opens="exclusive")
        window.call(job[0], "Win_lock", 10, None, 0, opens="shared")
    for rank in job:
        rank.killed(100)
    result = report(build, job)
    assert (result.waits(), result.ms("blame", "rank")) == ({(0, kind): 90}, {1: 90})
