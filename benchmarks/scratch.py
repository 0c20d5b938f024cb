"""Throw-away repositories that borrow the objects of the real clones, which are never written to."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from tests.support.hosted import git

FORK_TIP = "db4666f22c1f8b206584c3f06e3b4a0ff035989e"
UPSTREAM_TIP = "63068fcc274cd152fb34abe1bcab10e5078b0df5"
REACTOR = str(Path(sys.executable).with_name("reactor"))


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("fork", type=Path, help="a clone of facebookexperimental/triton")
    arguments.add_argument("upstream", type=Path, help="a clone that holds triton-lang/triton's commits")
    return arguments


def borrow(folder: Path, *clones: Path, main: str) -> Path:
    """Makes `folder` a bare repository that sees the clones' objects."""
    git(folder.parent, "init", "-q", "--bare", "--initial-branch=main", folder)
    stores = (git(clone, "rev-parse", "--path-format=absolute", "--git-path", "objects") for clone in clones)
    (folder / "objects/info/alternates").write_text("".join(f"{store}\n" for store in stores))
    git(folder, "config", "user.name", "Benchmark")
    git(folder, "config", "user.email", "benchmark@example.org")
    git(folder, "update-ref", "refs/heads/main", main)
    return folder


def triton_pair(folder: Path, fork: Path, upstream: Path) -> tuple[Path, Path]:
    """The fork, with no remote and upstream fetched, and upstream."""
    theirs = borrow(folder / "upstream.git", upstream, main=UPSTREAM_TIP)
    git(theirs, "config", "remote.origin.url", "https://github.com/triton-lang/triton")
    ours = borrow(folder / "fork.git", fork, upstream, main=FORK_TIP)
    git(ours, "update-ref", "refs/remotes/upstream/main", UPSTREAM_TIP)
    git(ours, "update-ref", "refs/tags/v3.7.4", git(fork, "rev-parse", "v3.7.4"))
    return ours, theirs


def without_missing_files(repository: Path, revision: str) -> str:
    """A commit that can be checked out, where the clone lacks the largest files."""
    listing = git(repository, "rev-list", "--objects", "--missing=print", f"{revision}^{{tree}}").split("\n")
    missing = {line[1:] for line in listing if line.startswith("?")}
    rows = (row.split(None, 3) for row in git(repository, "ls-tree", "-r", revision).split("\n"))
    start = git(repository, "rev-parse", f"{revision}^{{commit}}")
    if not (removals := "".join(f"D {path}\n" for _, _, oid, path in rows if oid in missing)):
        return start
    head = (
        "commit refs/scratch\ncommitter Benchmark <benchmark@example.org> 1790000000 +0000\ndata 16\nDrop large files"
    )
    git(repository, "fast-import", "--quiet", "--force", stdin=f"{head}\nfrom {start}\n{removals}".encode())
    return str(git(repository, "rev-parse", "refs/scratch"))


def measure(command: list[str] | str, folder: Path, variables: Mapping[str, str] = {}) -> tuple[float, float, str]:
    """Seconds, the largest process's peak megabytes, and what it printed."""
    started = time.perf_counter()
    with subprocess.Popen(
        command,
        shell=isinstance(command, str),
        cwd=folder,
        env={**os.environ, **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 3, 4):
        raise SystemExit(f"{command} ended with {process.returncode}:\n{output[-2000:]}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024, output
