"""Disks that are full or read-only, file size limits, and commands that are told to end."""
import json
import os
import resource
import shutil
import signal
from pathlib import Path

import pytest

from analysis.reports import finished, prose, report, started, text
from merge.checks import generate, merge
from merge.sample import sample_job
from support.commands import finish, our_lines, run, start, wait_until
from synthetic import encoding
from synthetic.logs import MS, Job

COMMANDS = {
    "merge": ["merge", "{}"],
    "report": ["report", "{}", "-f", "html"],
    "diff": ["diff", "{}", "{}", "-f", "json"],
    "perfetto": ["export", "{}", "-f", "perfetto"],
    "otf2": ["export", "{}", "-f", "otf2"],
}
DISK_FULL, QUOTA, SIZE_LIMIT = 2, 3, 4


def words_of(build, command, source, output):
    if command == "otf2" and "built without" in run(
            build.mpiprof, "export", "none", "-f", "otf2", "-o", "none", status=1).stderr:
        pytest.skip("built without OTF2")
    return [build.mpiprof, *(word.format(source) for word in COMMANDS[command]), "-o", output]


def on_small_disk(size, script, *words, **options):
    """Runs a script while the folder `disk` is a file system of that size. "$@" is the words."""
    Path("disk").mkdir(exist_ok=True)
    private = ["unshare", "-m" if os.getuid() == 0 else "-rm", "sh", "-ec"]
    mount = f"mount -t tmpfs -o size={size} none disk"
    if not shutil.which("unshare") or run(*private, mount, status=None).returncode:
        pytest.skip("this user may not mount")
    return run(*private, f"{mount}; {script}", "sh", *words, **options)


def limit_files(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


# Logs in a folder that takes no timeline

NO_ROOM = {"read-only": "mount -o remount,ro disk",
           "full": "cat /dev/zero >disk/filler 2>/dev/null || true",
           "nearly full": "cat /dev/zero >disk/filler 2>/dev/null || truncate -s -20K disk/filler"}


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("state", NO_ROOM)
def test_logs_on_a_disk_without_room_just_work(build, command, state):
    sample_job().write("logs")
    Path("tmp").mkdir()
    script = f'cp -r logs disk; {NO_ROOM[state]}; ls -AR disk >before; "$@"; ls -AR disk >after'
    on_small_disk("1m", script, *words_of(build, command, "disk/logs", "out"),
                  env={"TMPDIR": "tmp"})
    assert Path("out").stat().st_size and not os.listdir("tmp")
    assert Path("before").read_text() == Path("after").read_text()


def test_their_report_is_the_usual_one_even_if_tmpdir_is_that_disk(build):
    sample_job().write("logs")
    result = on_small_disk("1m", f'cp -r logs disk; {NO_ROOM["full"]}; "$@"', build.mpiprof,
                           "report", "disk/logs", "-f", "json", env={"TMPDIR": "disk"})
    assert json.loads(result.stdout) == report(build, "logs")


@pytest.mark.parametrize("timeline_mode", [None, 0], ids=["absent", "unreadable"])
def test_so_do_a_colleagues_logs(build, timeline_mode):
    sample_job().write("theirs/logs")
    usual = json.loads(text(build, "theirs/logs", "-f", "json"))
    timeline = Path("theirs/logs.h5")
    timeline.unlink() if timeline_mode is None else timeline.chmod(timeline_mode)
    Path("theirs").chmod(0o555)
    plain_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.getuid() == 0)
    result = run(*plain_user, build.mpiprof, "report", "theirs/logs", "-f", "json")
    Path("theirs").chmod(0o755)
    assert json.loads(result.stdout) == usual and "temporary" in result.stderr


def test_their_page_is_saved_in_the_current_folder(build):
    sample_job().write("logs")
    on_small_disk("1m", f'cp -r logs disk; {NO_ROOM["read-only"]}; "$@"', build.mpiprof, "report",
                  "disk/logs", "-f", "html", "--save")
    assert sorted(os.listdir()) == ["disk", "logs", "logs.html"]


def test_scratch_data_moves_on_from_a_disk_that_fills(build):
    generate(build, "logs", 2, 100000)
    result = on_small_disk("800k", '"$@"', build.mpiprof, "merge", "logs", "-o", "disk/out.h5",
                           "--memory", "0", "-v", status=None)
    assert "scratch data" not in result.stderr and "bytes in scratch files" in result.stderr


# Outputs that cannot be finished

@pytest.fixture(scope="module")
def long_run(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("long") / "logs"
    generate(build, folder, 4, 1000000)
    build.merge(folder)
    return folder


@pytest.fixture(scope="module")
def short_run(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("short") / "logs"
    generate(build, folder, 4, 20000)
    build.merge(folder)
    return folder


@pytest.mark.parametrize("command", COMMANDS)
def test_a_file_size_limit_is_named(build, short_run, command):
    result = run(*words_of(build, command, short_run, "out"), status=1,
                 preexec_fn=limit_files(1000))
    line, = result.stderr.splitlines()
    assert "cannot write out: File" in line and "too large" in line and not os.listdir()


def test_also_for_stdout(build, short_run):
    result = run("sh", "-c", '"$0" report "$1" >out', build.mpiprof, short_run, status=1,
                 preexec_fn=limit_files(1000))
    assert "cannot write the output: File too large" in result.stderr


@pytest.mark.parametrize("command, output", [*((name, "out") for name in COMMANDS),
                                             ("perfetto", "out.gz")])
def test_a_full_disk_is_named(build, short_run, command, output):
    script = 'head -c 16K /dev/zero >disk/filler; "$@" || echo $?; ls -A disk'
    result = on_small_disk("16k", script, *words_of(build, command, short_run, f"disk/{output}"))
    line, = result.stderr.splitlines()
    assert result.stdout == "1\nfiller\n" and f"cannot write disk/{output}: No space left" in line


def interrupt(words, ending, begun=os.listdir, send=os.kill, **options):
    process = start(*words, **options)
    wait_until(lambda: begun() or process.poll() is not None)
    send(process.pid, ending)
    finish(process, status=-ending)


@pytest.mark.parametrize("command, ending", [
    *(("otf2", name) for name in ("INT", "TERM", "HUP", "PIPE", "XCPU", "KILL")),
    *((command, name) for command in ("merge", "perfetto") for name in ("TERM", "KILL"))])
def test_a_signal_leaves_nothing(build, long_run, command, ending):
    def as_in_a_shell():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        for number in signal.SIGINT, signal.SIGHUP:
            signal.signal(number, signal.SIG_DFL)
    interrupt(words_of(build, command, long_run, "out"), signal.Signals[f"SIG{ending}"],
              send=os.killpg, preexec_fn=as_in_a_shell)
    assert not os.listdir()


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_report_that_is_ended_takes_its_merge_along(build, long_run, ending):
    Path("logs").symlink_to(long_run)
    interrupt([build.mpiprof, "report", "logs"], ending, lambda: len(os.listdir()) > 1)
    assert os.listdir() == ["logs"]


# Logs that could not be written to their end

def stop_log(rank, cause, blocks_lost, unwritten_events=99):
    """As the writer leaves it: with its last reading of the clock, and half a block of events."""
    rank.process.complete = False
    blocks = list(rank.process.blocks())
    header = encoding.header(unwritten_events=unwritten_events, stop=cause)
    rank.process.write("logs").write_bytes(
        header + b"".join(blocks[:-blocks_lost]) + blocks[-blocks_lost][:30])


def equal_ranks():
    """Each computes for 8 ms and then spends 2 in a barrier, ten times. A block holds one call."""
    job = started(2)
    for rank in job:
        rank.process.records_per_block = 2
        for time in range(0, 100, 10):
            rank.barrier(time + 8, time + 10)
    finished(job, 100).write("logs")
    return job


def assert_nothing_is_invented(result, time_ms):
    assert result["run"]["time_ns"] == time_ms * MS and result["efficiency"]["load_balance"] == 1
    assert not result["stuck"] and result.rules() in ([], ["collective_bound"])  # the barriers


@pytest.mark.parametrize("cause, words", [
    (DISK_FULL, "disk full"), (QUOTA, "disk quota exceeded"), (SIZE_LIMIT, "file size limit"),
    (None, "a write failed")])
def test_a_stopped_log_is_no_job_that_died(build, cause, words):
    job = equal_ranks()
    stop_log(job[0], cause, blocks_lost=3)
    stop_log(job[1], cause, blocks_lost=7)
    timeline = merge(build, "logs")
    assert_nothing_is_invented(report(build, timeline.path), 40)
    for said in timeline.said, prose(text(build, timeline.path)):
        assert f"the log ends here: {words}" in said
        assert "killed" not in said and "did not finish" not in said


def test_the_other_ranks_can_still_be_seen_whole(build):
    stop_log(equal_ranks()[1], DISK_FULL, blocks_lost=7)
    assert_nothing_is_invented(report(build, "logs"), 40)
    assert report(build, "logs", "--ranks", "0")["run"]["time_ns"] >= 100 * MS
    assert "logs end early" in run(build.mpiprof, "diff", "logs", "logs", "--fail-above", "5",
                                   status=1).stderr


def test_a_log_that_stopped_before_its_first_call_is_no_busy_rank(build):
    stop_log(equal_ranks()[1], DISK_FULL, blocks_lost=12)
    assert_nothing_is_invented(report(build, "logs"), 100)


def test_nor_is_a_gap_in_a_log(build):
    job = equal_ranks()
    del job[1].groups[3:8]
    job[1].gap(25)
    result = report(build, job)
    assert result["efficiency"]["load_balance"] == 1 and result["run"]["time_ns"] == 42 * MS


def test_a_stopped_log_is_not_stuck_in_cuda_nor_is_its_gpu_idle(build):
    job = Job(2, mpi=None)
    for rank in job:
        rank.process.records_per_block = 1
        for time in range(0, 100, 10):
            rank.kernel("k", time, time + 10)
    job[1].stuck("cudaDeviceSynchronize", 40)
    job[1].last_launch("k", 40)
    job.write("logs")
    stop_log(job[1], DISK_FULL, blocks_lost=5)
    result = report(build, "logs")
    assert result["gpu_efficiency"]["device"] == 1 and not result["stuck"]


def test_a_job_that_also_died_says_both(build):
    job = started(2)
    job[0].barrier(5, None)
    job[0].killed(9000)
    job[1].process.records_per_block = 2
    job[1].send(1, 2, to=0)
    job[1].barrier(5, None)
    job.write("logs")
    stop_log(job[1], DISK_FULL, blocks_lost=1)
    assert [row["call"] for row in report(build, "logs")["stuck"]] == [
        "MPI_Barrier", "unknown, since its log ends early: disk full"]


def assert_real_logs_stopped(build, words):
    timeline = merge(build, "logs")
    result = json.loads(text(build, timeline.path, "-f", "json"))
    assert f"the log ends here: {words}" in prose(text(build, timeline.path))
    assert not result["stuck"] and "killed" not in timeline.said
    for rank in timeline.ranks.where(complete=0)["rank"]:
        ends_ns = timeline.mpi.where(rank=rank).end_ns()
        assert not len(ends_ns) or not result["run"]["time_ns"] or \
            result["run"]["end_ns"] <= ends_ns.max()


def test_a_real_disk_that_fills(build, any_mpi):
    result = on_small_disk("400k", '"$@"; cp -r disk/logs .', *any_mpi.launcher(2), build.mpiprof,
                           "-o", "disk/logs", any_mpi.program("habits"), "flood", 100_000)
    assert any("No space left" in line for line in our_lines(result))
    assert_real_logs_stopped(build, "disk full")


def test_a_real_file_size_limit(build, any_mpi):
    any_mpi.profile(2, any_mpi.program("habits"), "limit", 100_000)
    assert_real_logs_stopped(build, "file size limit")
