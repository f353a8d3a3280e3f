"""Pings alone, with no MPI, where things go wrong. All the launches run at once in one cluster."""
import shutil
import stat
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from clocks import truth
from clocks.truth import MS, US
from rigs import cluster

HERE = Path(__file__).parent

# What each of 8 ranks runs, two to a node. `record` takes clock_guest's arguments.
LAUNCHES = {
    "short": "record 1",
    "meddling": "record 2 meddle",
    "old-kernel": "record 2 meddle old-kernel",
    "pinger-dies": "if ((rank % 2)); then sleep 0.5; record 6; else record 1.5; fi",
    "root-dies": "if ((node == 0)); then record 1; else record 6; fi",
    "root-starts-late": "if ((node == 0)); then sleep 3; record 1; else record 5; fi",
    "strangers": "record 6",
    "unshared": "output=$output.$node record 1",
    "planted": "output=$output/logs record 1",
    "ipv4": "within=four.$node record 2",
    "ipv6": "within=six.$node record 3",
    "blocked": "within=wall.$node record 4",
}

RANK = """rank=$SLURM_PROCID node=$SLURM_NODEID output=$0
record() { ${within:+nsenter --net=$within} "$MPIPROF" -o "$output" "$GUEST" "$@"; }
: >"$0.up.$rank"; until set -- "$0".up.*; (($# == 8)); do sleep 0.2; done
"""

SET_UP = """
if can_make_networks; then
    make_network four 10.1.0.@/24
    make_network six 'fd00::@/64 nodad'
    make_network wall 10.2.0.@/24
    nsenter --net=wall.2 ip rule add ipproto udp blackhole
    touch networks-made
fi
"""


@pytest.fixture(scope="module")
def launches(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pings")
    (folder / "elsewhere").mkdir()
    (folder / "planted/logs").mkdir(parents=True)
    for job in range(1, len(LAUNCHES) + 2):
        (folder / f"planted/logs/.clocks-{job}.0").symlink_to(folder / "elsewhere")

    script = cluster.words(".", HERE / "networks.sh") + SET_UP
    srun = ["srun", "--mpi=none", "-N4", "-n8", "--overcommit", "--distribution=block",
            f"--export=ALL,LD_PRELOAD={build.path}/tests/skew-clock.so", "bash", "-c"]
    for name, line in LAUNCHES.items():
        script += f"({cluster.words(*srun, RANK + line, name)} 2>{name}.err && touch {name}.ok) &\n"
    script += 'srun --mpi=none -N1 -n2 --overcommit "$MPIPROF" -o one-node "$GUEST" 0.3\n'
    script += cluster.words(sys.executable, HERE / "stranger.py", "strangers") + "\nwait"
    result = cluster.run(build, script, cwd=folder,
                         env={"GUEST": build.path / "tests/clocks/clock_guest"})
    return SimpleNamespace(build=build, folder=folder, epoch=result.epoch, stdout=result.stdout)


def timeline_of(launches, name, logs=None):
    assert (launches.folder / f"{name}.ok").exists(), (launches.folder / f"{name}.err").read_text()
    return launches.build.merge(launches.folder / (logs or name))


def bounds_of(launches, name):
    return truth.check(timeline_of(launches, name), launches.epoch)[1]


def need_networks(launches):
    if not (launches.folder / "networks-made").exists():
        pytest.skip("this kernel has no veth, bridge, IPv6 or routing rules")


@pytest.mark.parametrize("name", ["short", "meddling", "old-kernel", "strangers"])
def test_every_host_gets_a_bound(launches, name):
    bounds = bounds_of(launches, name)
    assert len(bounds) == 8 and 0 <= bounds.min() and bounds.max() < 10 * MS


def test_another_rank_takes_over_from_the_pinger(launches):
    """Otherwise the bound would grow by 200 ppm of the last 5 s."""
    bounds = bounds_of(launches, "pinger-dies")
    assert 0 <= bounds.min() and bounds.max() < 700 * US


def test_the_others_stay_together_when_the_root_dies(launches):
    timeline = timeline_of(launches, "root-dies")
    assert truth.check(timeline, launches.epoch)[1].min() >= 0
    (launches.folder / "root-dies.h5").unlink()  # else the merge would keep it, as knowing more
    for log in (launches.folder / "root-dies").glob("*.n0.*"):
        log.unlink()
    bounds = bounds_of(launches, "root-dies")
    assert len(bounds) == 6 and bounds.min() >= 0


def test_the_root_may_start_last(launches):
    assert bounds_of(launches, "root-starts-late").min() >= 0


def test_only_the_token_gets_an_answer_and_no_longer_one(launches):
    assert launches.stdout == "48 4711\n"


def test_the_tokens_are_private(launches):
    folder, = (launches.folder / "short").glob(".clocks-*")
    assert len(list(folder.iterdir())) == 2 * 4
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o77 for path in [folder, *folder.iterdir()])


def test_a_planted_link_is_not_followed(launches):
    assert "no clock pings" in timeline_of(launches, "planted", "planted/logs").all_notes()
    assert not list((launches.folder / "elsewhere").iterdir())


def test_a_folder_that_is_not_shared(launches):
    (launches.folder / "unshared").mkdir()
    for log in launches.folder.glob("unshared.?/*.mplog"):
        shutil.copy(log, launches.folder / "unshared")
    assert list(bounds_of(launches, "unshared")[2:]) == [-1] * 6


@pytest.mark.parametrize("name", ["ipv4", "ipv6"])
def test_hosts_with_several_addresses_find_the_one_that_works(launches, name):
    need_networks(launches)
    bounds = bounds_of(launches, name)
    assert 0 <= bounds.min() and bounds.max() < 10 * MS


def test_a_blocked_port_costs_only_that_host_its_bound(launches):
    need_networks(launches)
    timeline = timeline_of(launches, "blocked")
    _, bounds = truth.check(timeline, launches.epoch)
    assert list(bounds >= 0) == [True] * 4 + [False] * 2 + [True] * 2
    assert "n0 does not answer clock pings" in "\n".join(timeline.notes.text("text"))


def test_one_host_needs_no_pings(mpi):
    """The folder of address files comes before the socket."""
    mpi.profile(2, mpi.build.path / "tests/clocks/clock_guest", 0.3)
    assert [path.suffix for path in Path("logs").iterdir()] == [".mplog"] * 2


def test_nor_does_one_node_under_srun(launches):
    assert len(list((launches.folder / "one-node").glob("*.mplog"))) == 2
    assert not list((launches.folder / "one-node").glob(".clocks-*"))
