"""The program as a shell starts it."""

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest

REACTOR = [sys.executable, "-m", "reactor"]


@pytest.mark.parametrize("arguments", ["--help", "--version", "backport --help"])
def test_help_and_version_import_no_heavy_library(world, arguments):
    variables = {**world.environment, "PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run([*REACTOR, *arguments.split()], env=variables, capture_output=True, text=True, check=True)

    imported = set(re.findall(r"\| +([\w.]+)$", done.stderr, re.MULTILINE))
    assert "typer" in imported and not imported & {"github", "jinja2", "requests"}
    assert "reactor" in done.stdout


def test_a_terminal_gets_live_progress_and_a_log_plain_lines(world):
    world.clean_pull("A \x1b]0;title\x07 fix")
    ours, theirs = pty.openpty()
    variables = {**world.environment, "TERM": "xterm", "CI": ""}
    command = [*REACTOR, "backport", "--pr", "1"]
    with subprocess.Popen(command, cwd=world.clone, env=variables, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # How a terminal says that the other side is gone.
            while more := os.read(ours, 4096):
                shown += more
    os.close(ours)

    assert process.returncode == 0
    assert b"\x1b[?25l" in shown and "· Opening the pull request".encode() in shown and b"Opened PR" in shown
    assert b"\x1b]" not in shown
    logged = world.run("backport --pr 1")
    assert "\x1b" not in logged.text and "reactor: Picking #1 onto main\n" in logged.err
