"""With --allowed-skips FILE, a skip that the file does not list is a failure.

A line of the file is "TEST | MESSAGE | WHY". The first two are patterns for the whole of pytest's
name of the test and of the skip's message, in which * stands for anything. The lines after
"[without FEATURE]" hold only for a build that lacks that feature, as in Build.need()."""
import re
from pathlib import Path

import pytest


def matches(pattern, text):
    return re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), text, re.DOTALL)


class AllowedSkips:
    def __init__(self, path, build):
        self.path = path
        self.allowed = []
        holds = True
        for number, line in enumerate(Path(path).read_text().splitlines(), 1):
            if not line.strip() or line.startswith("#"):
                continue
            if section := re.fullmatch(r"\[without (\w+)\]", line):
                holds = not build.facts[section[1]]
                continue
            fields = [field.strip() for field in line.split("|")]
            if len(fields) != 3 or not all(fields):
                raise pytest.UsageError(f"{path}:{number}: write TEST | MESSAGE | WHY")
            if holds:
                self.allowed.append(fields[:2])

    def judge(self, report):
        if not report.skipped:
            return
        said = report.wasxfail if hasattr(report, "wasxfail") else report.longrepr[2]
        message = re.sub("^(Skipped|reason): ", "", said)
        if not any(matches(test, report.nodeid) and matches(text, message)
                   for test, text in self.allowed):
            vars(report).pop("wasxfail", None)  # or pytest would not count the failure
            report.outcome = "failed"
            report.longrepr = (f"{report.nodeid} would skip: {message}\n"
                               f"Install what it lacks, or list the skip in {self.path}.")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self):
        self.judge((yield).get_result())

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self):
        self.judge((yield).get_result())
