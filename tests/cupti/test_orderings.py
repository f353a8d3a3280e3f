"""What a call waited for is known from its callbacks. tests/gpu/test_waits.py has the real ones."""
import pytest

from cupti.test_polls import log_bytes

INVALID_HANDLE = 400
STREAMS = "cuda stream:20 stream:21"


def launch(name, stream):
    return f"launch:{name}:1:1:1:{stream}"


def waited_for(timeline):
    calls, names = timeline.cuda, timeline.kernels.text("name")
    return [names[row] if row >= 0 else None
            for row in calls["waited_kernel"][calls["blocking"] == 1]]


@pytest.mark.parametrize("steps, kernel", [
    ("call:cuStreamSynchronize:20", "a"),
    ("call:cuStreamSynchronize_ptsz:21", "b"),
    ("call:cuStreamSynchronize:0", "default"),
    ("call:cuCtxSynchronize", "b"),
    (f"call:cuEventRecord:5:20 {launch('later', 20)} call:cuEventSynchronize:5", "a"),
    ("call:cuEventRecordWithFlags:5:20 call:cuEventRecord:6:21 call:cuEventSynchronize:5", "a"),
    ("call:cuEventRecord:5:21 call:cuStreamWaitEvent:20:5 call:cuStreamSynchronize:20", "b"),
    (f"call:cuCtxRecordEvent:0:5 {launch('later', 20)} call:cuEventSynchronize:5", "b"),
    (f"call:cuEventRecord:5:20 call:cuEventRecord:5:21:{INVALID_HANDLE} call:cuEventSynchronize:5",
     "a"),
    ("call:cuEventRecord:5:20 call:cuEventRecord:5:99 call:cuEventSynchronize:5", None),
    (f"cuda:1 {launch('elsewhere', 0)} call:cuStreamSynchronize:20", "a"),
    ("destroy-stream:20 call:cuStreamSynchronize:20", "a"),
], ids=["stream", "per-thread form", "default stream", "context", "event", "event with flags",
        "stream behind an event", "event of a context", "failed call", "unknown stream",
        "stream of another context", "stream destroyed meanwhile"])
def test_a_wait_names_its_kernel(double, steps, kernel):
    timeline = double.play(
        f"{STREAMS} {launch('default', 0)} {launch('a', 20)} {launch('b', 21)} {steps}")
    assert waited_for(timeline) == [kernel]


def test_a_window_keeps_what_its_own_waits_were_for_and_no_more(double):
    outside = "call:cuEventRecord:5:21:0:10000"
    timeline = double.play(
        f"{STREAMS} {outside} call:cuProfilerStart {launch('a', 20)} {launch('b', 21)} "
        f"call:cuStreamSynchronize:20 call:cuProfilerStop {outside}",
        "--capture-range cudaProfilerApi")
    assert waited_for(timeline) == ["a"]
    assert log_bytes() < 20_000


def test_queries_that_succeed_at_once_do_not_end_a_run_of_mpi_polls(double):
    timeline = double.play(f"mpi {STREAMS} " + "probe call:cuStreamQuery:20 " * 5)
    assert list(timeline.mpi.where(name="MPI_Iprobe")["calls"]) == [5]
