"""Each caller reaches the library that it would reach without mpiprof."""
import os
import shutil

import pytest

from support.build import SOURCE
from support.commands import our_lines, run

PLUGINS, TRANSLATING = SOURCE / "tests/mpi/plugins.c", SOURCE / "tests/mpi/translating.c"
PARALLEL_CALLS = {"MPI_Init": 1, "MPI_Barrier": 2, "MPI_Finalize": 1}


def library(compiler, source, output, *flags):
    run(compiler, "-O2", "-D_GNU_SOURCE", "-shared", "-fPIC", source, *flags, "-o", output)


@pytest.fixture
def plugins(mpi):
    library("cc", PLUGINS, "libseq.so", "-DSTAND_IN")
    library("cc", PLUGINS, "serial.so", "-DSERIAL", "./libseq.so")
    library(mpi.tools["cc"], PLUGINS, "parallel.so", "-DPARALLEL")
    run("cc", PLUGINS, "-ldl", "-o", "host")


@pytest.mark.parametrize("order", [
    "./parallel.so ./serial.so", "./serial.so ./parallel.so ./serial.so",
    "+./parallel.so +./serial.so ./parallel.so ./serial.so", "-./serial.so ./parallel.so"])
def test_a_stand_in_beside_a_real_mpi(mpi, plugins, order):
    """Open MPI makes itself global, so a stand-in that is loaded later fails even unprofiled."""
    command = ["./host", *order.split()]
    status = run(*command, status=None).returncode
    assert status == 0 or (mpi.abi, order) == ("openmpi", "./parallel.so ./serial.so")
    run(mpi.build.mpiprof, "-o", "logs", *command, status=status)
    if status:
        return
    timeline = mpi.build.merge("logs")

    assert timeline.mpi.counts() == PARALLEL_CALLS
    assert "libseq.so is not an MPI that mpiprof has wrappers for" in timeline.all_notes()


def test_a_stand_in_that_is_linked_ahead_of_a_real_mpi(mpi, plugins):
    run(mpi.tools["cc"], "-DLINKED", PLUGINS, "-Wl,--no-as-needed", "./serial.so", "./libseq.so",
        "-o", "linked")
    run("./linked")

    assert len(mpi.timeline(1, "./linked").mpi) == 0


def test_a_second_mpi_is_passed_through(build):
    for abi in "mpich", "openmpi":
        library(build.mpi(abi).tools["cc"], PLUGINS, f"{abi}.so", "-DPARALLEL")
    run("cc", PLUGINS, "-ldl", "-o", "host")
    run(build.mpiprof, "-o", "logs", "./host", "./mpich.so", "./openmpi.so")
    timeline = build.merge("logs")

    assert timeline.mpi.counts() == PARALLEL_CALLS and "a second MPI" in timeline.all_notes()


@pytest.mark.parametrize("flags", ["-DFRONT=RTLD_LOCAL", "-DFRONT=RTLD_GLOBAL",
                                   "-DFRONT=RTLD_LOCAL -DWHOLE"])
def test_a_translating_library(mpi, flags):
    library(mpi.tools["cc"], TRANSLATING, "back.so", "-DBACK")
    library("cc", TRANSLATING, "libfront.so", *flags.split(), "-ldl")
    run("cc", TRANSLATING, "./libfront.so", "-o", "program")
    result = mpi.profile(2, "./program")

    assert result.stdout == "sum 2\n" * 2
    assert "libfront.so is not an MPI that mpiprof has wrappers for" in our_lines(result)[0]


def test_a_tool_that_finds_mpi_by_dlsym_is_no_translator(mpi):
    with open("tool.c", "w") as source:
        source.write("""#include <dlfcn.h>
            int MPI_Init(void *c, void *v) {
                return ((int (*)(void *, void *))dlsym(RTLD_NEXT, "MPI_Init"))(c, v);
            }""")
    library("cc", "tool.c", "tool.so", "-ldl")
    timeline = mpi.timeline(1, shutil.which("sh"), "-c", 'LD_PRELOAD="$LD_PRELOAD:$0" exec "$@"',
                            os.path.abspath("tool.so"), mpi.program("habits"), "plain")

    assert timeline.mpi.counts()["MPI_Allreduce"] == 10
