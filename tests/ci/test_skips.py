"""A skip fails in CI unless it is listed, and a compile error in a program of ours is no skip."""
import shutil
import sys
from pathlib import Path

import pytest

from support.build import SOURCE
from support.commands import run

SKIPS = {
    "body": 'def test_it(): pytest.skip("no Slurm")',
    "fixture": '@pytest.fixture\ndef slurm(): pytest.skip("no Slurm")\ndef test_it(slurm): pass',
    "mark": '@pytest.mark.skipif(True, reason="no Slurm")\ndef test_it(): pass',
    "file": 'pytest.importorskip("not_a_module", reason="no Slurm")',
    "xfail": 'def test_it(): pytest.xfail("no Slurm")',
}


def pytest_here(build, *words):
    """Runs pytest in this folder, with the conftest.py of all tests."""
    shutil.copy(SOURCE / "tests/conftest.py", ".")
    return run(sys.executable, "-B", "-m", "pytest", "-rs", f"--build={build.path}", *words,
               status=None, env={"PYTHONPATH": SOURCE / "tests", "PYTEST_ADDOPTS": None,
                                 "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1})


@pytest.fixture
def skipping():
    for name, text in SKIPS.items():
        Path(f"test_{name}.py").write_text(f"import pytest\n{text}\n")


def test_a_user_is_told_of_each_skip(build, skipping):
    result = pytest_here(build)
    assert result.returncode == 77 and result.stdout.count(": no Slurm") == len(SKIPS) - 1


def test_each_kind_of_skip_fails_unless_its_test_and_its_message_are_listed(build, skipping):
    Path("allowed").write_text("# note\n\nother/* | no Slurm | why\n* | no GPU | why\n"
                               "[without mpis]\n* | * | why\n")
    result = pytest_here(build, "--allowed-skips=allowed", "--continue-on-collection-errors")
    assert result.returncode == 1 and "2 failed, 3 errors" in result.stdout
    assert result.stdout.count("would skip: no Slurm") == len(SKIPS)
    for name in "file", "xfail":  # pytest counts these two in ways of their own
        assert pytest_here(build, "--allowed-skips=allowed", f"test_{name}.py").returncode in (1, 2)

    Path("allowed").write_text("test_* | no S* | why\n")
    assert pytest_here(build, "--allowed-skips=allowed").returncode == 77


def test_a_listed_skip_needs_a_reason(build):
    Path("allowed").write_text("* | no GPU\n")
    assert "allowed:1: write TEST | MESSAGE | WHY" in pytest_here(
        build, "--allowed-skips=allowed").stderr


def test_a_missing_library_skips_but_a_compile_error_fails(build):
    Path("test_it.py").write_text("""
from host.test_sources import compile_program
def test_missing(): compile_program("libabsent", "cc", "openacc.c", "-labsent")
def test_broken(): compile_program("C", "cc", "kokkos.cpp", "-xc")
""")
    result = pytest_here(build)
    assert "libabsent is not installed" in result.stdout and "1 failed, 1 skipped" in result.stdout
