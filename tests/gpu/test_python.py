"""CuPy and PyTorch, which bring a CUDA runtime, a CUPTI and an NCCL of their own."""
import importlib.util
import sys
from collections import Counter

import pytest

from analysis.reports import report
from support.build import SOURCE
from support.commands import our_lines, run
from support.measured import measurements

STEPS = 12

PYTHON = {"cupy": """
import cupy
y = cupy.zeros(1 << 22)
for _ in range(12):
    cupy.cuda.nvtx.RangePush("step")
    y += 1
    cupy.cuda.nvtx.RangePop()
print(float(y[0]))
""", "torch": """
import torch
y = torch.zeros(1 << 22, device="cuda")
for _ in range(12):
    with torch.cuda.nvtx.range("step"):
        y += 1
print(float(y[0]))
"""}


def need_module(name):
    if not importlib.util.find_spec(name):
        pytest.skip(f"{name} is not installed")


@pytest.mark.parametrize("module", PYTHON)
def test_python(gpu, module):
    need_module(module)
    timeline = gpu.timeline(sys.executable, "-c", PYTHON[module], options="--nvtx-include step")
    [measured] = measurements(timeline)
    print(module, measured.name[:70], measured.mode, measured.reason)
    assert timeline.run.stdout == "12.0\n" and measured.complete and "add" in measured.name.lower()
    assert timeline.kernels.counts()[measured.name] == 12 == len(timeline.ranges.where(name="step"))


TORCH_PROFILER = """
import torch
from torch.autograd import DeviceType
x = torch.randn(2048, 2048, device="cuda")
for _ in range(7):
    x @ x
torch.cuda.synchronize()
with torch.profiler.profile() as profile:
    for _ in range(10):
        x @ x
    torch.cuda.synchronize()
x @ x
calls = [event for event in profile.events() if event.name == "aten::mm"]
kernels = [event for event in profile.events()
           if event.device_type == DeviceType.CUDA and "gemm" in event.name]
print(len(kernels), sum(len(call.kernels) > 0 for call in calls),
      all(0 < kernel.time_range.start - call.time_range.start < 1e5
          for call, kernel in zip(calls, kernels)))
"""


@pytest.mark.parametrize("first", ["", "import cupy; cupy.cuda.runtime.getDeviceCount()"],
                         ids=["torch first", "CUDA first"])
def test_torch_profiler_sees_what_it_would_without_us(gpu, first):
    need_module("torch")
    need_module("cupy")
    timeline = gpu.timeline(sys.executable, "-c", first + TORCH_PROFILER)
    assert timeline.run.stdout == "10 10 True\n"
    assert sum("gemm" in name for name in timeline.kernels.text("name")) == 7
    assert "stopped recording GPU work" in report(gpu.build, "logs.h5").texts("caveats")["gpu_gap"]


@pytest.mark.parametrize("threads", [0, 3])
def test_torch_profiler_with_launches_through_the_runtime(gpu, threads):
    """PyTorch asserts that no two calls share a correlation id. Other threads launch meanwhile."""
    need_module("torch")
    script = f"""
import threading, torch
y, is_over = torch.zeros(1000, device="cuda"), threading.Event()
def work():
    while not is_over.is_set():
        y.mul_(1)
for _ in range({threads}):
    threading.Thread(target=work).start()
try:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(10):
            y.cos()
        torch.cuda.synchronize()
finally:
    is_over.set()
print(sum(event.count for event in profile.key_averages() if "cos_kernel" in event.key))
"""
    if run(sys.executable, "-c", script, status=None).stdout != "10\n" and threads:
        pytest.skip("this PyTorch fails so without mpiprof")
    assert gpu.timeline(sys.executable, "-c", script).run.stdout == "10\n"


def test_jax_profiler_sees_what_it_would_without_us(gpu):
    need_module("jax")
    timeline = gpu.timeline(sys.executable, "-c", """
import glob, jax
x = jax.numpy.ones((1024, 1024))
(x @ x).block_until_ready()
with jax.profiler.trace("trace"):
    for _ in range(10):
        (x @ x).block_until_ready()
data = jax.profiler.ProfileData.from_file(*glob.glob("trace/**/*.xplane.pb", recursive=True))
print(sum(len(list(line.events)) for line in data.find_plane_with_name("/device:GPU:0").lines))
""", env={"XLA_PYTHON_CLIENT_PREALLOCATE": "false"})
    assert timeline.run.stdout == "10\n" and len(timeline.kernels) > 0


def kernels_within(timeline, rank, name):
    """How many kernels each range of that name launched."""
    kernels, ranges = timeline.kernels.where(rank=rank), timeline.ranges.where(rank=rank, name=name)
    launches_ns = timeline.cuda["start_ns"][kernels["launch"]]
    return [int(((start <= launches_ns) & (launches_ns <= end)).sum())
            for start, end in zip(ranges["start_ns"], ranges.end_ns())]


@pytest.mark.parametrize("modules", ["torch, mpi4py.MPI", "mpi4py.MPI, torch"])
def test_torch_with_mpi4py(gpu, modules):
    need_module("torch")
    need_module("mpi4py")
    script = f"import {modules}" + PYTHON["torch"] + """
sums = y[:4].cpu().numpy()
mpi4py.MPI.COMM_WORLD.Allreduce(mpi4py.MPI.IN_PLACE, sums)
print(sums[0])
"""
    timeline = gpu.timeline(sys.executable, "-u", "-c", script, ranks=2)
    assert (timeline.run.stdout.count("12.0"), timeline.run.stdout.count("24.0")) == (2, 2)
    assert not timeline.ranks["dropped"].any()
    for rank in range(2):
        assert kernels_within(timeline, rank, "step") == [1] * STEPS
        assert list(timeline.mpi.where(rank=rank, name="MPI_Allreduce")["bytes"]) == [16]


def test_torchrun_with_nccl(gpu):
    need_module("torch")
    result = run(*gpu.mpi.launcher(1), gpu.build.mpiprof, "-o", "logs", sys.executable, "-m",
                 "torch.distributed.run", "--master-addr", "127.0.0.1", "--nproc-per-node", 2,
                 SOURCE / "tests/gpu/train.py", STEPS)
    assert result.stdout.count("right") == 2 and len(our_lines(result)) == 1
    timeline = gpu.build.merge("logs")
    assert list(timeline.ranks["rank"]) == [0, 1] and timeline.ranks["complete"].all()
    for rank in range(2):
        assert kernels_within(timeline, rank, "step") == [2] * STEPS
    calls = timeline.nccl.where(name="ncclAllReduce")
    assert list(Counter(calls["operation"]).values()) == [2] * (STEPS + 1)
    first, second = (timeline.kernels.where(rank=rank, label="ncclAllReduce") for rank in range(2))
    assert (first["start_ns"] < second.end_ns()).all()
    assert (second["start_ns"] < first.end_ns()).all()
    figures = report(gpu.build, "logs.h5")["run"]
    assert (figures["nccl_kernels"], figures["nccl_unmatched"]) == (2 * (STEPS + 1), 0)
