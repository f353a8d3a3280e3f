"""The MPI calls that the program makes from callbacks are recorded, and MPI's own are not."""
import json
from collections import Counter
from pathlib import Path

import pytest

from analysis.reports import finished, report, started
from support.commands import run

ALWAYS = {"MPI_Init": 2, "MPI_Bcast": 2, "MPI_Finalize": 2}


def record(mpi, *arguments, **options):
    timeline = mpi.timeline(2, mpi.program("callbacks"), *arguments, **options)
    assert len(timeline.pending) == 0 and "unmatched" not in timeline.all_notes()
    assert not timeline.mpi["thread"].any()
    assert (timeline.messages["send"] >= 0).all() and (timeline.messages["recv"] >= 0).all()
    return timeline


@pytest.mark.parametrize("io", ["ompio", "^ompio"])
def test_a_library_closes_its_file_inside_finalize(mpi, io):
    timeline = record(mpi, "finalize", env={"OMPI_MCA_io": io})
    assert Path("out.bin").stat().st_size == 8
    assert timeline.mpi.counts() == {
        **ALWAYS, "MPI_File_open": 2, "MPI_Send": 1, "MPI_Recv": 1, "MPI_File_write_at_all": 2,
        "MPI_Barrier": 2, "MPI_File_close": 2}
    assert len(timeline.messages) == 1
    result = report(mpi.build, "logs.h5")
    assert all(row["wait_ns"] <= row["mpi_ns"] for row in result["ranks"])


def test_totals_count_them(any_mpi):
    timeline = record(any_mpi, "chain", 2, options=["--summary"])
    assert timeline.totals.counts()["MPI_Barrier"] == timeline.totals.counts()["MPI_Comm_free"] == 4


def test_a_delete_callback_uses_its_communicator_and_frees_another(mpi):
    timeline = record(mpi, "chain", 2)
    calls = timeline.mpi
    assert calls.counts() == {**ALWAYS, "MPI_Comm_dup": 4, "MPI_Comm_free": 4, "MPI_Barrier": 4}
    barriers = calls["collective"][calls.text("name") == "MPI_Barrier"]
    assert min(barriers) >= 0 and list(Counter(barriers).values()) == [2, 2]


def test_past_the_deepest_level_calls_only_run(any_mpi):
    assert record(any_mpi, "chain", 7).mpi.counts()["MPI_Barrier"] == 2 * 3


def test_an_error_handler(mpi):
    assert record(mpi, "error").mpi.counts() == {**ALWAYS, "MPI_Send": 2, "MPI_Barrier": 2}


def test_an_error_handler_that_jumps_out_of_two_calls(mpi):
    assert record(mpi, "jump").mpi.counts() == {**ALWAYS, "MPI_Send": 4}


def test_an_operation(mpi):
    timeline = record(mpi, "operation")
    assert timeline.mpi.counts()["MPI_Send"] == timeline.run.stdout.count("added") > 0


def test_a_generalized_request(mpi):
    timeline = record(mpi, "request")
    assert timeline.mpi.counts()["MPI_Waitall"] == 4 and len(timeline.messages) == 300


def nested_job():
    job = started(2)
    inner = job[0].thread(1)
    job[0].process.tids[1] = job[0].process.pid
    job[0].call("MPI_Comm_free", 0, 10)
    inner.barrier(1, 9)
    job[1].barrier(9, 9)
    return finished(job, 10)


def test_a_call_inside_another_counts_once(build):
    result = report(build, nested_job())
    assert result.waits() == {(0, "wait_at_barrier"): 8}
    assert {row["name"]: row["total_ns"] for row in result["calls"] if row["total_ns"]} == {
        "MPI_Barrier": 8_000_000, "MPI_Comm_free": 2_000_000}


def test_an_export_keeps_both_calls(build):
    run(build.mpiprof, "export", nested_job().write("logs"), "--format", "perfetto", "-o", "t.json")
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    names = Counter(event["name"] for event in events if event["ph"] == "X")
    assert (names["MPI_Comm_free"], names["MPI_Barrier"]) == (1, 2)


def test_spawned_ranks_that_left_no_log_are_said_to_be_missing(build):
    job = started(1)
    job[0].call("MPI_Comm_spawn", 1, 2, "comm_create", on=(None, 0, -1))
    notes = build.merge(finished(job, 3).write("logs")).all_notes()
    assert "the ranks that MPI_Comm_spawn started are missing" in notes
