"""A real run that drops events while its disk is stalled: all after the gap is matched."""
import numpy as np

from support.commands import run

SIZES, BATCH = 251, 8
PLAIN, WILD, PERSISTENT, BOTH = range(4)


def check_stalled_run(mpi, options, *arguments):
    preload = ":".join([*mpi.preload, f"{mpi.build.path}/tests/mpi/slow_disk.so"])
    run(*mpi.launcher(2), "env", f"LD_PRELOAD={preload}", "SLOW_DISK=held", mpi.build.mpiprof,
        "-o", "logs", *options, mpi.program("stalled"), *arguments, status=None if arguments else 0)
    timeline = mpi.build.merge("logs")
    assert (timeline.ranks["dropped"] > 20_000).all()
    calls, messages = timeline.mpi, timeline.messages
    whole = messages.take((messages["send"] >= 0) & (messages["recv"] >= 0))
    sized = whole.take(np.isin(whole["tag"], [PLAIN, WILD]))
    assert (calls["bytes"][sized["send"]] == calls["bytes"][sized["recv_post"]]).all()

    # Each step ends in an allreduce, which so gives the step of every call.
    reduces = np.flatnonzero(calls.text("name") == "MPI_Allreduce")
    steps = calls["collective"][reduces]
    assert ((steps >= 0) & (np.diff(steps, prepend=-1) != 0)).all()
    assert len(set(zip(steps, calls["bytes"][reduces]))) == len(set(steps))
    last = whole.take(np.isin(whole["send"], np.concatenate([
        np.arange(*reduces[calls["rank"][reduces] == rank][[-SIZES, -1]]) for rank in range(2)])))
    assert (steps[np.searchsorted(reduces, last["send"])] ==
            steps[np.searchsorted(reduces, last["recv"])]).all()
    assert list(np.bincount(last["tag"])) == [2 * (SIZES - 1) * n for n in (BATCH, 1, 1, 1)]
    assert len(timeline.backwards()) == 0


def test_a_job_that_is_killed_later(mpi):
    """So nothing can be counted back from its end."""
    check_stalled_run(mpi, [], "killed")


def test_a_later_window(any_mpi):
    check_stalled_run(any_mpi, ["--capture-range", "MPI_Pcontrol"])
