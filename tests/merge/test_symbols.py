"""Modules, locations, frames and stacks: of programs and cubins, with and without libdw."""
import re
import shutil
from pathlib import Path

import h5py
import pytest

from merge.checks import assert_same_content, merge
from merge.test_sites import compile_program, site_in_program, site_of, write_logs
from support.commands import run
from support.timeline import Timeline
from synthetic.logs import Job

KERNELS = """__device__ __forceinline__ float square(float x) {
    return x * x + 1;
}
__global__ void first(float *v) {
    v[threadIdx.x] = square(v[threadIdx.x]);
}
__global__ void second(float *v) {
    v[threadIdx.x] = 7;
}
"""


def symbolise(build, *words, tool="symbolise"):
    """By address, its frames as (function, file's name, line)."""
    lines = run(build.path / "tests/merge" / tool, *words).stdout.splitlines()
    return {int(address): tuple((function, Path(file).name, int(line)) for function, file, line
                                in (frame.rsplit("|", 2) for frame in frames))
            for address, *frames in (line.split("\t") for line in lines)}


def code_sections(path):
    """By name: the address, the offset in the file, and the size."""
    return {name: [int(number, 16) for number in numbers] for name, *numbers in re.findall(
        r"(\.text\S*) +PROGBITS +(\w+) (\w+) (\w+)", run("readelf", "-SW", path).stdout)}


def test_the_tables_hold_inlining_and_are_enough_to_symbolise_again(build):
    build.need("libdw")
    compile_program("-g", "-Wl,--build-id=none")
    timeline = merge(build, write_logs())
    frames = timeline.frames
    (stack,), (location,) = timeline.stacks.rows(), timeline.locations.rows()
    chain = [location.frame, frames["inlined_into"][location.frame]]

    assert (timeline.sites["stack"][0], stack.location, stack.caller) == (0, 0, -1)
    assert timeline.modules.text("path")[location.module] == str(Path("app").resolve())
    assert location.address == int(run("./app").stdout) - 1
    assert list(zip(frames.text("function")[chain], frames["line"][chain])) == [
        ("solve", 5), ("main", 7)]
    assert frames["inlined_into"][chain[1]] == -1
    shutil.rmtree("logs")
    assert symbolise(build, "out.h5") == {
        location.address: (("solve", "app.c", 5), ("main", "app.c", 7))}


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_without_libdw_functions_are_known_until_the_file_changes(build, build_id):
    compile_program("-g", f"-Wl,--build-id={build_id}")
    address, = merge(build, write_logs()).locations["address"]
    assert symbolise(build, "out.h5", tool="symbolise_plain") == {address: (("main", "", -1),)}
    compile_program("-g", "-DOTHER", "-Wl,-z,now", f"-Wl,--build-id={build_id}")
    assert symbolise(build, "out.h5", tool="symbolise_plain") == {address: ()}


def test_every_address_of_an_optimised_program_has_the_lines_that_addr2line_gives(build):
    build.need("libdw")
    Path("sorting.cpp").write_text("""#include <algorithm>
        void order(int *v, int n)
        { std::sort(v, v + n, [](int a, int b) { return a % 7 < b % 7; }); }
        int main(int n, char **v) { order((int *)v, n); }""")
    run("c++", "-O2", "-gdwarf-4", "sorting.cpp", "-o", "sorting")
    first, _, size = code_sections("sorting")[".text"]
    found = {address: frames for address, frames
             in symbolise(build, "sorting", first, 1, size).items() if frames and frames[0][1]}
    answers = re.split(r"0x\w{16}\n", run("addr2line", "-aie", "sorting", *map(hex, found)).stdout)

    assert len(found) > size / 2 and max(map(len, found.values())) > 4
    for (address, frames), answer in zip(found.items(), answers[1:]):
        assert [(file, str(line)) for _, file, line in frames] == \
            re.findall(r"([^/]+):(\d+)", answer), hex(address)


@pytest.mark.parametrize("options", ["-arch=sm_80 -lineinfo", "-arch=sm_90 -lineinfo", "-G"])
def test_a_cubin(build, options):
    build.need("libdw")
    if not shutil.which("nvcc"):
        pytest.skip("no nvcc")
    Path("kernels.cu").write_text(KERNELS)
    run("nvcc", "-cubin", *options.split(), "kernels.cu", "-o", "kernels.cubin")

    def frames_of(kernel, tool="symbolise"):
        _, offset, size = code_sections("kernels.cubin")[f".text.{kernel}"]
        return set(symbolise(build, "kernels.cubin", offset, 16, size // 16, tool=tool).values())

    first, second = ("first(float*)", "kernels.cu"), ("second(float*)", "kernels.cu")
    assert frames_of("_Z6secondPf") == {((*second, line),) for line in (7, 8, 9)}
    assert frames_of("_Z5firstPf") == {*(((*first, line),) for line in (4, 5, 6)),
                                       (("square(float)", "kernels.cu", 2), (*first, 5))}
    assert frames_of("_Z5firstPf", "symbolise_plain") == {(("first(float*)", "", -1),)}


def test_an_earlier_timeline_whose_frames_lead_in_a_circle(build):
    build.need("libdw")
    compile_program("-g")
    logs = write_logs()
    merge(build, logs, output="logs.h5")
    with h5py.File("logs.h5", "r+") as file:
        file["frames/inlined_into"][:] = [1, 0]
    Path("app").unlink()
    assert site_of(merge(build, logs)) == "solve (app.c:5)"


def test_tasks_share_out_the_modules_and_agree_with_one(build, any_mpi):
    job = Job(2)
    for place, folder in enumerate(["a", "b", "c"]):
        compile_program("-g", f"-O{place}")
        module, address = site_in_program(job[0])
        Path(folder).mkdir()
        module["text"] = str(Path("app").rename(f"{folder}/app").resolve())
        job[0].barrier(2 * place, 2 * place + 1, site=(module, address))
        job[1].barrier(2 * place, 2 * place + 1)
    alone = merge(build, job.write("logs"))
    run(*any_mpi.launcher(2), build.mpiprof, "merge", "logs", "-o", "shared.h5")

    assert len(alone.modules) == 3 and (alone.locations["frame"] >= 0).all()
    assert_same_content(alone, Timeline("shared.h5"))
