"""MPI's rules for pairing messages, requests and collectives, on logs whose answers are known."""
import random

import pytest

from merge.checks import merge, pairs, start_ms
from synthetic.logs import (ANY, CANCELLED, NONBLOCKING, PARTITIONED, PERSISTENT, PROC_NULL, ROOT,
                            US, Job, Request)


@pytest.fixture
def job():
    return Job(2)


@pytest.fixture
def merged(build):
    return lambda job, **options: merge(build, job.write("logs", **options))


def envelopes(table):
    return [(row.peer, row.tag, row.bytes) for row in table.rows()]


def test_a_message_has_all_four_ends_and_its_bytes_count_once_on_each_side(job, merged):
    job[0].wait(3, 4, job[0].isend(1, 2, to=1, tag=7, bytes=800))
    job[1].wait(5, 6, job[1].irecv(0, 0.5, source=0, tag=7, bytes=800))
    timeline = merged(job)
    assert pairs(timeline, "send", "send_done", "recv_post", "recv") == [(1, 3, 0, 5)]
    assert envelopes(timeline.mpi) == [(1, 7, 800), (1, 7, -1), (0, 7, 800), (0, 7, -1)]
    message, = timeline.messages.rows()
    assert (message.src, message.dst, message.tag, message.bytes) == (0, 1, 7, 800)
    functions = timeline.functions.where(name="MPI_Irecv")
    assert (functions.text("role"), functions.text("mode")) == (["recv"], ["nonblocking"])


def test_receives_pair_in_the_order_of_posting_not_of_completion(job, merged):
    first, second = job[1].irecv(0, 1, 0), job[1].irecv(2, 3, 0)
    job[0].send(4, 5, 1)
    job[0].send(6, 7, 1)
    job[1].wait(8, 9, second)
    job[1].wait(10, 11, first)
    assert pairs(merged(job)) == [(4, 10), (6, 8)]


def test_tags_and_communicators_overtake_each_other(job, merged):
    copy = job.comm([0, 1])
    for time, tag, comm in (0, 1, None), (2, 2, None), (4, 1, copy), (6, 1, None):
        job[0].send(time, time + 1, 1, tag, comm=comm)
    for time, tag, comm in (10, 1, copy), (12, 2, None), (14, 1, None), (16, 1, None):
        job[1].recv(time, time + 1, 0, tag, comm=comm)
    assert pairs(merged(job)) == [(4, 10), (2, 12), (0, 14), (6, 16)]


def test_a_wildcard_shows_what_it_received_however_much_later(job, merged):
    request = job[1].irecv(0, 1, source=0, tag=9, bytes=64, asked=(ANY, ANY))
    for time in range(2, 5000):
        job[1].call("MPI_Comm_free", time, time + 0.5)
    job[0].send(5000, 5001, 1, tag=9, bytes=64)
    job[1].wait(5002, 5003, request)
    timeline = merged(job)
    assert envelopes(timeline.mpi.where(name="MPI_Irecv")) == [(0, 9, 64)]
    assert pairs(timeline) == [(5000, 5002)]


def test_small_sends_share_a_handle(job, merged):
    for time in 0, 2, 4:
        job[0].isend(time, time + 1, 1, handle=77)
        job[1].recv(20 + time, 21 + time, 0)
    job[0].wait(6, 7, Request(77), Request(77), done=[1], name="MPI_Waitsome")
    job[0].wait(8, 9, Request(77))
    job[0].wait(10, 11, Request(77))
    assert pairs(merged(job), "send", "send_done") == [(0, 8), (2, 6), (4, 10)]


def test_another_thread_reuses_a_handle_before_the_wait_for_it_returns(job, merged):
    main, other = job[1], job[1].thread(1)
    main.wait(2, 20, main.irecv(0, 1, 0, tag=1, handle=5))
    job[1].thread(2).wait(12, 13, other.irecv(10, 11, 0, tag=2, handle=5))
    job[0].send(3, 4, 1, tag=1)
    job[0].send(5, 6, 1, tag=2)
    timeline = merged(job)
    assert pairs(timeline) == [(3, 2), (5, 12)]
    assert list(timeline.mpi.where(rank=1)["thread"]) == [0, 0, 1, 2]


def test_receives_posted_at_once_by_two_threads_never_pair_backwards(job, merged):
    job[1].recv(0, 11, 0)
    job[1].thread(1).recv(1, 3, 0)
    job[0].send(2, 2.5, 1)
    job[0].send(10, 10.5, 1)
    assert pairs(merged(job)) == [(2, 1), (10, 0)]


def test_each_start_of_a_persistent_request_is_a_message(job, merged):
    send = job[0].send_init(0, 1, 1, bytes=100)
    receive = job[1].recv_init(0, 1, 0, tag=0, bytes=100, asked=(ANY, ANY))
    for rank, request in (job[0], send), (job[1], receive):
        rank.wait(1.5, 1.6, request)  # inactive
        for time in 2, 6:
            rank.start(time, time + 1, request)
            rank.wait(time + 2, time + 3, request)
    timeline = merged(job)
    assert pairs(timeline, "send", "send_done", "recv_post", "recv") == [(2, 4, 2, 4), (6, 8, 6, 8)]
    assert list(timeline.mpi["bytes"]) == [-1, -1, 100, -1, 100, -1] * 2


def test_startall_shows_what_it_sends_or_else_what_it_receives(job, merged):
    requests = [job[0].send_init(t, t + .5, 1, tag=t, bytes=10 + t) for t in (0, 1)]
    job[0].start(2, 3, *requests, job[0].recv_init(1.6, 1.7, 1))
    requests = [job[1].recv_init(t, t + .5, 0, tag=t, bytes=10 + t) for t in (0, 1)]
    job[1].start(2, 3, *requests)
    job[1].wait(4, 5, *requests)
    assert list(merged(job).mpi.where(name="MPI_Startall")["bytes"]) == [21, 21]


def test_partitioned_requests_pair_in_the_order_of_their_making(job, merged):
    flags = PERSISTENT | PARTITIONED
    sends = [job[0].isend(t, t + 1, 1, name="MPI_Psend_init", flags=flags) for t in (0, 2)]
    receives = [job[1].irecv(t, t + 1, 0, name="MPI_Precv_init", flags=flags) for t in (0, 2)]
    job[0].send(4, 5, 1)
    for time, send, receive in zip((6, 8), sends, reversed(receives)):
        job[0].start(time, time + 1, send)
        job[1].start(time, time + 1, receive)
        job[1].wait(time + 10, time + 11, receive)
    job[1].recv(30, 31, 0)
    assert pairs(merged(job), "send", "recv_post") == [(8, 6), (6, 8), (4, 30)]


def test_a_failed_making_of_a_partitioned_request_takes_no_number(job, merged):
    flags = PERSISTENT | PARTITIONED
    job[1].call("MPI_Precv_init", 0, 1, "recv", flags, on=(None, 0, 0),
                leave=("EXIT_FAILED", dict(code=1)))
    send = job[0].isend(2, 3, 1, name="MPI_Psend_init", flags=flags)
    receive = job[1].irecv(2, 3, 0, name="MPI_Precv_init", flags=flags)
    job[0].start(4, 5, send)
    job[1].start(6, 7, receive)
    job[1].wait(8, 9, receive)
    assert pairs(merged(job), "send", "recv_post") == [(4, 6)]


def test_a_matched_receive_whose_probe_is_not_in_the_log_shows_its_bytes(job, merged):
    job[1].call("MPI_Mrecv", 0, 1, "matched_recv", before=[("MESSAGE", dict(handle=1))],
                after=[("RECEIVED", dict(source=0, tag=4, bytes=16))])
    assert list(merged(job).mpi.where(name="MPI_Mrecv")["bytes"]) == [16]


def test_a_matched_probe_takes_its_message(job, merged):
    status = [("RECEIVED", dict(source=0, tag=4, bytes=16))]
    for time, handle in (2, 1), (4, 2):
        job[0].send(time - 2, time - 1, 1, tag=4, bytes=16)
        job[1].request("MPI_Mprobe", time, time + 1, "matched_probe", 0, (None, ANY, ANY),
                       handle=handle, after=status)
    job[0].send(5, 6, 1, tag=4, bytes=16)
    job[1].probe(6, 7, 0, tag=4)
    job[1].recv(8, 9, 0, tag=4, bytes=16)
    job[1].call("MPI_Mrecv", 10, 11, "matched_recv", before=[("MESSAGE", dict(handle=2))],
                after=status)
    request = job[1].request("MPI_Imrecv", 12, 13, "matched_recv", NONBLOCKING, None, handle=1,
                             status=(0, 4, 16), before=[("MESSAGE", dict(handle=1))])
    job[1].wait(14, 15, request)
    timeline = merged(job)
    assert pairs(timeline, "send", "recv_post", "recv") == [(0, 2, 14), (2, 4, 10), (5, 8, 8)]
    assert envelopes(timeline.mpi.where(rank=1)) == \
        [(0, 4, b) for b in (-1, -1, -1, 16, 16, 16, -1)]


def test_cancelled_failed_and_null_transfers_are_no_messages(job, merged):
    cancelled = job[1].irecv(0, 1, 0, bytes=CANCELLED)
    job[1].on_requests("MPI_Cancel", "cancel", 2, 3, [cancelled])
    job[1].wait(4, 5, cancelled)
    forgotten = job[1].irecv(6, 7, 0, asked=(ANY, ANY))
    job[1].on_requests("MPI_Cancel", "cancel", 8, 9, [forgotten])
    job[1].on_requests("MPI_Request_free", "request_free", 10, 11, [forgotten])
    job[1].recv(12, 13, PROC_NULL)
    job[0].send(12, 13, PROC_NULL)
    job[0].call("MPI_Send", 14, 15, "send", on=(None, 1, 0), leave=("EXIT_FAILED", dict(code=5)))
    job[0].send(16, 17, 1)
    job[1].recv(18, 19, 0)
    assert pairs(merged(job)) == [(16, 18)]


def test_a_send_cancelled_unchecked_leaves_its_channel_unmatched(job, merged):
    request = job[0].isend(0, 1, 1)
    job[0].on_requests("MPI_Cancel", "cancel", 2, 3, [request])
    job[0].on_requests("MPI_Request_free", "request_free", 4, 5, [request])
    for time, tag in (6, 0), (8, 1):
        job[0].send(time, time + 1, 1, tag)
        job[1].recv(time, time + 1, 0, tag)
    timeline = merged(job)
    assert set(pairs(timeline)) == {(0, None), (6, None), (None, 6), (8, 8)}
    assert "cancelled" in timeline.said


def test_a_sendrecv_to_nobody_is_a_receive(job, merged):
    job[0].send(0, 1, 1, tag=3, bytes=24)
    job[1].call("MPI_Sendrecv", 0, 2, "sendrecv", on=(None, PROC_NULL, 5),
                before=[("SOURCE", dict(peer=ANY, tag=3))], leave=("EXIT_BYTES", dict(bytes=0)),
                after=[("RECEIVED", dict(source=0, tag=3, bytes=24))])
    timeline = merged(job)
    assert envelopes(timeline.mpi) == [(1, 3, 24), (0, 3, 24)] and pairs(timeline) == [(0, 0)]


def test_freed_requests_still_move_their_messages(job, merged):
    for rank, request in (job[0], job[0].isend(0, 1, 1)), (job[1], job[1].irecv(0, 1, 0)):
        rank.on_requests("MPI_Request_free", "request_free", 2, 3, [request])
    job[0].send(4, 5, 1)
    job[1].recv(6, 7, 0)
    assert pairs(merged(job), "send", "send_done", "recv") == [(0, None, None), (4, 4, 6)]


def test_a_wildcard_that_never_completes_leaves_its_kind_unmatched(job, merged):
    job[1].irecv(0, 1, 0, asked=(ANY, 1))
    for time, tag in (2, 1), (4, 1), (6, 2):
        job[0].send(time, time + 1, 1, tag)
    job[1].recv(8, 9, 0, tag=1)
    job[1].recv(10, 11, 0, tag=2)
    timeline = merged(job)
    assert pairs(timeline) == [(None, 8), (6, 10), (2, None), (4, None)]
    assert "wildcard" in timeline.said


def test_peers_and_roots_are_world_ranks(merged):
    job = Job(4)
    backwards, bridge = job.comm([3, 1], name="backwards"), job.comm([0, 2], [3, 1])
    job[3].send(0, 1, 1, comm=backwards)
    job[1].recv(0, 2, 0, comm=backwards)
    job[2].sendrecv(3, 4, 0, 0, comm=bridge)
    job[3].sendrecv(3, 4, 1, 1, comm=bridge)
    for rank, root in enumerate((PROC_NULL, 1, ROOT, 1)):
        job[rank].collective("Bcast", 5, 6, root, comm=bridge)
    timeline = merged(job)
    assert [(m.src, m.dst) for m in timeline.messages.rows()] == [(3, 1), (3, 2), (2, 3)]
    assert not len(timeline.unmatched())
    broadcast = timeline.mpi.where(name="MPI_Bcast")
    assert list(broadcast["peer"]) == [-1, 2, 2, 2] and set(broadcast["collective"]) == {0}
    comm = timeline.comms.rows()[broadcast["comm"][0]]
    assert comm.second_group == 2
    assert list(timeline.comm_members["rank"][comm.first:comm.first + comm.size]) == [0, 2, 3, 1]


def test_a_communicator_without_a_key_is_left_unmatched(job, merged):
    comm = job.comm([0, 1])
    comm.key = 0
    job[0].send(0, 1, 1, comm=comm)
    job[0].send(2, 3, 1)
    job[1].recv(4, 5, 0, comm=comm)
    job[1].recv(6, 7, 0)
    assert set(pairs(merged(job))) == {(0, None), (None, 4), (2, 6)}


def test_members_share_the_number_of_a_collective(merged):
    job = Job(3)
    pair = job.comm([1, 2])
    for rank in job:
        rank.barrier(0, 1)
        if rank.rank:
            rank.allreduce(2, 3, comm=pair)
        rank.wait(6, 7, rank.icollective("Reduce", 4, 5, root=1))
    timeline = merged(job)
    assert list(timeline.mpi["collective"]) == [0, 1, -1] + [0, 2, 1, -1] * 2
    done = timeline.completions
    assert list(done["collective"]) == [1] * 3 and list(done["made"]) == list(done["start"])
    assert start_ms(timeline.mpi, done["done"]) == [6] * 3


def test_persistent_collectives_may_start_in_any_order(job, merged):
    for rank, order in (job[0], 1), (job[1], -1):
        made = [rank.icollective(name, time, time + 1, persistent=True)
                for time, name in ((0, "Barrier"), (2, "Allreduce"))]
        for time in 4, 8:
            rank.start(time, time + 1, *made[::order])
            rank.wait(time + 2, time + 3, *made)
    timeline = merged(job)
    done = timeline.completions
    parts = list(zip(done["collective"], start_ms(timeline.mpi, done["made"]),
                     start_ms(timeline.mpi, done["start"])))
    assert sorted(parts[:4]) == sorted(parts[4:]) == [(0, 0, 4), (1, 0, 8), (2, 2, 4), (3, 2, 8)]


def test_a_run_of_polls_is_one_row_however_often_it_was_written(job, merged):
    job[0].polls(2, 3, calls=5, inside=.5, name="MPI_Iprobe", source=1, tag=6)
    job[0].polls(1, 4, calls=10, inside=1)
    job[0].polls(1, 9, calls=10**7, inside=2)
    job[0].groups[:] = [(0, group) for _, group in job[0].groups]  # as written, not by start
    job[0].call("MPI_Comm_free", 10, 11)
    rows = [(r.start_ns, r.duration_ns, r.calls, r.between_ns, r.peer, r.tag)
            for r in merged(job).mpi.rows()]
    assert rows[:2] == [(10**6, 8 * 10**6, 10**7, 6 * 10**6, -1, -1),
                        (2 * 10**6, 10**6, 5, 500000, 1, 6)]
    assert len(rows) == 3


def test_messages_to_and_from_absent_ranks_keep_their_known_end(merged):
    job = Job(4)
    job[1].sendrecv(0, 1, to=3, source=0, tag=2)
    timeline = merged(job, ranks=[1])
    assert [(m.src, m.dst, m.send, m.recv) for m in timeline.messages.rows()] == \
        [(0, 1, -1, 0), (1, 3, 0, -1)]
    assert list(timeline.ranks["recorded"]) == [0, 1, 0, 0]
    for column in "dropped", "clock_offset_ns", "clock_error_ns":
        assert list(timeline.ranks[column]) == [-1, 0, -1, -1]
    assert "ranks 0,2-3" in timeline.said and "ranks 0,2-3" in timeline.all_notes()


@pytest.mark.parametrize("stray_tag", [0, 2], ids=["received", "never received"])
def test_receives_whose_sends_come_tens_of_thousands_later(build, stray_tag):
    job, count = Job(2, unit=US), 17000
    for time in range(count):
        job[0].send(time, time + .5, 1, stray_tag)
    job[0].send(count, count + .5, 1, tag=1)
    job[0].send(count + 1, count + 2, 1, tag=1)
    stop, _, _ = (job[1].irecv(time, time + .1, 0, tag) for time, tag in ((0, 1), (.2, 1), (.4, 9)))
    for time in range(1, 1 + count * (stray_tag == 0)):
        job[1].recv(time, time + .5, 0)
    job[1].wait(count + 3, count + 4, stop)
    found = pairs(merge(build, job.write("logs")), "send", "recv_post", "recv")
    assert found[0] == (17, 0, 17.003) and found[-1] == (17.001, .0002, None)
    assert found[1:-1] == [(time / 1000, *[None if stray_tag else (time + 1) / 1000] * 2)
                           for time in range(count)]


@pytest.mark.parametrize("seed", range(2))
def test_thousands_of_requests_completed_in_random_order(build, seed):
    """Each message's size identifies it, and all that waits is forced into scratch files."""
    chance, job, count = random.Random(seed), Job(3, unit=US), 6000
    plan = [(chance.randrange(1, 3), chance.randrange(40), size) for size in range(count)]
    for time, (source, tag, size) in enumerate(plan):
        job[source].send(time, time + .5, 0, tag, size)
    by_tag = sorted(plan, key=lambda message: -message[1])
    requests = [job[0].irecv(time, time + .5, *message, asked=chance.choice([None, (ANY, ANY)]))
                for time, message in enumerate(by_tag)]
    for time, request in enumerate(chance.sample(requests, count), count):
        job[0].thread(time % 3).test(time, time + .5, request)
    timeline = merge(build, job.write("logs"), "--memory", "0")
    messages, sizes = timeline.messages, timeline.mpi["bytes"]
    assert len(messages) == count and not len(timeline.unmatched())
    assert (sizes[messages["send"]] == sizes[messages["recv_post"]]).all()
    assert (timeline.mpi["tag"][messages["recv"]] == messages["tag"]).all()
