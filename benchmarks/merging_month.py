"""The bot merges a month of upstream into Intel's fork. docs/benchmarks.md has the method."""

import argparse
import json
import shlex
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks import scratch
from benchmarks.hosting import Hosting
from benchmarks.merges import INTEL_TIP, merges_of_upstream
from benchmarks.month import LLVM_VERSION
from tests.support.hosted import Pull, git

DAY = 86400
SETTINGS = f'watch.mode = "merge"\npaths.barrier = {json.dumps(LLVM_VERSION)}\ntests.preset = "none"\n'


class Month:
    def __init__(self, hosting: Hosting, merges: list[list[str]]) -> None:
        """`merges` are the maintainers' own, oldest first."""
        self.hosting, self.fork, self.merges = hosting, hosting.fork, merges
        self.clone = hosting.clone("clone")
        self.tally: Counter[str] = Counter()
        self.polls: list[scratch.Measured] = []

    def reactor(self, *words: str) -> Any:
        run = scratch.measure([scratch.REACTOR, *words, "--json"], self.clone, self.hosting.environment)
        self.polls += [run] * (words[0] == "poll")
        return json.loads(run.output)

    def catch_up_with(self, upstream: str) -> None:
        self.hosting.upstream.branch("main", upstream)
        while self.fork.git("rev-list", "--count", f"main..{upstream}") != "0":
            concerns = self.reactor("poll")["needs_a_person"]
            if not self.fork.open_pulls():
                raise SystemExit(f"The bot is stuck, and says: {concerns}")
            pull = self.fork.only_pull()
            (concern,) = (each for each in concerns if each["pull_request"] == pull.number)
            self.tally[f"PRs, {concern['kind']}, {'draft' if pull.draft else 'ready'}"] += 1
            if "[CONFLICTS]" in pull.title:
                self._settle(pull, shlex.split(concern["command"])[1:])
            self.fork.merge(pull, "merge")

    def _settle(self, pull: Pull, command: list[str]) -> None:
        """Each conflicted file becomes what it is in the maintainers' first merge that has the commit."""
        commit = self.fork.git("rev-parse", f"{pull.head}^2")
        theirs = next(
            merge for merge, _, end in self.merges if self.fork.git("rev-list", "--count", f"{end}..{commit}") == "0"
        )
        document = self.reactor(*command)
        while stop := document["stop"]:
            for path in stop["conflicts"]:
                is_kept = git(self.clone, "ls-tree", theirs, "--", path)
                git(Path(document["worktree"]), *(("checkout", theirs) if is_kept else ("rm", "-qf")), "--", path)
            document = self.reactor("continue")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path, help="a clone of intel/intel-xpu-backend-for-triton")
    parser.add_argument("--days", type=int, default=30)
    arguments = parser.parse_args()
    scratch.compile_reactor()
    clone = arguments.clone

    def date(commit: str) -> int:
        return int(git(clone, "log", "-1", "--format=%ct", commit))

    merges = merges_of_upstream(clone, INTEL_TIP)[::-1]
    merges = [row for row in merges if date(row[0]) > date(INTEL_TIP) - arguments.days * DAY]
    (_, start, _), (_, _, end) = merges[0], merges[-1]
    rows = git(clone, "log", "--first-parent", "--reverse", "--format=%H %ct", f"{start}..{end}").split("\n")
    last_of_each_day = {int(time) // DAY: sha for sha, time in map(str.split, rows)}
    with tempfile.TemporaryDirectory() as folder:
        hosting = Hosting(Path(folder))
        hosting.borrow(clone, clone, start)
        hosting.fork.commit({".reactor/config.toml": SETTINGS}, "Set Reactor up")
        month = Month(hosting, merges)
        for upstream in last_of_each_day.values():
            month.catch_up_with(upstream)
        print(f"{len(rows)} commits of {len(last_of_each_day)} days, all merged; the maintainers took {len(merges)}")
        print(*(f"{kind}: {count}" for kind, count in sorted(month.tally.items())), sep="\n")
        print(f"{len(month.polls)} polls: median {scratch.median_seconds(month.polls):.1f} s")


if __name__ == "__main__":
    main()
