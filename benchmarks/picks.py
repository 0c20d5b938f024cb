"""Picks on the real fork: the warnings on clean ones, and a dry run's speed. docs/benchmarks.md has the method."""

import csv
import json
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks import scratch
from benchmarks.scratch import measure, median_seconds
from reactor.git.merge import with_named_sides
from reactor.git.repo import Repo
from reactor.pick.names import missing_names
from reactor.pick.origins import builds_on
from reactor.pick.picker import Picker
from reactor.pick.review import review_clean_pick
from reactor.settings.schema import Paths
from tests.support.hosted import Hosted, git

ROUNDS = 3
USES_A_NAME_OF_THE_LLVM_BUMP = "3da800c2e9023fae21cfaef56a8e4b004c8121d4"


def warnings_of(repo: Repo, onto: str, sha: str) -> list[str]:
    """Counts every earlier commit as lacking, so the ledger could only make these fewer."""
    picker, commit, before = Picker(repo, onto, Paths()), repo.commit(sha), repo.tree_of(onto)
    after = picker.apply(before, commit).tree
    if after == before:
        return []
    missing = missing_names(picker, commit, before, after)
    return [
        *review_clean_pick(picker, commit, before, after),
        *(f"{commit.name} uses {each.name}, which came with {each.commit.name}." for each in missing),
    ]


def warnings(fork: Path) -> None:
    repo = Repo(fork)
    print(*warnings_of(repo, scratch.FORK_TIP, USES_A_NAME_OF_THE_LLVM_BUMP), "", sep="\n")
    with Path(__file__).with_name("cases.csv").open() as file:
        cases = [case for case in csv.DictReader(file) if case["git"] == "clean"]
    warned = 0
    for case in cases:
        if found := warnings_of(repo, case["onto"], case["upstream"]):
            warned += 1
            print(f"{case['upstream'][:10]} onto {case['onto'][:10]}:", *found, flush=True)
    print(f"{warned} of {len(cases)} clean cases get a warning")


def dry_run(fork: Path) -> None:
    git(fork, "branch", "-f", "whole", scratch.without_missing_files(fork, "main"))
    command = [scratch.REACTOR, "cherrypick", "-n", "100", "--dry-run", "--target", "whole", "--json"]
    command += ["--upstream", str(fork.with_name("upstream.git"))]
    for more in ([], ["--from-frontier"]):
        (result,) = json.loads(measure([*command, *more], fork).output)["results"]
        # The commits that give git 2.39 its merge base are made beforehand, so the loop is timed on merges alone.
        pairs = [
            (git(fork, "commit-tree", "-p", f"{pick['sha']}^", "-m", "scratch", "whole^{tree}"), pick["sha"])
            for pick in result["picks"]
        ]
        loop = ["sh", "-c", "".join(f"git merge-tree --write-tree {ours} {theirs};" for ours, theirs in pairs) + "true"]
        runs = [(measure(loop, fork), measure([*command, *more], fork)) for _ in range(ROUNDS)]
        plain, whole = map(median_seconds, zip(*runs, strict=True))
        print("cherrypick -n 100 --dry-run", *more, dict(Counter(pick["outcome"] for pick in result["picks"])))
        print(
            f"  {whole:.2f} s, {runs[0][1].megabytes:.0f} MB; git merge-tree {plain:.2f} s; ratio {whole / plain:.1f}"
        )


def many_conflicts(fork: Path) -> None:
    """Made-up picks. Times the merge, the naming of its markers, and the search for who wrote the lines."""
    for size in (750, 3000):
        hosted = Hosted(fork.parent, f"conflicts-{size}")
        paths = [f"part{number % 40}/file{number}" for number in range(size)]
        hosted.commit({path: f"{path}\nstart\n" for path in paths})
        hosted.branch("fork")
        onto = hosted.commit({path: f"{path}\nthe fork's\n" for path in paths}, branch="fork")
        sha = hosted.commit({path: f"{path}\nupstream's\n" for path in paths})
        started = time.perf_counter()
        repo = Repo(hosted.path)
        picker, commit = Picker(repo, onto, Paths()), repo.commit(sha)
        merge = with_named_sides(repo, picker.apply(repo.tree_of(onto), commit))
        builds_on(picker, commit, merge.conflicts)
        print(f"{len(merge.conflicts)} conflicted files: {time.perf_counter() - started:.1f} s")


def main() -> None:
    parts = {part.__name__: part for part in (warnings, dry_run, many_conflicts)}
    parser = scratch.parser(__doc__)
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    scratch.compile_reactor()
    with tempfile.TemporaryDirectory() as folder:
        fork, _ = scratch.triton_pair(Path(folder), arguments.fork, arguments.upstream)
        print(git(fork, "version"))
        for name in [arguments.only] if arguments.only else parts:
            parts[name](fork)


if __name__ == "__main__":
    main()
