"""The collector takes nothing from the program: not its libraries, its profiler or its stack."""
import re
import shutil
from pathlib import Path

import pytest

from analysis.reports import report
from support.build import SOURCE
from support.commands import our_lines, run
from support.measured import measurements, warnings

AXPY = "_ZN2ns4axpyIfEEvPT_"
LINKED = {"LD_PRELOAD": None}  # a CUPTI that is preloaded ahead of mpiprof passes it by


@pytest.mark.parametrize("options", ["", "-k axpy"])
def test_no_cxx_runtime_is_loaded(double, options):
    timeline = double.play(f"cuda launch:{AXPY} loaded", options)
    assert "libmpiprof-cuda" in timeline.run.stdout and "libstdc++" not in timeline.run.stdout
    assert timeline.kernels.counts() == {"void ns::axpy<float>(float*)": 1}
    assert len(measurements(timeline)) == bool(options)


HOST = """
    #include <dlfcn.h>
    #include <stdio.h>
    #include <stdlib.h>
    int main(int argc, char **argv) {
        dlopen(argv[2], RTLD_NOW);
        void *tool = dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW);
        ((int (*)(void))dlsym(tool, "InitializeInjection"))();
        if (!dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD))
            return 1;
        void *plugin = dlopen("./plugin.so", RTLD_NOW);
        return plugin ? ((int (*)(void))dlsym(plugin, "work"))() : fputs(dlerror(), stderr);
    }"""


def library(output, text, *flags):
    Path(output).parent.mkdir(parents=True, exist_ok=True)
    Path("part.c").write_text(text)
    run("cc", "-shared", "-fPIC", "part.c", *flags, f"-Wl,-soname,{Path(output).name}",
        "-o", output)


def run_host(double, driver, status):
    """It starts CUDA, through a driver that links no CUPTI, and then calls plugin.so."""
    library(driver, "int cuDriverGetVersion(int *v) { *v = 20000; return 0; }")
    Path("host.c").write_text(HOST)
    run("cc", "host.c", "-ldl", "-o", "host")
    return run(double.build.mpiprof, "./host", double.collector(), driver, status=status)


def cupti_of(double):
    """Its name and its file."""
    return re.search(r"(libcupti\S*) => (\S*)", run("ldd", double.collector()).stdout).groups()


@pytest.mark.parametrize("name", ["libstdc++.so.6", "libgcc_s.so.1", "CUPTI"])
def test_a_plugin_gets_its_own_newer_library(double, name):
    own = "own/" + (cupti_of(double)[0] if name == "CUPTI" else name)
    library(own, "int newer(void) { return 7; }")
    library("plugin.so", "int newer(void); int work(void) { return newer(); }", own,
            "-Wl,-rpath,$ORIGIN/own")
    run_host(double, "./libcuda.so.1", 7)


@pytest.mark.parametrize("folder", ["lib/python3.12/site-packages/nvidia/cuda_cupti/lib", "lib"])
def test_the_cupti_that_python_may_yet_import_is_used(double, folder):
    name, path = cupti_of(double)
    Path(folder).mkdir(parents=True)
    shutil.copy(path, Path(folder) / name)
    library("plugin.so", """#include <stdlib.h>
        int work(void) { return system("grep libcupti /proc/$PPID/maps"); }""")
    result = run_host(double, "./lib/python3.12/site-packages/mpi4py/libcuda.so.1", 0)
    assert {line.split()[-1] for line in result.stdout.splitlines()} == {
        str(Path(folder, name).resolve())}


@pytest.mark.parametrize("second_copy", [False, True])
def test_a_client_in_a_plugin(double, second_copy):
    """As under Python, no CUPTI is global. The double gets to the collector by a common plugin."""
    driver, name = double.folder / "double/libcuda.so.1", cupti_of(double)[0]
    library("cuda.so", "int cuInit(int); int work(void) { return cuInit(0); }",
            "-Wl,--no-as-needed", driver, double.collector())
    Path("own.map").write_text(name + " { global: *; };")
    library("./own.so", "int cuptiSubscribe(void) { return 39; }", "-Wl,--version-script=own.map")
    library("client.so", f"""int cuptiSubscribe(void *, void *, void *);
        int work(void) {{
            void *it;
            return cuptiSubscribe(&it, work, 0) != {39 * second_copy};
        }}""",
            "own.so" if second_copy else driver)
    run("cc", SOURCE / "tests/mpi/plugins.c", "-ldl", "-o", "host")
    [warning, _] = our_lines(run(
        double.build.mpiprof, "./host", "./cuda.so", "./client.so",
        env={"LD_LIBRARY_PATH": f".:{driver.parent}:{double.collector().parent}"}))
    assert ("a second copy of CUPTI" if second_copy else "later GPU work is not") in warning


@pytest.mark.parametrize("start", ["profile", "profile:libcuda.so.1"])
@pytest.mark.parametrize("options", ["", "-k f --replay-mode spread --gpu-metrics"])
def test_the_programs_profiler_takes_over(double, start, options):
    timeline = double.play(f"mpi cuda launch:f:3 lasting:g:1:1:50000 {start} launch:h:10 barrier",
                           options, env=LINKED)
    assert "profiled 10\n" in timeline.run.stdout
    assert timeline.kernels.counts() == {"f": 3, "g": 1} and not timeline.ranks["dropped"].any()
    assert timeline.mpi.counts()["MPI_Barrier"] == 1
    assert "later GPU work is not recorded: actor has started a profiler" in timeline.all_notes()


@pytest.mark.parametrize("end", ["profile", "give-up"])
def test_the_report_takes_the_gap_for_no_idle_gpu(build, double, end):
    double.play(f"mpi cuda launch:f:4:1:50000 sleep:1300 {end} launch:f:4:1:50000", env=LINKED)
    result = report(build, "logs.h5")
    [gpu] = result["gpus"]
    assert "Rank 0 stopped recording GPU work" in result.texts("caveats")["gpu_gap"]
    assert 2e8 <= gpu["kernel_ns"] <= gpu["traced_ns"] < result["run"]["time_ns"] - 15e8
    assert result["gpu_efficiency"]["device"] == pytest.approx(gpu["kernel_ns"] / gpu["traced_ns"],
                                                               abs=1e-3)


def test_the_programs_profiler_comes_first(double):
    timeline = double.play("mpi profile cuda launch:f:10 barrier", ranks=2, env=LINKED)
    [warning] = warnings(timeline)
    assert timeline.run.stdout.count("profiled 10\n") == 2
    assert "actor is a CUPTI client itself" in warning and len(timeline.kernels) == 0
    assert timeline.mpi.counts()["MPI_Barrier"] == 2
    caveats = report(double.build, "logs.h5").texts("caveats")
    assert "Ranks 0-1 recorded no GPU work" in caveats["gpu_gap"]


def test_a_program_that_probes_for_cupti_finds_none(build):
    Path("probe.c").write_text("""#include <dlfcn.h>
        int cuptiSubscribe(void) __attribute__((weak));
        int main(void) { return cuptiSubscribe || dlsym(RTLD_DEFAULT, "cuptiSubscribe"); }""")
    run("cc", "-D_GNU_SOURCE", "-fPIC", "probe.c", "-ldl", "-o", "probe")
    run(build.mpiprof, "./probe")


def test_the_collector_keeps_to_its_own_major_version(double):
    Path("old.map").write_text("libcupti.so.11 { global: *; };")
    library("old.so", "int cuptiSubscribe(void) { __builtin_trap(); }",
            "-Wl,--version-script=old.map")
    behind = "sh", "-c", 'LD_PRELOAD="$LD_PRELOAD:./old.so" exec "$@"', "sh"
    run(double.build.mpiprof, "-o", "logs", *behind, double.folder / "actor", "cuda", "launch:f",
        env={**double.environment(), **LINKED})
    assert len(double.build.merge("logs").kernels) == 1


def test_a_process_that_keeps_moving_is_not_looked_into(double):
    """Nothing is opened for it, let alone read."""
    result = run(double.build.mpiprof, double.folder / "actor", "cuda", "launch:f", "sleep:700",
                 "descriptors", env=double.environment())
    assert ".mplog" in result.stdout and "/mem\n" not in result.stdout and our_lines(result)


@pytest.mark.parametrize("options", ["", "-k f --gpu-metrics"])
def test_a_small_stack(double, options):
    limit = "sh", "-c", 'ulimit -s 32 && exec "$@"', "sh"
    run(*limit, double.folder / "actor", "cuda", "launch:f:3", env=double.environment())
    timeline = double.play("cuda launch:f:3", options, wrapper=limit)
    assert len(timeline.kernels) == 3 and len(measurements(timeline)) == bool(options)
