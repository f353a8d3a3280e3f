"""Logs and timelines of format version 1 still open whole. Never write these files again: they
stand for those that users have. They are the four jobs of merge/sample.py, which had every kind of
record between them; examples/recorded and kernel/characters hold logs of real runs."""
import re
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from analysis.reports import report
from export.exporting import events_of, export, messages_of
from export.test_perfetto import Trace
from merge.checks import merge
from support.commands import run
from support.timeline import Timeline
from synthetic.logs import MS

HERE = Path(__file__).parent
ROWS = {
    "whole": dict(ranks=4, conditions=14, devices=4, comms=3, comm_members=8, functions=12, sites=1,
                  mpi=52, messages=8, completions=8, cuda=28, kernels=8, memcpys=4, allocations=4,
                  ranges=8, nccl=4, tracks=8, measurements=4, metrics=4, gpu_samples=20, notes=5),
    "killed": dict(ranks=3, conditions=7, comms=2, comm_members=6, functions=12, mpi=17, messages=1,
                   pending=3, ranges=4, notes=3),
    "sifted": dict(ranks=2, conditions=7, comms=1, comm_members=2, functions=5, sites=1, mpi=8,
                   messages=2, ranges=2, windows=4, totals=4, notes=1),
    "workers": dict(ranks=2, conditions=7, devices=2, cuda=9, cuda_pending=1, kernels=6, ranges=4,
                    nccl=4, tracks=4, notes=1),
}
# By table of the report and name: the count, and the most ms of a rank.
FIGURES = {
    "whole": {("calls", "MPI_Test"): (200, 0.1), ("calls", "MPI_Wait"): (8, 0.6),
              ("calls", "MPI_Barrier"): (4, 1), ("kernels", "stencil"): (4, 0.5),
              ("copies", "DtoH"): (4, 0.2), ("ranges", "step"): (4, 1.4),
              ("ranges", "async"): (4, 1.2), ("cuda_calls", "cudaEventQuery"): (36, 0.009)},
    "killed": {("calls", "MPI_Recv"): (1, 2990), ("calls", "MPI_Iprobe"): (9000, 2000),
               ("calls", "MPI_Mrecv"): (1, 1), ("ranges", "read"): (1, 1)},
    "sifted": {("calls", "MPI_Send"): (200, 2), ("kernels", "stencil"): (14, 1),
               ("calls", "MPI_Allreduce"): (2, 2)},
    "workers": {("kernels", "flux"): (2, 30), ("kernels", "ncclAllReduce"): (2, 25)},
}
TEXTS = {"host", "name", "value", "uuid", "role", "mode", "site", "function", "file", "module",
         "kind", "host_memory", "source", "domain", "reason", "caveats", "unit", "table", "detail",
         "label", "communicator", "last_launch"}


@pytest.fixture(params=ROWS)
def name(request):
    return request.param


@pytest.fixture
def kept(name):
    return Timeline(HERE / f"{name}.h5")


def test_the_logs_merge_to_the_kept_timeline(build, name):
    assert_logs_give(build, HERE / name, name)


def assert_logs_give(build, folder, name):
    """Notes may be worded anew, and hosts' clocks aligned anew within their bound."""
    kept = Timeline(HERE / f"{name}.h5")
    assert {table: len(rows) for table, rows in kept.tables.items() if len(rows)} == ROWS[name]
    merged = merge(build, folder)
    assert merged.attrs["command"] == "./app" and len(merged.notes) == len(kept.notes)
    gained = {table for table, rows in kept.tables.items()
              if len(merged.tables[table]) and not len(rows)}
    assert gained == ({"windows"} if name == "killed" else set())  # the time of its lost events
    slack_ns = kept.ranks["clock_error_ns"].max()
    for table in ROWS[name].keys() - {"notes"}:
        old, new = kept.tables[table], merged.tables[table]
        assert len(new) == len(old), table
        for column, values in old.columns.items():
            if column in TEXTS and values.dtype != float:
                assert list(new.text(column)) == list(old.text(column)), (table, column)
            else:
                most = slack_ns if column.endswith("_ns") else 0
                assert np.abs(new[column] - values).max() <= most, (table, column)


def test_the_report_of_the_kept_timeline(build, name, kept):
    result = report(build, kept.path)
    for (table, row), (count, ms) in FIGURES[name].items():
        found = result.row(table, row)
        assert (found["count"], round(found["max_ns"] / MS, 3)) == (count, ms), row
    assert sum(row["messages"] for row in result["matrix"]) == ROWS[name].get("messages", 0)
    assert [(row["rank"], row["call"]) for row in result["stuck"] if row["ns"]] == {
        "killed": [(0, "MPI_Recv"), (1, "MPI_Wait"), (2, "MPI_Iprobe")],
        "workers": [(1, "cudaDeviceSynchronize")]}.get(name, [])
    assert "<html" in run(build.mpiprof, "report", kept.path, "--format", "html").stdout


def test_its_perfetto_export(build, kept):
    """Without the names, since a kernel is shown by its label."""
    def spans(events):
        return Counter((rank, start, end) for rank, _, start, end in events.elements())
    trace = Trace(build, kept)
    assert spans(trace.events()) == spans(events_of(kept))
    assert len(trace.flows("message")) == sum(messages_of(kept).values())


@pytest.mark.skipif(not shutil.which("otf2-print"), reason="otf2-print is not installed")
def test_its_otf2_export(build, kept):
    if "built without" in export(build, kept.path, "otf2", "out", status=None).stderr:
        pytest.skip("built without OTF2")
    kinds = Counter(re.findall(r"^[A-Z_]+", run("otf2-print", "out/traces.otf2").stdout, re.M))
    assert kinds["ENTER"] == kinds["LEAVE"] == sum(events_of(kept).values())
