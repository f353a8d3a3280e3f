"""Runs that hung or were killed, and logs with gaps."""
from merge.checks import merge, pairs, start_ms
from synthetic.logs import ANY, Job


def waits(timeline):
    pending = timeline.pending
    return list(zip(pending["rank"], timeline.mpi.text("name")[pending["mpi"]],
                    pending.text("kind"), pending["peer"],
                    start_ms(timeline.mpi, pending["posted"])))


def test_a_deadlock_shows_what_each_rank_waited_for(build):
    job = Job(5)
    job[0].recv(1, None, source=1)
    job[1].wait(5, None, job[1].irecv(1, 2, 0, tag=1, asked=(ANY, 1)), job[1].isend(3, 4, 2))
    job[2].barrier(1, None)
    job[3].sendrecv(1, None, to=0, source=2, tag=9)
    job[4].call("MPI_File_read", 1, None, "file_io")
    for rank in job:
        rank.killed(9000)
    timeline = merge(build, job.write("logs"))
    assert waits(timeline) == [
        (0, "MPI_Recv", "recv", 1, 1), (1, "MPI_Waitall", "recv", -1, 1),
        (1, "MPI_Waitall", "send", 2, 3), (2, "MPI_Barrier", "collective", -1, 1),
        (3, "MPI_Sendrecv", "send", 0, 1), (3, "MPI_Sendrecv", "recv", 2, 1),
        (4, "MPI_File_read", "other", -1, 1)]
    assert set(timeline.mpi.end_ns()[timeline.pending["mpi"]]) == {9000 * 10**6}
    assert list(timeline.pending["collective"]) == [-1, -1, -1, 0, -1, -1, -1]
    assert not timeline.ranks["complete"].any() and "ranks 0-4" in timeline.said


def test_a_polling_thread_waits_for_all_outstanding_requests(build):
    job = Job(4)
    for rank in job[0], job[1], job[2]:
        rank.wait(2, 3, rank.isend(0, 1, 3))
        rank.thread(1).irecv(4, 5, 3)
    job[0].polls(6, 8999, calls=1000, inside=1)
    job[1].polls(6, 7, calls=1000, inside=1)  # and then it went on computing
    job[2].wait(6, None, name="MPI_Waitany")
    job[3].polls(6, 8999, calls=1000, inside=1, name="MPI_Iprobe", source=1)
    for rank in job:
        rank.killed(9000)
    assert waits(merge(build, job.write("logs"))) == [
        (0, "MPI_Test", "recv", 3, 4), (2, "MPI_Waitany", "recv", 3, 4),
        (3, "MPI_Iprobe", "recv", 1, 6)]


def test_what_follows_a_gap_is_matched(build):
    job = Job(2)
    for time in 0, 10, 20:
        job[1].recv(time, time + 2, 0)
        job[1].barrier(time + 3, time + 4)
    for time in 0, 20:
        job[0].send(time, time + 1, 1)
        job[0].barrier(time + 3, time + 4)
    job[0].gap(10)
    timeline = merge(build, job.write("logs"))
    assert set(pairs(timeline)) == {(0, 0), (None, 10), (20, 20)}
    assert list(timeline.mpi.where(name="MPI_Barrier")["collective"]) == [0, 2, 0, 1, 2]
    assert "rank 0: some MPI calls are missing" in timeline.said


def test_a_thread_whose_gap_never_ends_stops_the_matching_of_all(build):
    job = Job(2)
    job[0].thread(1).send(0, 1, 1)
    job[0].thread(1).gap(2)
    job[0].send(5, 6, 1)
    job[1].recv(0, 2, 0)
    job[1].recv(3, 7, 0)
    assert set(pairs(merge(build, job.write("logs")))) == {(0, 0), (None, 3), (5, None)}


def test_a_gap_among_the_gpu_s_records_leaves_mpi_alone(build):
    job = Job(2)
    job[0].thread(1).kernel("first", 1, 2)
    job[0].thread(1).gap(3)
    job[0].send(5, 6, 1)
    job[1].recv(3, 7, 0)
    timeline = merge(build, job.write("logs"))
    assert pairs(timeline) == [(5, 3)] and "has gaps" in timeline.said


def test_a_call_cut_by_a_gap_is_not_taken_for_a_hang(build):
    job = Job(1)
    job[0].barrier(1, None)
    job[0].gap(2)
    job[0].killed(5000)
    timeline = merge(build, job.write("logs"))
    assert not len(timeline.pending) and list(timeline.mpi["duration_ns"]) == [0]


def test_a_message_that_runs_backwards_is_reported(build):
    job = Job(2)
    job[1].recv(0, 1, 0)
    job[0].send(2, 3, 1)
    assert "arrive before they are sent" in merge(build, job.write("logs")).said


def test_noisy_clock_readings_do_not_reorder_the_ranks_of_a_host(build):
    """The message takes 3 ns, and the two logs' readings are 80 ns apart."""
    job = Job(2, unit=1)
    job[0].send(5000, 5001, 1)
    job[1].recv(4000, 5003, 0)
    for rank, noise in (job[0], 40), (job[1], -40):
        def clock(true_ns, exact=rank.process.clock, noise=noise):
            kind, ticks, fields = exact(true_ns)
            return kind, ticks, dict(raw_ns=fields["raw_ns"] + noise, error_ns=40)
        rank.process.clock = clock
        rank.ticks(10**9)
    timeline = merge(build, job.write("logs"))
    assert timeline.mpi.end_ns()[1] - timeline.mpi["start_ns"][0] == 3


def test_ticks_that_change_their_rate_are_followed(build):
    job = Job(1)
    job[0].process.host.ticks = lambda ns: 10**12 + ns + 2 * max(ns - 10**9, 0)
    job[0].barrier(500, 1500)
    job[0].barrier(2500, 3000)
    timeline = merge(build, job.write("logs"))
    assert list(timeline.mpi["start_ns"]) == [500 * 10**6, 2500 * 10**6]
    assert list(timeline.mpi["duration_ns"]) == [1000 * 10**6, 500 * 10**6]
