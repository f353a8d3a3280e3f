"""Random programs, and a simulator that runs one forwards: an oracle that shares no method with
the report, which works backwards from the logs. Times are in ns."""
import random
from collections import Counter, defaultdict

from synthetic.logs import ANY, Job
from waits.test_one_sided import Window

WAIT_KINDS = {"Barrier": "wait_at_barrier", "Allreduce": "wait_at_nxn", "Bcast": "late_broadcast",
              "Reduce": "early_reduce", "Scan": "early_scan"}


def random_program(seed, steps=150, gpu=True, nccl=False, all_kinds=False):
    """Returns the number of ranks, and steps (a method of Simulation and its arguments)."""
    rng = random.Random(seed)
    size = rng.randint(2, 7)
    kinds = ["work"] * 5 + ["message"] * 3 + ["exchange", "collective", "overlapped", "delay"]
    kinds += ["launch"] * 3 + ["synchronize"] * 2 if gpu else []
    kinds += ["nccl"] * 4 if nccl else []
    kinds += ["poll", "neighbors", "epoch"] * 2 if all_kinds else []
    program = []
    for _ in range(steps):
        ranks = rng.sample(range(size), rng.randint(2, size))
        times = [rng.randint(2, 10 ** rng.randint(2, 6)) for _ in range(3)]
        program.append((rng.choice(kinds), ranks, times, rng.choice(list(WAIT_KINDS))))
    return size, program


class Simulation:
    """With `free_mpi`, calls take no time but for waiting. `delays` are mpiprof's own. With
    `threads`, each rank also has a listener, a thread that polls MPI and one that polls CUDA.
    `slower` has factors for "network", ("rank", N), ("kernel", NAME) and ("range", NAME)."""

    def __init__(self, size, program, free_mpi=False, delays=False, threads=False, slower=None):
        self.job = Job(size, unit=1)
        self.slower = defaultdict(lambda: 1, {"network": 0} if free_mpi else slower or {})
        self.delays = delays
        self.now = [1] * size
        self.in_mpi = [0] * size
        self.streams = [[0, 0] for _ in range(size)]
        self.waits = Counter()
        self.comms = {}
        for rank in self.job:
            rank.init(0, 1)
        for kind, *arguments in program:
            getattr(self, kind)(*arguments)
        self.time_ns = max(self.now) - 1
        for rank in self.job if threads else []:
            self.add_threads(rank)
        for rank in self.job:
            rank.finalize(*self.call(rank.rank, 0, "wait_at_finalize", self.time_ns + 1))
        self.useful_ns = [self.time_ns - ns for ns in self.in_mpi]
        self.waits = +self.waits

    def add_threads(self, rank):
        end = self.now[rank.rank]
        rank.thread(1).recv(1, end, source=rank.rank, tag=99)
        rank.send(end, end, to=rank.rank, tag=99)
        rank.thread(2).polls(0, end, calls=1000, inside=end, name="MPI_Iprobe", source=ANY)
        for time in range(1, end - 50, end // 40 + 50):
            rank.thread(3).cuda_polls(time, time + 40, calls=3, inside=20)

    def cost(self, ns):
        return ns * self.slower["network"]

    def call(self, rank, ns, kind=None, until=0):
        start = self.now[rank]
        self.waits[rank, kind] += max(0, until - start)
        self.now[rank] = max(start, until) + self.cost(ns)
        self.in_mpi[rank] += self.now[rank] - start
        return start, self.now[rank]

    def host(self, rank, ns):
        return self.spend(rank, ns * self.slower["rank", rank])

    def spend(self, rank, ns):
        self.now[rank] += ns
        return self.now[rank] - ns, self.now[rank]

    def work(self, ranks, times, name):
        for rank, ns in zip(ranks, times):
            ns *= self.slower["range", name.lower()]
            self.job[rank].range(name.lower(), *self.host(rank, ns))

    def delay(self, ranks, times, name):
        if self.delays:
            self.job[ranks[0]].range("delay", *self.host(ranks[0], times[0]), source="mpiprof")

    def message(self, ranks, times, name):
        """A send of 1 ns, in which no receive can be posted: it never has a late receiver."""
        sender, receiver = ranks[:2]
        sent = self.call(sender, 1)
        self.job[sender].send(*sent, to=receiver)
        self.job[receiver].recv(*self.call(receiver, times[0], "late_sender", sent[0]), sender)

    def poll(self, ranks, times, name):
        """A receiver that spins on MPI_Test until the message is there."""
        sender, receiver = ranks[:2]
        request = self.job[receiver].irecv(*self.call(receiver, 5), sender)
        sent = self.call(sender, 1)
        self.job[sender].send(*sent, to=receiver)
        start, end = self.call(receiver, times[0] + 1, "late_sender", sent[0])
        last = max(start, end - 1)
        self.job[receiver].polls(start, last, calls=100, inside=last - start)
        self.job[receiver].test(last, end, request)

    def exchange(self, ranks, times, name):
        """The first rank receives from all the others, in one MPI_Waitall."""
        receiver, *senders = ranks
        requests = [self.job[receiver].irecv(*self.call(receiver, 5), sender) for sender in senders]
        last = max(self.now[sender] for sender in senders)
        for sender in senders:
            self.job[sender].send(*self.call(sender, 1), to=receiver)
        self.host(receiver, times[1])
        self.job[receiver].wait(*self.call(receiver, times[0], "late_sender", last), *requests)

    def comm(self, ranks):
        return self.comms.setdefault(tuple(ranks), self.job.comm(ranks))

    def awaited(self, ranks, name):
        """For each member, the entry that it waits for. The root is the first."""
        entries = [self.now[rank] for rank in ranks]
        return [{"Bcast": entries[0], "Reduce": max(entries) if i == 0 else 0,
                 "Scan": max(entries[:i + 1])}.get(name, max(entries)) for i in range(len(ranks))]

    def collective(self, ranks, times, name):
        comm, root = self.comm(ranks), 0 if name in ("Bcast", "Reduce") else -1
        for rank, until in zip(ranks, self.awaited(ranks, name)):
            period = self.call(rank, times[0], WAIT_KINDS[name], until)
            self.job[rank].collective(name, *period, root, comm=comm)

    def overlapped(self, ranks, times, name):
        comm, root = self.comm(ranks), 0 if name in ("Bcast", "Reduce") else -1
        for rank, until in zip(ranks, self.awaited(ranks, name)):
            request = self.job[rank].icollective(name, *self.call(rank, 5), root, comm=comm)
            self.host(rank, times[1])
            self.job[rank].wait(*self.call(rank, times[0], WAIT_KINDS[name], until), request)

    def neighbors(self, ranks, times, name):
        """A ring of its own, in which each member receives from the one before it."""
        comm, entries = self.job.comm(ranks), [self.now[rank] for rank in ranks]
        for i, rank in enumerate(ranks):
            period = self.call(rank, times[0] % 1000 + 1, "late_sender", entries[i - 1])
            self.job[rank].collective("Neighbor_alltoall", *period, comm=comm)
            process = self.job[rank].process
            process.define("COMM_SOURCE", comm=process.comm(comm), source=(i - 1) % len(ranks))

    def epoch(self, ranks, times, name):
        """Post, start, complete and wait, on a window of its own."""
        origin, target = ranks[:2]
        window, posted, ns = Window(self.job), self.now[target], times[0] % 1000 + 1
        window.call(self.job[target], "Win_post", *self.call(target, 1), opens="exposure",
                    group=[origin])
        window.call(self.job[origin], "Win_start", *self.call(origin, 1), opens="access",
                    group=[target])
        self.host(origin, times[1])
        completed = self.now[origin]
        window.call(self.job[origin], "Win_complete", *self.call(origin, ns, "late_post", posted))
        window.call(self.job[target], "Win_wait", *self.call(target, ns, "early_wait", completed))

    def launch(self, ranks, times, name):
        rank, stream = ranks[0], times[1] % 2
        launch = self.host(rank, 7)
        start = max(launch[0], self.streams[rank][stream]) + 9
        end = start + times[0] * self.slower["rank", rank] * self.slower["kernel", f"k{name}"]
        self.streams[rank][stream] = end
        self.job[rank].kernel(f"k{name}", start, end, launch, stream=20 + stream)

    def nccl(self, ranks, times, name):
        """An allreduce. Its waits are left out of `waits`: they depend on what runs beside them."""
        stream = times[1] % 2
        launches = [self.host(rank, 7) for rank in ranks]
        starts = [max(launch[0], self.streams[rank][stream]) + 9
                  for rank, launch in zip(ranks, launches)]
        end = max(starts) + self.cost(times[0])
        for rank, launch, start in zip(ranks, launches, starts):
            self.streams[rank][stream] = end
            self.job[rank].nccl("AllReduce", start, end, launch, 20 + stream,
                                comm=str(sorted(ranks)))

    def synchronize(self, ranks, times, name):
        rank, stream = ranks[0], times[1] % 2
        blocked = max(0, self.streams[rank][stream] - self.now[rank])
        start = self.spend(rank, blocked)[0]
        self.job[rank].synchronize(start, self.host(rank, 3)[1], stream=20 + stream)


def program_with_meetings(seed, steps):
    """Now and then all ranks meet. In every third run their GPUs may still be busy then."""
    size, plain = random_program(seed, steps=steps, gpu=seed % 3 > 0)
    everyone, program = list(range(size)), []
    for number, step in enumerate(plain):
        program.append(step)
        if number % 40 == 0:
            program += [("synchronize", [rank], [0, stream], "") for rank in everyone
                        for stream in (0, 1) if seed % 3 == 1]
            program.append(("collective", everyone, [500], "Allreduce"))
    return size, program
