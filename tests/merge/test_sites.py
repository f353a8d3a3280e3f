"""Call sites get their function, file and line, and never those of a file that has changed."""
import re
import shutil
from pathlib import Path

import pytest

from merge.checks import merge
from support.commands import run
from synthetic.logs import Job

# It prints the return address of its call in line 5, as its ELF file numbers it.
PROGRAM = """#include <link.h>
#include <stdio.h>
__attribute__((noinline)) void mpi(void) { printf("%lu", (size_t)__builtin_return_address(0) - _r_debug.r_map->l_addr); }
BEGIN __attribute__((always_inline)) inline static void solve(int n) {
    mpi();
} END
int main(void) { SCOPE solve(1); return 0; }
"""  # noqa: E501


def compile_program(*options, compiler="cc", suffix="c"):
    if not shutil.which(compiler):
        pytest.skip(f"no {compiler}")
    words = ["-DBEGIN=namespace heat {", "-DEND=}", "-DSCOPE=heat::"] if suffix == "cpp" \
        else ["-DBEGIN=", "-DEND=", "-DSCOPE="]
    source = Path(f"src/app.{suffix}")
    source.parent.mkdir(exist_ok=True)
    source.write_text(PROGRAM if suffix == "c" else PROGRAM.replace("inline static", "inline"))
    run(compiler, *words, *options, source, "-o", "app")


def site_in_program(rank):
    path = Path("app").resolve()
    build_id = "".join(re.findall(r"Build ID: (\w+)", run("readelf", "-n", path).stdout))
    module = dict(text=str(path), build_id=rank.process.string(build_id),
                  size=path.stat().st_size, mtime_ns=path.stat().st_mtime_ns)
    return module, int(run(path).stdout)


def write_logs():
    job = Job(1)
    job[0].barrier(0, 1, site=site_in_program(job[0]))
    return job.write("logs")


def site_of(timeline):
    assert list(timeline.sites["site"]) == list(timeline.mpi["site"])
    return timeline.mpi.text("site")[0]


@pytest.mark.parametrize("compiler, options", [
    ("cc", []), ("cc", ["-O2", "-no-pie"]), ("cc", ["-Wl,--build-id=none"]), ("clang", ["-O2"])])
def test_function_file_and_line(build, compiler, options):
    build.need("libdw")
    compile_program("-g", *options, compiler=compiler)
    timeline = merge(build, write_logs())
    assert site_of(timeline) == "solve (app.c:5)"
    assert timeline.sites.text("file") == [str(Path("src/app.c").resolve())]
    assert timeline.sites.text("module") == [str(Path("app").resolve())]


def test_cpp_names_are_demangled_and_short_in_the_site(build):
    build.need("libdw")
    compile_program("-g", compiler="c++", suffix="cpp")
    timeline = merge(build, write_logs())
    assert site_of(timeline) == "heat::solve (app.cpp:5)"
    assert timeline.sites.text("function") == ["heat::solve(int)"]


def test_a_separate_debug_file(build):
    build.need("libdw")
    compile_program("-g")
    run("objcopy", "--only-keep-debug", "app", "app.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", "app")
    assert site_of(merge(build, write_logs())) == "solve (app.c:5)"


@pytest.mark.parametrize("options, pattern", [([], "main"), (["-s"], "app")])
def test_without_debug_information(build, options, pattern):
    compile_program(*options)
    assert re.fullmatch(pattern + r"\+0x[0-9a-f]+", site_of(merge(build, write_logs())))


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_changed_or_missing_program_gives_offsets(build, build_id):
    compile_program("-g", f"-Wl,--build-id={build_id}")
    logs, address = write_logs(), int(run("./app").stdout)
    compile_program("-g", "-O1", f"-Wl,--build-id={build_id}")
    timeline = merge(build, logs)
    assert site_of(timeline) == f"app+{address:#x}" and "has changed" in timeline.said
    Path("app").unlink()
    timeline = merge(build, logs)
    assert site_of(timeline) == f"app+{address:#x}" and "cannot be read" in timeline.said


def test_a_copy_with_the_same_build_id_is_the_same_program(build):
    compile_program("-Wl,--build-id=sha1")
    logs = write_logs()
    Path("app").touch()
    assert site_of(merge(build, logs)).startswith("main+")
