"""The collector's tracing, and every way in which it can fail to start, on the double."""
import signal
from pathlib import Path

import pytest

from support.commands import our_lines, run
from support.measured import warnings

AXPY = "_ZN2ns4axpyIfEEvPT_"
WORK = "mpi cuda launch:stencil:3 barrier"


def test_kernels_are_named_and_joined_to_their_launches(double):
    timeline = double.play(f"cuda push:step launch:{AXPY}:2:64 pop launch:f call:cuCtxGetCurrent "
                           "call:cuMemcpyHtoD_v2_ptds cuda:1 launch:f")
    assert timeline.kernels.counts() == {"void ns::axpy<float>(float*)": 2, "f": 2}
    assert timeline.cuda.counts() == {"cuLaunchKernel": 4, "cuMemcpyHtoD": 1}
    assert list(timeline.kernels["launch"]) == [0, 1, 2, 4]
    assert list(timeline.kernels["range"]) == [0, 0, -1, -1]
    assert list(timeline.kernels["grid_x"]) == [64, 64, 108, 108]
    assert list(timeline.devices.text("uuid")[timeline.kernels["device"][-2:]]) == [
        "GPU-a0a0a0a0-a0a0-a0a0-a0a0-a0a0a0a0a0a0", "GPU-a1a1a1a1-a1a1-a1a1-a1a1-a1a1a1a1a1a1"]
    assert set(timeline.devices["memory_bytes_per_second"]) == {1555_200_000_000}
    assert not warnings(timeline)


def test_counting_the_gpus_is_no_gpu_work(double):
    [line] = our_lines(double.play("count-gpus mpi").run)
    assert "recorded MPI calls;" in line


@pytest.mark.parametrize("name, logs", [("mpirun.openmpi", 0), ("orted", 0), ("mpirunner", 1)])
def test_a_launcher_that_counts_the_gpus_leaves_no_log(build, double, name, logs):
    """Open MPI's do, through hwloc."""
    Path(name).symlink_to(double.folder / "actor")
    run(build.mpiprof, "-o", "logs", "sh", "-c", f"./{name} count-gpus", env=double.environment())
    assert len(list(Path("logs").glob("*.mplog"))) == logs


def test_many_buffers(double):
    timeline = double.play("cuda launch:f:9000")
    assert len(timeline.kernels) == len(timeline.cuda) == 9000


def test_kernels_alone(double):
    timeline = double.play(WORK, "-t kernels")
    assert (len(timeline.kernels), len(timeline.cuda), len(timeline.mpi)) == (3, 0, 0)


def test_losses_are_counted(double):
    timeline = double.play("cuda untimed reversed drop:5 launch:f")
    assert timeline.kernels.counts() == {"f": 1} and timeline.ranks["dropped"][0] == 7
    assert "without valid times" in timeline.all_notes() and "no room" in timeline.all_notes()


def test_memory_is_bounded_when_cupti_keeps_its_buffers(double):
    timeline = double.play("cuda launch:f hoard launch:f:10")
    assert "hoarded 512" in timeline.run.stdout
    assert len(timeline.kernels) == 1 and timeline.ranks["dropped"][0] == 10 + 10


def test_cupti_makes_no_records_of_trivial_calls(double):
    """With no buffer to be had, each record is counted as dropped."""
    timeline = double.play("cuda hoard call:cuCtxGetCurrent:0:0:0:100 call:cuMemAlloc_v2")
    assert timeline.ranks["dropped"][0] == 1


def test_a_cupti_that_records_all_calls_or_none(double):
    timeline = double.play("cuda call:cuCtxGetCurrent launch:f sync",
                           fail="cuptiActivityEnableRuntimeApi:27")
    assert timeline.cuda.counts() == {"cuLaunchKernel": 1, "cudaStreamSynchronize": 1}


def test_unfinished_work_at_the_exit_is_counted(double):
    timeline = double.play("cuda launch:f:2 begin:slow begin:slow")
    assert len(timeline.kernels) == 2 and timeline.ranks["dropped"][0] == 2


@pytest.mark.parametrize("options", ["", "-k f -s 5"])
def test_correlation_ids_wrap(double, options):
    timeline = double.play("cuda " + "launch:f sync " * 4 + "launch:f:4", options, correlation=-5)
    assert list(timeline.kernels["launch"]) == [0, 2, 4, 6, 8, 9, 10, 11]
    assert list(timeline.kernels["after_kernel"]) == list(range(-1, 7))
    assert list(timeline.cuda["waited_kernel"][1:8:2]) == [0, 1, 2, 3]


def test_a_killed_rank_keeps_its_earlier_kernels_and_its_gpu_readings(double):
    timeline = double.play("cuda launch:f:5 sleep:3500 kill", status=-signal.SIGKILL)
    assert len(timeline.kernels) == 5
    samples = timeline.gpu_samples
    assert set(zip(samples.text("name"), samples["value"])) == {
        ("sm_clock_mhz", 1410), ("power_watts", 250.5), ("throttle_reasons", 4)}
    assert len(samples) <= 3 * 4
    assert list(timeline.conditions.where(name="gpus_on_node").text("value")) == ["4"]


def test_a_forked_child_leaves_the_log_alone(double):
    timeline = double.play("cuda launch:f:2 fork launch:f:2", "-k f")
    assert len(timeline.kernels) == 4 and len(timeline.measurements) == 1


def test_device_buffers_are_told_from_others(double):
    timeline = double.play("mpi send-device cuda send-device")
    assert list(timeline.mpi.where(name="MPI_Send")["device_buffer"] == 1) == [False, True]


def assert_only_mpi_is_kept(timeline, *causes):
    [warning] = warnings(timeline)
    assert all(cause in warning and cause in timeline.all_notes() for cause in causes)
    assert timeline.mpi.counts()["MPI_Barrier"] == 2 and len(timeline.kernels) == 0


@pytest.mark.parametrize("settings, cause", [
    ({"fail": "cuptiSubscribe:39"}, "another CUPTI client"),
    ({"fail": "cuptiSubscribe:15"}, "CUPTI_ERROR_NOT_INITIALIZED"),
    ({"fail": "cuptiActivityEnable:35"}, "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES"),
    ({"driver": 11080}, "the driver supports only CUDA 11.8"),
    ({"env": {"NV_COMPUTE_PROFILER_PERFWORKS_DIR": "."}}, "another profiler (ncu)"),
    ({"options": "env NV_COMPUTE_PROFILER_PERFWORKS_DIR=."}, "another profiler (ncu)"),
])
def test_cupti_does_not_start(double, settings, cause):
    assert_only_mpi_is_kept(double.play(WORK, ranks=2, **settings), cause)


def test_a_client_that_takes_over_later_is_named(double):
    [warning] = warnings(double.play("cuda launch:f steal launch:f"))
    assert "another CUPTI client" in warning


def test_buffers_that_such_a_client_frees_are_not_touched(double):
    timeline = double.play("cuda launch:f:100 steal sleep:2200")
    assert timeline.ranks["complete"][0] and "another CUPTI client" in timeline.all_notes()


def test_a_fatal_error_of_cuptis_is_named(double):
    timeline = double.play("cuda launch:f give-up")
    [warning] = warnings(timeline)
    assert "CUPTI_ERROR_OUT_OF_MEMORY: no room" in warning and "given up" in timeline.all_notes()


def test_buffers_lost_in_a_fatal_error_are_blamed_on_no_other_client(double):
    [warning] = warnings(double.play("cuda launch:f steal give-up"))
    assert "given up" in warning


def test_libcupti_is_missing(double, tmp_path):
    mpiprof, collector = double.copy_install(tmp_path)
    collector.write_bytes(collector.read_bytes().replace(b"libcupti.so", b"libgone_.so"))
    assert_only_mpi_is_kept(double.play(WORK, ranks=2, mpiprof=mpiprof),
                            "libgone_.so", "LD_LIBRARY_PATH")


def test_the_collector_is_chosen_by_the_driver(double, tmp_path):
    mpiprof, collector = double.copy_install(tmp_path)
    collector.rename(collector.with_name("libmpiprof-cuda15.so"))
    for unusable in 14, 17:
        collector.with_name(f"libmpiprof-cuda{unusable}.so").touch()
    assert len(double.play(WORK, mpiprof=mpiprof, driver=16020).kernels) == 3
