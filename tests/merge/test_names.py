"""/names says what the names of calls, kernels and readings mean, and the reports go by it."""
import json

import h5py

from merge.checks import merge
from merge.sample import sample_job
from support.commands import run
from synthetic.logs import Job

ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevComm*)"


def report(build, path):
    return json.loads(run(build.mpiprof, "report", path, "--format", "json").stdout)


def test_each_name_that_tells_something_has_one_row(build):
    job = Job(2)
    for rank in job:
        rank.init(0, 1)
        rank.send(1, 2, 1 - rank.rank, name="MPI_Ssend")
        rank.collective("Allreduce", 2, 3)
        for name in ("cudaDeviceSynchronize", "cuStreamSynchronize", "cudaMemcpy", "cudaFreeAsync",
                     "cudaGraphAddMemcpyNode", "cudaLaunchKernel"):
            rank.cuda(name, 3, 4)
        rank.kernel(ALL_REDUCE, 4, 5)
        rank.kernel("custom_Memcpy_Synchronize", 5, 6)
        rank.kernel("nccl_helper<Kernel>", 6, 7)
        rank.finalize(9, 10)
    job[1].allocation(2, 8, 4096)
    names = merge(build, job.write("logs")).names
    columns = [names.text(column) for column in ("kind", "action", "blocks_on", "reading")]
    facts = dict(zip(names.text("name"), zip(*columns, names["rank"])))
    assert len(facts) == len(names)
    wanted = {
        "MPI_Ssend": ("mpi_call", "synchronous_send", "", "", -1),
        "MPI_Allreduce": ("mpi_call", "allreduce", "", "", -1),
        "cudaDeviceSynchronize": ("cuda_call", "synchronize", "device", "", -1),
        "cuStreamSynchronize": ("cuda_call", "synchronize", "own", "", -1),
        "cudaMemcpy": ("cuda_call", "", "own", "", -1),
        "cudaFreeAsync": ("cuda_call", "", "", "", -1),
        "cudaGraphAddMemcpyNode": ("cuda_call", "graph", "", "", -1),
        ALL_REDUCE: ("nccl_kernel", "allreduce", "", "", -1),
        "ncclReduceScatter": ("nccl_call", "reduce_scatter", "", "", -1),
        "power_watts": ("reading", "", "", "power_watts", -1),
        "device_memory_bytes (rank 1)": ("reading", "", "", "device_memory_bytes", 1),
        "cudaLaunchKernel": None,
        "custom_Memcpy_Synchronize": None,
        "nccl_helper<Kernel>": None,
    }
    assert {name: facts.get(name) for name in wanted} == wanted


def test_reports_go_by_the_table_and_rebuild_it_if_it_is_missing(build):
    merge(build, sample_job().write("logs"))
    whole = report(build, "out.h5")
    with h5py.File("out.h5", "r+") as file:
        file["names/kind"][:] = 0
    assert report(build, "out.h5")["ranks"] != whole["ranks"], "NCCL's kernels now compute"
    with h5py.File("out.h5", "r+") as file:
        del file["names"]
    assert report(build, "out.h5") == whole
