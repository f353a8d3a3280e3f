"""Synthetic loops. Times are in ms."""
from analysis.reports import finished, started
from synthetic.logs import MS, NONBLOCKING

STEPS = 20
KIB, MIB = 1 << 10, 1 << 20


def loop(step, length, ranks=2, steps=STEPS):
    """Calls step(rank, start) for each rank and step."""
    job = started(ranks)
    for number in range(steps):
        for rank in job:
            rank.range("step", number * length, (number + 1) * length)
            step(rank, number * length)
    return finished(job, steps * length)


def file_call(rank, name, start, end, file, bytes=None, **more):
    """`name` is "open", "write_at", ...; `file` is a communicator with the file's name."""
    is_collective = name.endswith("_all") or name in ("close", "sync")
    role = "comm_create" if name == "open" else "all_to_all" if is_collective else "file_io"
    on = (file, -1, -1)
    if name.startswith("i"):
        return rank.request(f"MPI_File_{name}", start, end, role, NONBLOCKING, on, bytes)
    leave = ("EXIT", {}) if bytes is None else ("EXIT_BYTES", dict(bytes=bytes))
    return rank.call(f"MPI_File_{name}", start, end, role, on=on, leave=leave, **more)


def file_of(rank, name):
    """The file of that name, which all ranks open."""
    job = rank.process.job
    files = vars(job).setdefault("files", {})
    if name not in files:
        files[name] = job.comm(range(job.size), name=name)
    return files[name]


def only_finding(result, rule):
    """Returns its saving in ms, its text and its remedy."""
    assert result.rules() == [rule]
    finding = result["findings"][0]
    return finding["ns"] / MS, finding["text"], finding["remedy"]
