"""The tables of collectives, communicators, files and data moved, and the ranges' time in MPI."""
from pytest import approx

from analysis.reports import finished, report, started, text
from synthetic.logs import MS
from transfer.jobs import KIB, MIB, file_call, file_of, loop


def pick(row, keys):
    return tuple(row[key] / MS if key.endswith("ns") else row[key] for key in keys.split())


def mixed_job():
    """Rank 1 comes 10 late to an all-to-all that then takes 4."""
    job = started(2)
    for rank in job:
        rank.collective("Alltoall", 10 * rank.rank, 14, bytes=4 * MIB, site="transpose")
        rank.collective("Alltoall", 20, 21, bytes=MIB, site="transpose")
        rank.sendrecv(30, 31, 1 - rank.rank, 1 - rank.rank, bytes=KIB)
    return finished(job, 40)


def test_a_collective_has_its_time_waiting_sizes_and_bandwidth(build):
    result = report(build, mixed_job())
    [row] = result["collectives"]
    assert pick(row, "name communicator size calls bytes mean_bytes max_bytes") == (
        "MPI_Alltoall", "MPI_COMM_WORLD", 2, 4, 10 * MIB, 2.5 * MIB, 4 * MIB)
    assert pick(row, "ns wait_ns mean_ns mean_wait_ns") == (20, 10, 10, 5)
    assert row["bytes_per_second"] == approx(1000 * MIB)
    [row] = result["communicators"]
    assert pick(row, "name size ranks calls bytes ns wait_ns") == (
        "MPI_COMM_WORLD", 2, "0-1", 6, 10 * MIB + 2 * KIB, 22, 10)
    assert row["site"].startswith("transpose")
    [row] = report(build, "logs.h5", "--ranks", "0", "--from", "5ms", "--to", "15ms")["collectives"]
    assert pick(row, "calls ns wait_ns") == (1, 9, 5)


def test_the_matrix_says_what_it_leaves_out(build):
    rows = report(build, mixed_job())["data_moved"]
    assert [pick(row, "name count bytes in_matrix") for row in rows] == [
        ("point-to-point", 2, 2 * KIB, True), ("collectives", 4, 10 * MIB, False)]
    assert "Busiest pairs of ranks (point-to-point messages only)" in text(build, "logs.h5")


def test_a_non_blocking_collective_has_the_time_of_its_completion(build):
    job = started(2)
    for rank in job:
        rank.wait(5, 9, rank.icollective("Allreduce", 6 * rank.rank / 2, 4, bytes=100))
        request = rank.icollective("Bcast", 10, 10, root=0, bytes=50, persistent=True)
        for start in 20, 30:
            rank.start(start, start + 1, request)
            rank.wait(start + 2, start + 4, request)
    rows = report(build, finished(job, 40))["collectives"]
    assert [pick(row, "name calls bytes ns") for row in rows] == [
        ("MPI_Iallreduce", 2, 200, 13), ("MPI_Bcast_init", 4, 200, 12)]


def test_nccl_has_its_collectives_and_communicators(build):
    job = started(2)
    for rank in job:
        rank.nccl("AllReduce", 10 * rank.rank, 12, launch=(0, 0), bytes=2 * MIB)
    result = report(build, finished(job, 20))
    assert [pick(row, "name communicator size calls ns wait_ns bytes_per_second")
            for row in result["collectives"]] == [
        ("ncclAllReduce", "NCCL 0xc0", 2, 2, 14, 10, approx(1000 * MIB))]
    assert pick(result["communicators"][0], "name ranks bytes") == ("NCCL 0xc0", "0-1", 4 * MIB)
    assert [row["name"] for row in result["data_moved"]] == ["NCCL"]


def test_communicators_can_be_told_apart(build):
    job = started(4)
    comms = [job.comm(members, name="MPI_Comm_split") for members in ([0, 1], [2, 3])]
    comms += [job.comm(range(4), name="MPI_Cart_create") for _ in range(2)]
    comms += [job.comm(range(4), name="MPI_Comm_dup") for _ in range(30)]
    comms += [job.comm([rank], name="MPI_COMM_SELF") for rank in range(4)]
    comms += [job.comm(range(4), name="<rows>")]
    for time, comm in enumerate(comms):
        for member in comm.members:
            job[member].barrier(time, time + 0.5, comm=comm)
    rows = report(build, finished(job, 50))["communicators"]
    assert {row["name"]: row["calls"] for row in rows} == {
        "MPI_Comm_split of ranks 0-1": 2, "MPI_Comm_split of ranks 2-3": 2, "<rows>": 4,
        "MPI_Cart_create #1": 4, "MPI_Cart_create #2": 4, "MPI_Comm_dup (30 alike)": 120,
        "MPI_COMM_SELF": 4}


def test_a_file_for_each_step_is_one_row_of_the_text(build):
    def step(rank, start):
        file = file_of(rank, f"run7/snap{start // 10}.h5")
        file_call(rank, "open", start, start + 1, file)
        file_call(rank, "write_at_all", start + 1, start + 3, file, 2 * MIB)
        file_call(rank, "write_at", start + 3, start + 3.5, file, 8)
        file_call(rank, "sync", start + 4, start + 4.25, file)
        file_call(rank, "close", start + 5, start + 6, file)
    result = report(build, loop(step, 10))
    assert len(result["files"]) == 20 and not result["collectives"] + result["communicators"]
    assert pick(result.row("files", "run7/snap13.h5"),
                "calls bytes ns transfer_ns open_ns sync_ns") == (10, 4 * MIB + 16, 9.5, 5, 4, 0.5)
    [series] = result["file_series"]
    assert pick(series, "name first files transfers small_transfers independent_transfers") == (
        "run7/snap*.h5", "run7/snap0.h5", 20, 80, 40, 40)
    assert "snap13" not in text(build, "logs.h5")


def test_files_of_a_log_without_their_names(build):
    job = started(2)
    for rank in job:
        file_call(rank, "open", 0, 1, None)
        file_call(rank, "write_at", 1, 3, file_of(rank, "MPI_File_open"), 100)
    rows = report(build, finished(job, 5))["files"]
    assert [pick(row, "name calls bytes ns") for row in rows] == [
        ("(name not recorded)", 4, 200, 6)]


def test_real_files_have_their_names_and_all_their_calls(mpi):
    name = "<b>it's \"=1\" ü\x1b.dat"
    mpi.profile(2, mpi.program("named_files"), name)
    result = report(mpi.build, "logs")
    assert {row["name"]: pick(row, "calls bytes") for row in result["files"]} == {
        "absent": (2, 0), name: (8, 2), "second": (8, 32), "rank0": (2, 0), "rank1": (2, 0),
        **{f"step{step}.h5": (6, 200000) for step in (9, 10, 11)}}
    assert sum(row["ns"] for row in result["files"]) == sum(
        row["total_ns"] for row in result["calls"] if row["name"] != "MPI_Finalize")
    assert {"step*.h5", "rank*"} <= {row["name"] for row in result["file_series"]}
    assert "\x1b" not in text(mpi.build, "logs")


def test_ranges_have_their_time_in_mpi_and_their_waiting(build):
    job = started(2)
    for rank in job:
        rank.range("step", 0, 30)
        rank.range("step", 1, 29)
        rank.range("sum", 2, 20)
        rank.range("idle", 21, 22)
        rank.thread(1).range("worker", 0, 30)
        rank.allreduce(4 + 10 * rank.rank, 16)
        rank.barrier(25, 26)
    result = report(build, finished(job, 40))
    assert {row["name"]: pick(row, "mean_mpi_ns mean_wait_ns") for row in result["ranges"]} == {
        "step": (8, 5), "sum": (7, 5), "idle": (0, 0), "worker": (0, 0)}
    part = report(build, "logs.h5", "--from", "10ms", "--to", "15ms", "--ranks", "0")
    assert pick(part.row("ranges", "sum"), "mean_mpi_ns mean_wait_ns") == (5, 4)
