"""Each family of MPI functions, against what the program itself noted."""
import re
from collections import Counter

import numpy as np
import pytest

from support.build import SOURCE
from support.commands import run
from support.expected import expected


def exports(library):
    names = run("nm", "-D", "--defined-only", library).stdout
    return set(re.findall(r" MPI_([A-Z]_?[a-z]\w*)$", names, re.MULTILINE))


def test_every_export_is_recorded_or_skipped_by_name(build, mpi):
    library = re.search(r"libmpi(ch)?\.so\S* => (\S+)", run("ldd", mpi.program("habits")).stdout)[2]
    recorded = exports(build.path / "lib/mpiprof/libmpiprof.so")
    skipped = set(re.sub(r"#.*", "", (SOURCE / "pmpi/skipped.txt").read_text()).split())
    offered = {name for name in exports(library) if not name.startswith("T_")}

    assert len(offered) > 350
    assert not recorded & skipped
    assert sorted(name for name in offered - recorded
                  if name.removesuffix("_c") not in skipped) == []


def test_point_to_point(mpi):
    timeline = mpi.timeline(2, mpi.program("point_to_point"))
    messages = timeline.messages.where(src=0).rows()
    names = [name.removeprefix("MPI_") for name in timeline.mpi.text("name")]

    assert len(timeline.unmatched()) == 0
    assert sorted((m.tag, names[m.send], names[m.send_done]) for m in messages) == expected(0)
    assert sorted((m.tag, names[m.recv_post], names[m.recv]) for m in messages) == expected(1)
    assert list(timeline.messages["bytes"]) == list(4 * timeline.messages["tag"])
    assert list(timeline.messages["dst"]) == list(1 - timeline.messages["src"])
    assert len(timeline.pending) == 0


def test_collectives_and_their_bytes(mpi):
    timeline = mpi.timeline(4, mpi.program("collectives"))
    calls = timeline.mpi.take(timeline.mpi["collective"] >= 0)
    makers = ["MPI_Cart_create", "MPI_Dist_graph_create_adjacent", "MPI_Comm_split",
              "MPI_Intercomm_create"]
    calls = calls.take(~np.isin(calls.text("name"), makers))

    for rank in range(4):
        own = calls.where(rank=rank)
        found = [(name.removeprefix("MPI_"), max(size, 0))
                 for name, size in zip(own.text("name"), own["bytes"])]
        assert found == [(name, 4 * ints) for name, ints in expected(rank)]
        assert list(own["collective"]) == list(calls.where(rank=0)["collective"])
    assert set(Counter(calls["collective"]).values()) == {4}
    assert list(calls.where(name="MPI_Reduce")["peer"]) == [1] * 4
    assert set(calls.where(name="MPI_Allreduce")["peer"]) == {-1}
    assert len(timeline.messages) == 0


def assert_messages_as_seen(timeline, ranks):
    seen = [(source, rank, tag) for rank in range(ranks) for source, tag in expected(rank)]
    whole = timeline.messages.take(timeline.messages["recv"] >= 0)
    assert sorted((m.src, m.dst, m.tag) for m in whole.rows()) == sorted(seen)
    assert (whole["send"] >= 0).all()


def test_every_communicator_constructor(mpi):
    timeline = mpi.timeline(4, mpi.program("communicators"))

    assert_messages_as_seen(timeline, 4)
    assert len(timeline.unmatched()) == 0
    assert 'named <by> the "program"' in timeline.comms.text("name")
    first = timeline.comms.rows()[timeline.messages.where(tag=1)["comm"][0]]
    assert list(timeline.comm_members["rank"][first.first:first.first + first.size]) == [3, 2, 0]
    barriers = timeline.mpi.where(name="MPI_Barrier")
    members = Counter(barriers["collective"])
    assert all(members[call.collective] == timeline.comms["size"][call.comm]
               for call in barriers.rows())
    # A handle that is used again is still another communicator.
    assert len(members) == len(set(barriers["comm"]))


def test_sessions(build, mpi):
    if run(*mpi.launcher(4), mpi.program("communicators"), "session", status=None).returncode == 77:
        pytest.skip(f"this {mpi.abi} has no sessions")
    timeline = mpi.timeline(4, mpi.program("communicators"), "session")

    assert_messages_as_seen(timeline, 4)
    assert timeline.mpi.counts()["MPI_Session_init"] == 4


def test_a_spawned_child_runs_and_stays_out(mpi):
    command = [mpi.program("communicators"), "spawn"]
    env = {"OMPI_MCA_btl": "self,vader,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
    if "child got" not in run(*mpi.launcher(2), *command, env=env, status=None).stdout:
        pytest.skip(f"this {mpi.abi} cannot spawn even without mpiprof")
    # Through a script, so that the child inherits the preload from the launcher.
    result = run(mpi.build.mpiprof, "-o", "logs", "sh", "-c", '"$@"', "sh",
                 mpi.tools["run"], "-n", 2, *command, env=env)
    timeline = mpi.build.merge("logs")

    assert "child got 42" in result.stdout
    assert len(timeline.ranks) == 2
    assert timeline.mpi.counts()["MPI_Comm_spawn"] == 2
    assert not {"MPI_Recv", "MPI_Allreduce"} & set(timeline.mpi.counts())
    assert "spawn" in timeline.all_notes()
    assert_messages_as_seen(timeline, 2)


@pytest.mark.parametrize("io", ["ompio", "^ompio"])
def test_windows_and_files_count_once(mpi, io):
    if mpi.abi == "mpich" and io == "ompio":
        pytest.skip("MPICH has only ROMIO")
    timeline = mpi.timeline(2, mpi.program("windows_and_files"), env={"OMPI_MCA_io": io})

    for rank in range(2):
        own = timeline.mpi.where(rank=rank)
        found = [(name.removeprefix("MPI_"), size)
                 for name, size in zip(own.text("name"), own["bytes"])]
        assert found[1:-1] == expected(rank)
        assert list(own.where(name="MPI_Put")["peer"]) == [1 - rank]
        files = {comm for name, comm in zip(own.text("name"), own["comm"]) if "_File_" in name}
        assert [timeline.comms.text("name")[comm] for comm in files] == ["data"]


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_random_programs_pair_as_they_saw(mpi, seed):
    ranks = 2 + seed
    timeline = mpi.timeline(ranks, mpi.program("random_program"), seed)
    names = timeline.mpi.text("name")

    def numbers(*functions):
        """For each row, how many of these calls its rank made before it."""
        counted = np.cumsum(np.isin(names, functions))
        return counted - 1 - counted[timeline.ranks["first_mpi"]][timeline.mpi["rank"]]

    sends = numbers("MPI_Send", "MPI_Ssend", "MPI_Isend", "MPI_Issend")
    receives = numbers("MPI_Recv", "MPI_Irecv", "MPI_Mprobe")
    found = [(m.dst, receives[m.recv_post], m.src, sends[m.send], m.bytes)
             for m in timeline.messages.rows()]
    seen = [(rank, *line) for rank in range(ranks) for line in expected(rank)]
    assert len(seen) > 500
    assert sorted(found) == sorted(seen)
    assert len(timeline.unmatched()) == len(timeline.backwards()) == 0
    assert (timeline.messages["send_done"] >= 0).all()


def test_polls_fold_into_a_few_exact_rows(mpi):
    run(mpi.build.mpiprof, "-o", "logs", mpi.program("habits"), "poll", 10_000_000,
        env={"OMPI_MCA_mpi_yield_when_idle": 0})
    calls = mpi.build.merge("logs").mpi

    assert calls.counts() == {"MPI_Init": 1, "MPI_Irecv": 1, "MPI_Test": 10_000_000,
                              "MPI_Iprobe": 1000, "MPI_Testall": 1000, "MPI_Send": 1, "MPI_Wait": 1,
                              "MPI_Finalize": 1}
    assert len(calls) == 8
    folded = calls.take(calls["calls"] > 1)
    assert ((0 < folded["between_ns"]) & (folded["between_ns"] < folded["duration_ns"])).all()
    assert not calls.where(calls=1)["between_ns"].any()
