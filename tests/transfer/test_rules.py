"""The findings on the time of MPI and NCCL themselves, on synthetic loops. Times are in ms."""
import pytest
from pytest import approx

from analysis.reports import report
from synthetic.logs import MS
from transfer.jobs import KIB, MIB, STEPS, file_call, file_of, loop, only_finding

RULES = {"collective_bound", "io_bound", "small_messages", "message_bound"}


def series(start, count, each):
    return [(start + i * each, start + (i + 1) * each) for i in range(count)]


@pytest.mark.parametrize("name, size, limit, remedy", [
    ("Alltoall", MIB, "Bandwidth", "transposed"), ("Alltoall", 64, "Latency", "several fields"),
    ("Allreduce", MIB, "Bandwidth", "narrower type"), ("Allreduce", 8, "Latency", "pipelined"),
    ("Allgather", MIB, "Bandwidth", "Leave the data spread"),
    ("Bcast", MIB, "Bandwidth", "only what has changed"), ("Bcast", 8, "Latency", "one buffer")])
def test_a_collective_gets_its_own_remedy(build, name, size, limit, remedy):
    root = 0 if name == "Bcast" else -1
    result = report(build, loop(
        lambda rank, start: rank.collective(name, start + 6, start + 10, root, size), 10))
    saving, said, advice = only_finding(result, "collective_bound")
    assert saving == approx(2 * STEPS)
    assert f"MPI_{name} takes 80.0 ms" in said and f"{limit} limits it" in said
    assert "MPI_COMM_WORLD" in said and "assumes that half" in said and remedy in advice
    finding = result["findings"][0]
    assert finding["end_ns"] - finding["start_ns"] == 4 * MS and 50 < finding["start_ns"] / MS < 150


@pytest.mark.parametrize("name, remedy", [("Barrier", "Remove"), ("Comm_split", "keep it")])
def test_a_collective_without_data_can_go(build, name, remedy):
    job = loop(lambda rank, start: rank.collective(name, start + 7, start + 10, bytes=0), 10)
    saving, _, advice = only_finding(report(build, job), "collective_bound")
    assert saving == approx(3 * STEPS) and remedy in advice


def test_reductions_that_follow_each_other_are_joined(build):
    def step(rank, start):
        for times in series(start + 6, 40, 0.1):
            rank.allreduce(*times)
    saving, said, _ = only_finding(report(build, loop(step, 10)), "collective_bound")
    assert saving == approx(3.9 * STEPS, rel=0.01) and "40 at a time" in said


def test_several_collectives_share_a_finding(build):
    def step(rank, start):
        rank.collective("Alltoall", start + 3, start + 4.5, bytes=MIB)
        rank.allreduce(start + 8, start + 9)
    saving, said, _ = only_finding(report(build, loop(step, 10)), "collective_bound")
    assert saving == approx(1.25 * STEPS) and said.index("MPI_Alltoall") < said.index("MPI_Allred")


@pytest.mark.parametrize("hidden", [False, True])
def test_nccl_counts_only_where_nothing_hides_it(build, hidden):
    def step(rank, start):
        rank.kernel("work", start, start + (10 if hidden else 6), launch=(start, start))
        rank.nccl("AllReduce", start + (1 if hidden else 6), start + (5 if hidden else 10),
                  launch=(start + hidden, start + hidden), stream=7 + hidden, bytes=64 * MIB)
        rank.synchronize(start + 1, start + 10)
    result = report(build, loop(step, 10))
    if hidden:
        assert not result.rules()
    else:
        saving, said, advice = only_finding(result, "collective_bound")
        assert saving == approx(2 * STEPS, rel=0.06) and "NCCL 0xc0" in said and "bfloat" in advice


def late_rank(rank, start):
    rank.allreduce(start + 2 + 7.9 * rank.rank, start + 10)


def root_held_by_a_late_rank(rank, start):
    rank.collective("Bcast", start + 2 + 7.9 * (rank.rank != start // 10 % 2), start + 10,
                    root=start // 10 % 2, bytes=MIB)


@pytest.mark.parametrize("step", [late_rank, root_held_by_a_late_rank])
def test_waiting_is_not_the_collectives_time(build, step):
    assert not RULES & set(report(build, loop(step, 10)).rules())


def test_a_few_stalls_are_not_the_collectives_time(build):
    job = loop(lambda rank, start: rank.allreduce(start, start + (0.01 if start % 50 else 9)), 10)
    assert not RULES & set(report(build, job).rules())


def test_sends_that_a_busy_machine_holds_up_are_not_the_networks_time(build):
    def step(rank, start):
        end = start + (10 if start % 40 == 0 else 2.05)
        (rank.recv if rank.rank else rank.send)(start + 2, end, 1 - rank.rank, bytes=90 * KIB)
    assert not RULES & set(report(build, loop(step, 10)).rules())


def test_a_call_whose_partner_left_no_log_is_not_judged(build):
    def step(rank, start):
        rank.allreduce(start + 1, start + 4)
        rank.sendrecv(start + 5, start + 10, (rank.rank + 1) % 3, (rank.rank + 2) % 3, bytes=MIB)
    assert not RULES & set(report(build, loop(step, 10, 3).write("logs", [0])).rules())


def blocking(rank, start):
    for times in series(start + 6, 50, 0.08):
        rank.sendrecv(*times, 1 - rank.rank, 1 - rank.rank)


def all_at_once(rank, start):
    requests = [post(*times, 1 - rank.rank) for post, first in ((rank.irecv, 6), (rank.isend, 7))
                for times in series(start + first, 50, 0.02)]
    rank.wait(start + 8, start + 10, *requests)


def persistent(rank, start):
    requests = [make(start + 6, start + 6, 1 - rank.rank) for _ in range(50)
                for make in (rank.recv_init, rank.send_init)]
    rank.start(start + 6, start + 8, *requests)
    rank.wait(start + 8, start + 10, *requests)


def one_sided(rank, start):
    for times in series(start + 6, 50, 0.08):
        rank.call("MPI_Put", *times, "one_sided", on=(None, 1 - rank.rank, -1),
                  leave=("EXIT_BYTES", dict(bytes=8)))


@pytest.mark.parametrize("step", [blocking, all_at_once, persistent, one_sided])
def test_small_messages_to_one_peer_are_packed(build, step):
    result = report(build, loop(step, 10))
    finding = result["findings"][0]
    assert RULES & set(result.rules()) == {finding["rule"]} == {"small_messages"}
    assert finding["ns"] / MS == approx(3.92 * STEPS, rel=0.01)
    assert "2000 " in finding["text"] and "of 8 B" in finding["text"]
    assert "50 at a time" in finding["text"]


def test_small_messages_to_different_peers_cannot_be_packed(build):
    def step(rank, start):
        for distance, times in enumerate(series(start + 2, 5, 1.6), 1):
            rank.sendrecv(*times, (rank.rank + distance) % 6, (rank.rank - distance) % 6)
    assert "small_messages" not in report(build, loop(step, 10, 6)).rules()


def large_put(rank, start):
    rank.call("MPI_Put", start + 6, start + 6, "one_sided", on=(None, 1 - rank.rank, -1),
              leave=("EXIT_BYTES", dict(bytes=MIB)))
    rank.call("MPI_Win_fence", start + 6, start + 10, "barrier", on=(None, -1, -1))


def large_send(rank, start):
    (rank.recv if rank.rank else rank.send)(start + 6, start + 10, 1 - rank.rank, bytes=MIB)


def probes(rank, start):
    rank.polls(start + 2, start + 10, 1000, 4, name="MPI_Iprobe", source=1 - rank.rank, idle=0)


def detaching(rank, start):
    rank.call("MPI_Buffer_detach", start + 6, start + 10)


@pytest.mark.parametrize("step, words", [
    (large_put, "40 one-sided transfers of 1.00 MiB"), (large_send, "20 messages of 1.00 MiB"),
    (probes, "MPI_Iprobe"), (detaching, "MPI_Buffer_detach")])
def test_any_other_time_in_mpi_is_accounted_for(build, step, words):
    saving, said, _ = only_finding(report(build, loop(step, 10)), "message_bound")
    assert saving == approx(2 * STEPS) and words in said


def test_small_writes_would_go_as_fast_as_the_large_ones(build):
    def step(rank, start):
        file = file_of(rank, f"out{start // 10}.h5")
        file_call(rank, "write_at_all", start + 5, start + 5.5, file, 4 * MIB)
        for times in series(start + 6, 40, 0.1):
            file_call(rank, "write_at", *times, file, 20 * KIB)
    saving, said, advice = only_finding(report(build, loop(step, 10)), "io_bound")
    assert saving == approx((4 - 0.5 * 800 / 4096) * STEPS, rel=0.01)
    assert "out0.h5 and 19 more like it" in said and "7.81 GiB a second" in said
    assert "1600 small independent writes of 20.0 KiB" in said and "write_all" in advice


@pytest.mark.parametrize("name, words", [
    ("open", "Opening and closing"), ("close", "Opening and closing"), ("sync", "MPI_File_sync"),
    ("read_at_all", "collective reads of 8.00 MiB"), ("iwrite_at", "independent writes of 8.00")])
def test_every_call_on_a_file_counts(build, name, words):
    def step(rank, start):
        request = file_call(rank, name, start + 6, start + (6 if name[0] == "i" else 10),
                            file_of(rank, "<state>"), 8 * MIB if "_at" in name else None)
        if request:
            rank.wait(start + 6, start + 10, request)
    saving, said, _ = only_finding(report(build, loop(step, 10)), "io_bound")
    assert saving == approx(2 * STEPS) and words in said and "<state>" in said


def test_the_others_wait_for_the_io_and_not_for_a_straggler(build):
    def step(rank, start):
        if rank.rank == 0:
            file_call(rank, "write_at", start + 4, start + 10, file_of(rank, "all"), 8 * MIB)
        rank.barrier(start + (10 if rank.rank == 0 else 4), start + 10)
    saving, said, advice = only_finding(report(build, loop(step, 10, 4)), "io_bound")
    assert saving == approx(3 * STEPS) and "on rank 0" in said and "every rank" in advice


@pytest.mark.parametrize("caller, rules", [("libhdf5.so.103", ["io_bound"]),
                                           ("app", ["straggler"])])
def test_a_librarys_time_between_small_writes_is_the_ios(build, caller, rules):
    def step(rank, start):
        for first, _ in series(start + 4, 100 * (rank.rank == 0), 0.06):
            file_call(rank, "write_at", first, first + 0.001, file_of(rank, "all"), 8, site=caller)
        rank.barrier(start + (10 if rank.rank == 0 else 4), start + 10)
    result = report(build, loop(step, 10))
    assert result.rules() == rules
    if rules == ["io_bound"]:
        assert result["findings"][0]["ns"] / MS == approx(5.94 * STEPS, rel=0.02)


def test_a_little_of_everything_is_healthy(build):
    def step(rank, start):
        for times in series(start + 90, 20, 0.1):
            rank.sendrecv(*times, 1 - rank.rank, 1 - rank.rank)
        rank.collective("Alltoall", start + 93, start + 96, bytes=MIB)
        file_call(rank, "write_at", start + 97, start + 100, file_of(rank, "log"), 80)
    assert report(build, loop(step, 100)).rules() == []
