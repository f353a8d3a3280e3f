from pathlib import Path

from support.commands import run

HERE = Path(__file__).parent


def logged():
    return b"".join(path.read_bytes() for path in Path("logs").glob("*.mplog"))


def test_a_tool_behind_us_may_free_objects(build, mpi):
    run(mpi.tools["cc"], "-shared", "-fPIC", HERE / "other_tool.c", "-o", "tool.so")
    run(*mpi.launcher(2), build.mpiprof, "-o", "logs", "sh", "-c",
        'LD_PRELOAD="$LD_PRELOAD:$0" exec "$@"', Path("tool.so").resolve(),
        mpi.program("edges"), "free", "out")
    counts = build.merge("logs").mpi.counts()
    assert [counts[f"MPI_{name}"] for name in ("Comm_free", "Win_free", "File_close")] == [6] * 3


def test_a_secret_in_a_files_name_is_not_logged(mpi):
    timeline = mpi.timeline(2, mpi.program("edges"), "free")
    assert "out" in timeline.comms.text("name") and b"sesame" not in logged()


def test_polls_leave_the_floating_point_flags(mpi):
    assert mpi.timeline(1, mpi.program("edges"), "poll").run.stdout == "flags 0\n"


def test_topologies_keep_to_the_size_limit(build):
    mpi = build.mpi("openmpi")
    mpi.profile(1, mpi.program("edges"), "graphs", options=["--max-size", "1M"])
    assert len(logged()) < 2 << 20
