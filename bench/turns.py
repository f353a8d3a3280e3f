"""Runs commands side by side in short turns, with all but one stopped.

A shared machine's speed changes by half from one second to the next. Runs that follow each other
cannot show a difference of 1% there; runs that take turns meet the same changes.
"""
import contextlib
import os
import select
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Sequence

from common import ENVIRONMENT, Cost, cost_of, warm_page_cache

TURN_SECONDS, MOST_MIB_IN_A_TURN = 0.02, 24


class Runner:
    """One command in a session of its own, which finds its ranks: mpirun regroups them."""

    def __init__(self, command: Sequence[object], folder: str | Path) -> None:
        self.words, self.folder = [str(word) for word in command], folder
        self.stream = tempfile.TemporaryFile("w+", errors="replace")
        self.process: subprocess.Popen[bytes] | None = None
        self.lifeline = -1  # a pipe that closes when the command ends
        self.seconds = 0.0
        self.cost: Cost | None = None

    def start(self) -> subprocess.Popen[bytes]:
        self.lifeline, other_end = os.pipe()
        process = subprocess.Popen(self.words, cwd=self.folder, env=os.environ | ENVIRONMENT,
                                   stdin=subprocess.DEVNULL, stdout=self.stream, stderr=self.stream,
                                   pass_fds=[other_end], start_new_session=True)
        os.close(other_end)
        return process

    def send(self, number: int) -> None:
        if not self.process or self.cost:
            return
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with contextlib.suppress(ProcessLookupError):
                if os.getsid(pid) == self.process.pid:
                    os.kill(pid, number)

    def take_turn(self) -> None:
        warm_page_cache(self.folder, MOST_MIB_IN_A_TURN)
        start = time.monotonic()
        self.send(signal.SIGCONT)
        self.process = self.process or self.start()
        if select.select([self.lifeline], [], [], TURN_SECONDS)[0]:
            os.close(self.lifeline)
            self.cost = cost_of(self.process, self.stream, start - self.seconds)
        self.send(signal.SIGSTOP)
        self.seconds += time.monotonic() - start


def raise_on_endings() -> None:
    """These signals would leave the commands stopped for good."""
    for ending in signal.SIGTERM, signal.SIGHUP:
        signal.signal(ending, signal.default_int_handler)


def take_turns(commands: Sequence[tuple[Sequence[object], str | Path]]) -> list[Cost]:
    """Takes each command with its folder. A cost's seconds are those of its own turns."""
    runners = [Runner(*command) for command in commands]
    raise_on_endings()
    try:
        while waiting := [runner for runner in runners if not runner.cost]:
            for runner in waiting:
                runner.take_turn()
    finally:
        for runner in runners:
            runner.send(signal.SIGKILL)
            runner.stream.close()
    return [runner.cost for runner in runners if runner.cost]
