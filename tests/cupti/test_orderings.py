"""What a call waited for is known from its callbacks. tests/gpu/test_waits.py has the real ones."""
import signal

import pytest

from cupti.test_polls import log_bytes

INVALID_HANDLE, NOT_READY = 400, 600
STREAMS = "cuda stream:20 stream:21"


def launch(name, stream):
    return f"launch:{name}:1:1:1:{stream}"


def waited_for(timeline):
    names = timeline.kernels.text("name")
    return [names[row] if row >= 0 else None
            for row in timeline.cuda.where(blocking=1)["waited_kernel"]]


def calls(*words):
    return " ".join(f"call:cu{word}" for word in words)


LATER = launch("later", 20)
ELSEWHERE = f"cuda:1 {launch('elsewhere', 0)}"
FORK_AND_JOIN = calls("EventRecord:5:21", "StreamWaitEvent:20:5")
WAITS = {
    "stream": (calls("StreamSynchronize:20"), "a"),
    "default stream": (calls("StreamSynchronize:0"), "default"),
    "thread's own stream": (
        f"{launch('own', 2)} {LATER} " + calls("StreamSynchronize_ptsz:0"), "own"),
    "context": (f"{ELSEWHERE} cuda:0 " + calls("CtxSynchronize"), "b"),
    "event": (f"{calls('EventRecord:5:20')} {LATER} {calls('EventSynchronize:5')}", "a"),
    "event with flags": (
        calls("EventRecordWithFlags:5:20", "EventRecord:6:21", "EventSynchronize:5"), "a"),
    "stream behind an event": (f"{FORK_AND_JOIN} {calls('StreamSynchronize:20')}", "b"),
    "event in a capture": (
        f"{calls('StreamBeginCapture_v2:21')} {FORK_AND_JOIN} "
        + calls("StreamEndCapture:21", "StreamSynchronize:20"), "a"),
    "event after a capture": (
        f"{calls('StreamBeginCapture_v2:21', 'StreamEndCapture:21')} {FORK_AND_JOIN} "
        + calls("StreamSynchronize:20"), "b"),
    "event of a context": (
        f"{calls('CtxRecordEvent:0:5')} {LATER} {calls('EventSynchronize:5')}", "b"),
    "failed call": (
        calls("EventRecord:5:20", f"EventRecord:5:21:{INVALID_HANDLE}", "EventSynchronize:5"), "a"),
    "event in an unknown stream": (
        calls("EventRecord:5:20", "EventRecord:5:99", "EventSynchronize:5"), None),
    "two unknown streams": (
        calls("EventRecord:5:20", "StreamWaitEvent:98:5", "StreamSynchronize:99"), None),
    "stream of another context": (f"{ELSEWHERE} {calls('StreamSynchronize:20')}", "a"),
    "stream destroyed meanwhile": ("destroy-stream:20 " + calls("StreamSynchronize:20"), "a"),
}


@pytest.mark.parametrize("steps, kernel", WAITS.values(), ids=WAITS)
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


def test_a_spin_for_an_event_names_its_kernel(double):
    poll = "cudaEventQuery_v3020"
    timeline = double.play(f"{STREAMS} {launch('a', 20)} call:cuEventRecord:0:20 {LATER} "
                           f"poll:{poll}:1000 ready:{poll}")
    assert waited_for(timeline) == ["a"]


@pytest.mark.parametrize("ending, status", [("", 0), ("sleep:1500 kill", -signal.SIGKILL)])
@pytest.mark.parametrize("options", ["", "--delay 0.001"], ids=["whole", "sifted"])
@pytest.mark.parametrize("step", [calls("StreamQuery:20", f"StreamQuery:21:0:{NOT_READY}"),
                                  calls("EventRecord:5:20")], ids=["queries", "events"])
def test_cuda_calls_do_not_end_a_run_of_mpi_polls(double, step, options, ending, status):
    polls = f"probe {step} " * 5
    timeline = double.play(f"mpi {STREAMS} sleep:5 {polls} sleep:300 {polls} {ending}", options,
                           status=status)
    assert list(timeline.mpi.where(name="MPI_Iprobe")["calls"]) == [10]


def test_a_log_that_fills_its_chunks_amid_polls_keeps_them_all(double):
    timeline = double.play(f"mpi {STREAMS} " + "probe call:cuEventRecord:5:20:0:1000 " * 50)
    assert timeline.mpi.counts()["MPI_Iprobe"] == 50 and 1 < len(timeline.mpi) < 20
    assert timeline.cuda.counts() == {"cuEventRecord": 50_000}
