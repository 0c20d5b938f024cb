"""Throw-away repositories that borrow the objects of the real clones, which are never written to."""

import argparse
import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import reactor
from tests.support.hosted import git

FORK_TIP = "db4666f22c1f8b206584c3f06e3b4a0ff035989e"
UPSTREAM_TIP = "63068fcc274cd152fb34abe1bcab10e5078b0df5"
REACTOR = str(Path(sys.executable).with_name("reactor"))


def parser(description: str | None, *, needs_clones: bool = True) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    count = None if needs_clones else "?"
    arguments.add_argument("fork", type=Path, nargs=count, help="a clone of facebookexperimental/triton")
    arguments.add_argument("upstream", type=Path, nargs=count, help="a clone that holds triton-lang/triton's commits")
    return arguments


def borrow(folder: Path, *clones: Path, main: str) -> Path:
    """Makes `folder` a repository that sees the clones' objects; a bare one, if it does not exist yet."""
    if not folder.exists():
        git(folder.parent, "init", "-q", "--bare", "--initial-branch=main", folder)
    own, *stores = (
        git(each, "rev-parse", "--path-format=absolute", "--git-path", "objects") for each in (folder, *clones)
    )
    Path(own, "info/alternates").write_text("".join(f"{store}\n" for store in stores))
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


def plain_git(repository: Path, onto: str, commits: Sequence[str]) -> str | None:
    """The tree that git alone gives, in its default config; None for a conflict."""
    tree = str(git(repository, "rev-parse", f"{onto}^{{tree}}"))
    for commit in commits:
        ours = git(repository, "commit-tree", "-p", f"{commit}^", "-m", "scratch", tree)
        command = ["git", "merge-tree", "--write-tree", ours, commit]
        merged = subprocess.run(command, cwd=repository, capture_output=True)
        if merged.returncode:
            return None
        tree = merged.stdout.decode().strip()
    return tree


class Measured(NamedTuple):
    seconds: float
    # The peak of the largest process.
    megabytes: float
    output: str


def measure(command: Sequence[object], folder: Path, variables: Mapping[str, str] = {}) -> Measured:
    # Through GNU time: a child's own count of its peak starts at the size of the process that forked it.
    with tempfile.NamedTemporaryFile("r") as report:
        timed = ["time", "--quiet", "--format=%M", f"--output={report.name}", *map(str, command)]
        started = time.perf_counter()
        done = subprocess.run(timed, cwd=folder, env={**os.environ, **variables}, capture_output=True, text=True)
        seconds = time.perf_counter() - started
        if done.returncode not in (0, 3, 4):
            raise SystemExit(f"{command} ended with {done.returncode}:\n{(done.stdout + done.stderr)[-2000:]}")
        return Measured(seconds, int(report.read()) / 1024, done.stdout)


def median_seconds(runs: Iterable[Measured]) -> float:
    return statistics.median(run.seconds for run in runs)


def compile_reactor() -> None:
    """As pip does when it installs, so that no run is timed compiling."""
    compileall.compile_dir(Path(reactor.__file__).parent, quiet=1)
