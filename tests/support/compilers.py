"""Finds out whether a compiler and its libraries are there, without any program of ours: those must
always compile."""
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from support.commands import run


def need_compiler(what, compiler, *flags):
    """Skips the test unless an empty program builds with these flags."""
    with TemporaryDirectory() as folder:
        Path(folder, "empty.c").write_text("int main(void) { return 0; }\n")
        if not shutil.which(compiler) or run(compiler, "empty.c", *flags, cwd=folder,
                                             status=None).returncode:
            pytest.skip(f"{what} is not installed")
