"""Carries triton-windows' patches onto upstream's tip with --pause. docs/benchmarks.md has the method."""

import argparse
import json
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks import scratch
from benchmarks.catch_up import take_the_picks_side
from benchmarks.hosting import Hosting
from benchmarks.scratch import measure
from tests.support.hosted import git

WINDOWS_TIP = "73707cbd933475f7d47fed52c9e1f3edc3b223ac"


def trees_of_git_rebase(clone: Path, onto: str) -> list[str]:
    """Up to its first conflict."""
    subprocess.run(["git", "rebase", "--quiet", onto], cwd=clone, capture_output=True)
    return git(clone, "log", "--reverse", "--format=%T", f"{onto}..HEAD").split()


def is_unchanged(fork: Path, copy: str) -> bool:
    """Whether a commit has the author and the message of its original, and adds only Reactor's trailers."""
    show = ("log", "-1", "--format=%an %ae %ad%n%B")
    own, _, added = git(fork, *show, copy).partition("Reactor-Rebased-From: ")
    original, *others = added.split("\n")
    return own.rstrip() == git(fork, *show, original).rstrip() and all(line.startswith("Reactor-") for line in others)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fork", type=Path, help="a clone of triton-lang/triton-windows")
    parser.add_argument("upstream", type=Path, help="a clone that holds triton-lang/triton's commits")
    arguments = parser.parse_args()
    scratch.compile_reactor()
    with tempfile.TemporaryDirectory() as folder:
        hosting = Hosting(Path(folder))
        hosting.borrow(arguments.fork, arguments.upstream, WINDOWS_TIP)
        clone, runs = hosting.clone("clone"), []

        def reactor(*words: str) -> dict:
            runs.append(measure([scratch.REACTOR, *words, "--skip-tests", "--json"], clone, hosting.environment))
            return json.loads(runs[-1].output)

        document = reactor("rebase", "--from", "main", "-t", "staged", "--pause")
        while stop := document["stop"]:
            take_the_picks_side(Path(document["worktree"]), stop["conflicts"])
            document = reactor("continue")
        (result,), pull = document["results"], hosting.fork.only_pull()
        rows = hosting.fork.git("log", "--reverse", "--format=%H %T", f"staged..{pull.head}").split("\n")
        copies, trees = zip(*map(str.split, rows), strict=True)
        expected = trees_of_git_rebase(hosting.clone("plain"), scratch.UPSTREAM_TIP)
        print(f"outcomes: {dict(Counter((pick['outcome'], pick['resolved_by']) for pick in result['picks']))}")
        print(f"{len(runs)} commands, {sum(run.seconds for run in runs):.0f} s in all; the body has {len(pull.body)}")
        print(f"unchanged messages: {sum(is_unchanged(hosting.fork.path, copy) for copy in copies)} of {len(copies)}")
        print(f"git rebase stops after {len(expected)}; the same trees: {list(trees[: len(expected)]) == expected}")
        print(*result["warnings"], sep="\n")


if __name__ == "__main__":
    main()
