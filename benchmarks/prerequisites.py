"""Picks upstream's commits onto an older upstream, and checks what they need. docs/benchmarks.md has the method."""

import json
import random
import statistics
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks import scratch
from benchmarks.scratch import measure, plain_git
from tests.support.hosted import git


def needs_of(fork: Path, commit: str) -> tuple[list[str], float]:
    """What Reactor names, and the seconds that its whole command takes."""
    command = [scratch.REACTOR, "backport", "--commit-hash", commit, "--dry-run", "--no-resolve"]
    command += ["--upstream", str(fork.with_name("upstream.git")), "--json"]
    run = measure(command, fork)
    (result,) = json.loads(run.output)["results"]
    return [need["sha"] for need in result["needs"]], run.seconds


def judge(fork: Path, onto: str, needs: list[str], commit: str) -> str:
    """Plain git checks the set, whole and less each member."""
    if not needs:
        return "no set"
    if not plain_git(fork, onto, [*needs, commit]):
        return "WRONG SET"
    if any(plain_git(fork, onto, [*(sha for sha in needs if sha != spare), commit]) for spare in needs):
        return "ONE IS SPARE"
    return "works, none spare"


def main() -> None:
    parser = scratch.parser(__doc__)
    parser.add_argument("--behind", type=int, default=100, help="how many commits older the target is")
    parser.add_argument("--samples", type=int, default=60, help="upstream commits to try")
    arguments = parser.parse_args()
    scratch.compile_reactor()
    verdicts: Counter[str] = Counter()
    seconds, sizes = [], []
    with tempfile.TemporaryDirectory() as folder:
        fork, upstream = scratch.triton_pair(Path(folder), arguments.fork, arguments.upstream)
        commits = git(upstream, "rev-list", "--first-parent", "--max-count=2000", "main").split()
        for commit in random.Random(0).sample(commits, arguments.samples):
            onto = git(fork, "rev-parse", f"{commit}~{arguments.behind + 1}")
            if plain_git(fork, onto, [commit]):
                continue
            git(fork, "update-ref", "refs/heads/main", onto)
            needs, took = needs_of(fork, commit)
            seconds.append(took)
            sizes += [len(needs)] if needs else []
            verdicts[judge(fork, onto, needs, commit)] += 1
    print(f"{len(seconds)} of {arguments.samples} conflict: {dict(verdicts)}")
    print(f"a median of {statistics.median(sizes or [0])} prerequisites")
    print(f"the whole command: median {statistics.median(seconds):.2f} s, longest {max(seconds):.1f} s")


if __name__ == "__main__":
    main()
