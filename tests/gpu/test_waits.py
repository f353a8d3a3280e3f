"""Each way to wait for the GPU is tied to the kernel that it waited for."""
from itertools import groupby

import pytest

DECOY_BLOCKS = 99
STREAM, EVENT = "cudaStreamSynchronize", "cudaEventSynchronize"
WAITS = [*[STREAM] * 6, EVENT, STREAM, EVENT, "cudaEventQuery", "cudaStreamQuery", STREAM,
         "cuStreamSynchronize", "cudaDeviceSynchronize", STREAM]


@pytest.mark.parametrize("program", ["waits", "waits-per-thread"])
def test_each_wait_names_its_kernel(gpu, program):
    timeline = gpu.timeline(gpu.program(program))
    calls = timeline.cuda.take(timeline.cuda["waited_kernel"] >= 0)
    found = zip(calls.text("name"), timeline.kernels["grid_x"][calls["waited_kernel"]])
    # A spin that loses its processor may be several rows, whose first ones know no target.
    found = [(name, blocks) for name, blocks in found
             if "Synchronize" in name or ("Query" in name and blocks != DECOY_BLOCKS)]
    assert [wait for wait, _ in groupby(found)] == list(zip(WAITS, range(1, 16)))
