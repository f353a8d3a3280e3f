"""The command: its options, its one line for each mistake, and the file that it leaves."""
import os
import pty
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from merge.checks import generate, merge
from merge.sample import sample_job
from support.commands import our_lines, run


@pytest.fixture
def logs():
    return sample_job().write("logs")


def files():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.parametrize("folder", ["my logs", "my logs//", "my logs/."])
def test_the_timeline_goes_beside_the_folder_and_the_last_line_says_what_is_next(build, folder):
    sample_job().write("my logs")
    line = our_lines(run(build.mpiprof, "merge", folder))[-1]
    assert files() == ["my logs", "my logs.h5"]
    assert "next: mpiprof report '" in line and line.endswith("my logs.h5'")


@pytest.mark.skipif(not shutil.which("h5dump"), reason="HDF5's tools are not installed")
def test_hdf5_s_own_tools_read_it(build, logs):
    timeline = merge(build, logs, "--quiet", umask=0o027)
    empty = {name for name, table in timeline.tables.items() if not len(table)}
    assert empty >= {"pending", "totals", "windows"}
    assert "wrote" not in timeline.said and Path("out.h5").stat().st_mode & 0o777 == 0o640
    dump = run("h5dump", "out.h5").stdout
    assert '"MPI_Sendrecv"' in dump and 'DATASET "waited_kernel"' in dump
    run("h5repack", "-f", "SHUF", "-f", "GZIP=1", "out.h5", "copy.h5")
    run("h5diff", "out.h5", "copy.h5")


@pytest.mark.parametrize("arguments, status, words", [
    ([], 2, "one folder"), (["logs", "out.h5"], 1, "-o before the timeline's name"),
    (["logs", "logs", "--submit"], 2, "--submit takes one folder"),
    (["logs", "-j", "0"], 2, "--threads takes"),
    (["logs", "--fast"], 2, "unknown option --fast"), (["logs", "-o"], 2, "needs a value"),
    (["logs", "--memory=lots"], 2, "size"), (["logs", "-o", "logs/a.mplog"], 2, "name of a log"),
    (["nowhere"], 1, "No such file"), (["."], 1, "holds no logs"),
    (["logs", "-o", "nowhere/a.h5"], 1, "cannot write"),
    (["logs", "-o", "logs"], 1, "regular file"),
    (["logs", "--launch", "7"], 1, "it has 4711.0"), (["logs", "--program", "2"], 1, "ran 1"),
    (["logs", "--memory=0", "--scratch=nowhere"], 1, "scratch data in nowhere")])
def test_a_mistake_gets_one_line_and_leaves_nothing(build, logs, arguments, status, words):
    line, = run(build.mpiprof, "merge", *arguments, status=status).stderr.splitlines()
    assert line.startswith("mpiprof: ") and words in line
    assert files() == ["logs"]


def test_a_folder_of_useless_logs_gets_one_line(build):
    Path("logs").mkdir()
    Path("logs/a.mplog").touch()
    os.mkfifo("logs/b.mplog")
    line, = run(build.mpiprof, "merge", "logs", status=1).stderr.splitlines()
    assert "a.mplog: it is empty" in line


@pytest.mark.parametrize("errnum", [524, 37, 38])
def test_a_file_system_that_refuses_locks(build, logs, errnum):
    env = {"LD_PRELOAD": build.path / "tests/merge/refuse-locks.so", "REFUSE_LOCKS": errnum,
           "HDF5_USE_FILE_LOCKING": "TRUE", "ASAN_OPTIONS": "verify_asan_link_order=0"}
    assert len(merge(build, logs, env=env).mpi)
    if shutil.which("h5dump"):  # shows that the refusal bites
        run("h5dump", "-H", "out.h5", env=env, status=1)
    assert "MPI_" in run(build.mpiprof, "report", "out.h5", env=env).stdout


@pytest.mark.parametrize("limit", [500, 20000, 300000])
def test_a_full_disk_keeps_the_earlier_timeline(build, limit):
    generate(build, "logs", 4, 100000)
    earlier = Path(build.merge("logs").path).read_bytes()
    result = run(build.mpiprof, "merge", "logs", status=1,
                 preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    line, = result.stderr.splitlines()
    assert "cannot write logs.h5: File too large" in line
    assert files() == ["logs", "logs.h5"] and Path("logs.h5").read_bytes() == earlier


@pytest.fixture(scope="module")
def long_logs(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("long") / "logs"
    generate(build, folder, 8, 2000000)
    return folder


def start_and_stop(build, logs, **options):
    """A merge that is held, with its file begun."""
    process = subprocess.Popen([build.mpiprof, "merge", logs, "-j1", "-o", "out.h5"], **options)
    while not files() and process.poll() is None:
        time.sleep(0.001)
    process.send_signal(signal.SIGSTOP)
    return process


def test_a_terminal_gets_a_bar_that_is_taken_away(build, long_logs):
    screen, terminal = pty.openpty()
    process = start_and_stop(build, long_logs, stderr=terminal)
    time.sleep(0.4)  # a quicker merge shows none
    process.send_signal(signal.SIGCONT)
    assert process.wait(timeout=60) == 0
    shown = b""
    while b"wrote" not in shown:
        shown += os.read(screen, 65536)
    assert b"\rmpiprof: writing " in shown and b"%\r\x1b[Kmpiprof: wrote" in shown
    os.close(screen)
    os.close(terminal)
