"""Logs of format version 2 still open whole. They are the jobs of tests/format1, so they must merge
to the timelines that are kept there. Once version 2 is released, never write them again. Until
then, from tests/:

    python3 -B -m format2.test_kept_logs
"""
import shutil
from pathlib import Path

import pytest

from format1.test_kept import ROWS, assert_logs_give
from merge import sample

HERE = Path(__file__).parent
JOBS = dict(whole=lambda: sample.sample_job(steps=1), killed=sample.cut_short_job,
            sifted=sample.sifted_job, workers=sample.workers_job)


@pytest.mark.parametrize("name", ROWS)
def test_the_logs_merge_to_the_kept_timeline(build, name):
    assert {log.read_bytes()[8] for log in (HERE / name).iterdir()} == {2}
    assert_logs_give(build, HERE / name, name)


if __name__ == "__main__":
    for folder, job in JOBS.items():
        shutil.rmtree(HERE / folder, ignore_errors=True)
        job().write(HERE / folder)
