"""Calls are placed at the program's own lines: through its wrappers, and in plugins that reload."""
import re
from collections import Counter
from pathlib import Path

import pytest

from analysis.reports import report, text
from support.commands import run

WRAPPERS = """#include <mpi.h>
#include <stdio.h>
static int seen;
static int helper(MPI_Comm comm) { return PMPI_Barrier(comm) + !++seen; }
int MPI_Barrier(MPI_Comm comm) { return helper(comm) + !seen; }
int MPI_Bcast(void *at, int count, MPI_Datatype type, int root, MPI_Comm comm)
{ return PMPI_Bcast(at, count, type, root, comm) + !++seen; }
int MPI_Finalize(void) { printf("saw %d\\n", seen); return PMPI_Finalize(); }
"""
SOLVER = """#include <mpi.h>
#line 101 "solver.c"
void solve(void) { int x = 0; for (int i = 0; i < 3; i++) {
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Bcast(&x, 1, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Bcast(&x, 1, MPI_INT, 0, MPI_COMM_WORLD);
} }
"""
MAIN = """#include <mpi.h>
#include <dlfcn.h>
#include <stdio.h>
void solve(void), ocean(int), ice(int);
void use(const char *file, int calls) {
    void *plugin = dlopen(file, RTLD_NOW), *entry = dlsym(plugin, "entry");
    printf("%%p\\n", entry);
    ((void (*)(int))entry)(calls);
    dlclose(plugin);
}
int main(void) { MPI_Init(0, 0); %s; return MPI_Finalize(); }
"""
BARRIERS = """#include <mpi.h>
static void INNER(int n) {
    while (n--) MPI_Barrier(MPI_COMM_WORLD);
}
void OUTER(int n) { INNER(n); }
"""


def compile_files(mpi, files, *options):
    for name, source in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(source)
    run(mpi.tools["cc"], *files, *options)


def barrier_sites(timeline):
    return timeline.mpi.where(name="MPI_Barrier").counts("site")


@pytest.mark.parametrize("files, options", [
    ({"both.c": WRAPPERS + SOLVER}, []),
    ({"both.c": WRAPPERS + SOLVER}, ["-O2"]),
    ({"wrappers.c": WRAPPERS, "solver.c": SOLVER}, ["-O2", "-no-pie"]),
    ({"both.c": WRAPPERS + SOLVER}, ["-O2", "-shared", "-fPIC"]),
], ids=["plain", "inlined", "apart", "library"])
def test_wrappers_that_are_compiled_in(mpi, files, options):
    mpi.build.need("libdw")
    main = {"main.c": MAIN % "solve()"}
    if "-shared" in options:
        compile_files(mpi, files, "-g", *options, "-o", "libsolver.so")
        files, options = {}, ["./libsolver.so"]
    compile_files(mpi, {**main, **files}, "-g", *options, "-ldl", "-o", "app")
    timeline = mpi.timeline(1, "./app")

    assert timeline.run.stdout == "saw 9\n"
    assert timeline.mpi.where(name="MPI_Bcast").counts("site") == {
        "solve (solver.c:103)": 3, "solve (solver.c:104)": 3}
    assert barrier_sites(timeline) == {"solve (solver.c:102)": 3}


def test_a_plugin_at_the_address_of_one_that_was_closed(mpi):
    for name in "heat", "wave":
        compile_files(mpi, {"plugin.c": BARRIERS}, f"-DINNER={name}", "-DOUTER=entry", "-shared",
                      "-fPIC", "-o", f"{name}.so")
    calls = 'use("./heat.so", 3); use("./wave.so", 5); use("./heat.so", 1)'
    compile_files(mpi, {"main.c": MAIN % calls}, "-ldl", "-o", "app")
    timeline = mpi.timeline(1, "./app")

    assert len(set(timeline.run.stdout.split())) == 1
    assert Counter(site.split("+")[0] for site in barrier_sites(timeline).elements()) == {
        "heat": 4, "wave": 5}


@pytest.mark.parametrize("options, pattern", [
    (["-g"], r"halo \((\w+)/halo\.c:3\)"),
    ([], r"halo\+0x\w+ \((\w+)/model\.so\+0x\w+\)"),
    (["-s"], r"(\w+)/model\.so\+0x\w+"),
], ids=["lines", "symbols", "stripped"])
def test_files_of_one_name_are_told_apart(mpi, options, pattern):
    if "-g" in options:
        mpi.build.need("libdw")
    for name in "ocean", "ice":
        compile_files(mpi, {f"{name}/halo.c": BARRIERS}, "-DINNER=halo", f"-DOUTER={name}",
                      *options, "-Wl,--build-id", "-shared", "-fPIC", "-o", f"{name}/model.so")
    compile_files(mpi, {"main.c": MAIN % "ocean(3); ice(5)"}, "ocean/model.so", "ice/model.so",
                  "-ldl", "-o", "app")
    timeline = mpi.timeline(1, "./app")
    sites = barrier_sites(timeline)

    assert {re.fullmatch(pattern, site)[1]: calls for site, calls in sites.items()} == {
        "ocean": 3, "ice": 5}
    assert {row["site"] for row in report(mpi.build, timeline.path)["sites"]} >= set(sites)
    assert all(site in text(mpi.build, timeline.path) for site in sites)


FIBER = """#include <mpi.h>
#include <stdlib.h>
#include <string.h>
int seen;
INLINING int MPI_Barrier(MPI_Comm comm) { return PMPI_Barrier(comm) + !++seen; }
void *saved, *unused;
void swap(void **from, void *to);
__asm__(".text; swap: push %rbp; push %rbx; mov %rsp, (%rdi); mov %rsi, %rsp;"
        "pop %rbx; pop %rbp; ret");
static void body(void) { MPI_Barrier(MPI_COMM_WORLD); swap(&unused, saved); abort(); }
int main(void) {
    MPI_Init(0, 0);
    void **top = (void **)memset(malloc(1 << 20), 0xa5, 1 << 20) + (1 << 17) - 2;
    *top = (void *)body;
    swap(&saved, top - 2);
    return MPI_Finalize();
}
"""


@pytest.mark.parametrize("inlining", ["noinline", "always_inline"])
def test_a_wrapper_on_a_fiber_whose_stack_ends_in_garbage(any_mpi, inlining):
    compile_files(any_mpi, {"main.c": FIBER}, "-O2", "-w",
                  f"-DINLINING=__attribute__(({inlining}))", "-o", "app")
    [site] = barrier_sites(any_mpi.timeline(1, "./app"))
    assert site.startswith("body")


def test_unloads_do_not_define_a_plugin_again(any_mpi):
    for name in "kept", "other":
        compile_files(any_mpi, {"plugin.c": BARRIERS}, f"-DINNER={name}", "-DOUTER=entry",
                      "-Wl,--build-id=none", "-shared", "-fPIC", "-o", f"{name}.so")
    calls = ('dlopen("./kept.so", RTLD_NOW);'
             'for (int i = 0; i < 500; i++) use("./other.so", 0), use("./kept.so", 1)')
    compile_files(any_mpi, {"main.c": MAIN % calls}, "-ldl", "-o", "app")
    any_mpi.profile(1, "./app", options=["--summary"])
    assert sum(log.stat().st_size for log in Path("logs").glob("*.mplog")) < 5000
