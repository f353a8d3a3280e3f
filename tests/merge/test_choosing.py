"""Which logs of a folder make the timeline, and what is said of the others."""
from pathlib import Path

import pytest

from analysis.reports import report
from merge.checks import merge
from support.commands import run
from synthetic import encoding
from synthetic.logs import S, UNIX_NS, Job


def program(size=2, calls=1, start_s=0, pid=0, **options):
    """Each rank makes `calls` barriers, by which the timeline shows which program it holds."""
    job = Job(size, unix_ns=UNIX_NS + start_s * S, **options)
    for rank in job:
        rank.process.pid += pid
        for time in range(calls):
            rank.barrier(time, time + 1) if job.mpi else rank.range("helping", time, time + 1)
    return job


def calls_by_rank(timeline):
    return [len(timeline.mpi.where(rank=rank)) for rank in timeline.ranks["rank"]]


def test_the_newest_launch_is_merged_and_the_others_are_named(build):
    program(calls=3, start_s=50, launch="9.0").write("logs")
    program(3, calls=5, launch="10.0").write("logs")
    timeline = merge(build, "logs")
    assert calls_by_rank(timeline) == [3, 3]
    assert "merged launch 9.0; the folder also holds 10.0" in timeline.said
    assert calls_by_rank(merge(build, "logs", "--launch", "10.0")) == [5, 5, 5]


def test_programs_run_in_turn_are_never_mixed(build):
    for number, calls in enumerate((1, 50, 2)):
        program(calls=calls, start_s=number, pid=9 - number).write("logs")
    timeline = merge(build, "logs")
    assert calls_by_rank(timeline) == [50, 50] and "program 2 of the 3" in timeline.said
    assert calls_by_rank(merge(build, "logs", "--program", "3")) == [2, 2]


def test_a_rank_that_lacks_one_program_s_log_does_not_lend_another(build):
    program(calls=50).write("logs", ranks=[0])
    program(calls=2, start_s=5, pid=1).write("logs")
    assert calls_by_rank(merge(build, "logs")) == [50, 0]
    assert calls_by_rank(merge(build, "logs", "--program", "2")) == [2, 2]


def test_helpers_and_spawned_children_stay_out(build):
    program(calls=2).write("logs")
    program(calls=90, pid=1, mpi=None).write("logs")
    children = program(calls=70, start_s=1, pid=2)
    for rank in children:
        rank.process.world["spawned"] = 1
    timeline = merge(build, children.write("logs"))
    assert calls_by_rank(timeline) == [2, 2] and not len(timeline.ranges)
    assert "spawned processes (2)" in timeline.said and "other processes (2)" in timeline.said


def test_a_rank_that_died_in_mpi_init_is_kept(build):
    job = program(calls=0)
    job[0].init(0, 5)
    job[1].init(0, None)
    job[1].killed(9)
    job[1].process.world = None
    timeline = merge(build, job.write("logs"))
    assert calls_by_rank(timeline) == [1, 1] and list(timeline.pending["rank"]) == [1]
    assert not any("--program" in note for note in timeline.notes.text("text"))


@pytest.mark.parametrize("lead_ms, has_call, exits", [
    (60, True, False), (60, False, False), (60_000, True, False), (60, True, True)])
def test_even_if_its_log_ends_before_the_others_begin(build, lead_ms, has_call, exits):
    job = Job(2)
    job[0].process.start_ns = lead_ms * 10**6
    job[0].init(lead_ms, lead_ms + 5)
    job[0].call("MPI_Abort", lead_ms + 6, None, "abort")
    job[0].killed(lead_ms + 7)
    if has_call:
        job[1].init(0, None)
    job[1].killed(1)
    job[1].process.world, job[1].process.complete = None, exits
    result = report(build, job)
    assert [row["rank"] for row in result["stuck"]] == [0, 1] and result["run"]["time_ns"] == 0
    assert result["stuck"][1]["call"] == ("MPI_Init" if has_call else "in or just before MPI_Init")


def test_it_joins_the_program_that_lacks_it_and_a_killed_helper_joins_none(build):
    program(calls=50).write("logs")
    second = program(calls=2, start_s=1, pid=1)
    second.write("logs", ranks=[0])
    for pid, is_rank in (2, False), (3, True):
        young = program(calls=0, start_s=0.5, pid=pid)
        young[1].init(0, None) if is_rank else young[1].range("helping", 0, 1)
        young[1].killed(1)
        young[1].process.world = None
        young.write("logs", ranks=[1])
    assert calls_by_rank(merge(build, "logs")) == [50, 50]
    timeline = merge(build, "logs", "--program", "2")
    assert calls_by_rank(timeline) == [2, 1] and not len(timeline.ranges)


def test_a_real_job_that_aborts_while_a_rank_is_in_mpi_init(build):
    mpi, source = build.mpi("mpich"), Path(__file__).parents[1] / "mpi/held-in-init.c"
    run(mpi.tools["cc"], source, "-DTOOL", "-shared", "-fPIC", "-o", "libtool.so")
    run(mpi.tools["cc"], source, "-L.", "-ltool", f"-Wl,-rpath,{Path.cwd()}", "-o", "app")
    profiled = [build.mpiprof, "-o", "logs", "./app"]
    run(*mpi.launcher(1), "sh", "-c", 'sleep 0.06; exec "$@"', "sh", *profiled, ":", "-n", 1,
        *profiled, status=None)
    aborted, held = report(build, "logs")["stuck"]
    assert (aborted["call"], held["call"]) == ("MPI_Abort", "MPI_Init")


def test_workers_without_mpi_are_ranks(build):
    timeline = merge(build, program(3, mpi=None).write("logs"))
    assert list(timeline.ranges["rank"]) == [0, 1, 2]


def test_mpi_has_the_last_word_on_the_rank_and_names_count_for_nothing(build):
    job = Job(2)
    job[0].barrier(0, 1)
    job[0].process.world["rank"], job[1].process.world["rank"] = 1, 0
    job.write("logs")
    for number, path in enumerate(Path("logs").iterdir()):
        path.rename(f"logs/é {number}.mplog")
    assert calls_by_rank(merge(build, "logs")) == [0, 1]


def test_many_worlds_of_one_rank_are_explained(build):
    job = Job(3, mpi="mpich", launcher="srun", pmi="pmix")
    job.world.members = [0]
    for rank in job:
        rank.process.world.update(rank=0, size=1)
        rank.sendrecv(0, 1, 0, 0)
        rank.barrier(2, 3)
    timeline = merge(build, job.write("logs"))
    assert "started 3 tasks" in timeline.said and "--mpi=pmi2" in timeline.said
    assert [(m.src, m.dst) for m in timeline.messages.rows()] == [(0, 0), (1, 1), (2, 2)]
    assert list(timeline.mpi.where(name="MPI_Barrier")["collective"]) == [0, 1, 2]


@pytest.mark.parametrize("content, reason", [
    (b"", "it is empty"), (encoding.header(), "it is empty"), (b"x" * 99, "not an mpiprof log"),
    (encoding.header(version=3), "format is newer"), (encoding.header() + b"x" * 99, "damaged")])
def test_a_log_that_cannot_be_used_is_named(build, content, reason):
    program().write("logs", ranks=[0])
    Path("logs/bad.mplog").write_bytes(content)
    timeline = merge(build, "logs")
    assert calls_by_rank(timeline) == [1, 0]
    for text in timeline.said, timeline.all_notes():
        assert "left out bad.mplog" in text and reason in text and "no log from rank 1" in text


def test_conditions_and_notes(build):
    job = program()
    job[0].condition("cpus", "0-3")
    job[1].condition("cpus", "4=7\udcff")
    job[1].note("counters were refused")
    timeline = merge(build, job.write("logs"))
    cpus = timeline.conditions.where(name="cpus")
    assert list(zip(cpus["rank"], cpus.text("value"))) == [(0, "0-3"), (1, "4=7?")]
    assert list(timeline.conditions.where(name="command")["rank"]) == [-1]
    assert timeline.attrs == dict(format="mpiprof-timeline", format_version=1, command="./app",
                                  origin_unix_ns=UNIX_NS)
    assert list(timeline.notes["rank"]) == [1] and timeline.all_notes() == "counters were refused"
