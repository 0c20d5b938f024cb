"""What a warm gate adds to the checks' own time on Triton's tree. docs/benchmarks.md has the method."""

import json
import os
import statistics
import tempfile
from itertools import pairwise
from pathlib import Path

from benchmarks import scratch
from benchmarks.scratch import measure
from tests.support.hosted import git

# A check that takes no time and notes each run, so that all the time measured is Reactor's.
SETTINGS = """[tests]
preset = "none"

[[tests.checks]]
name = "instant"
run = '''echo >> {runs}; echo '<testsuite><testcase name="t"/></testsuite>' > "$REACTOR_JUNIT"'''
"""
ROUNDS = 7


def stamps(tree: Path) -> dict[str, tuple[int, int]]:
    found = {}
    for folder, folders, files in os.walk(tree):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(folder, name) for name in files):
            found[str(path)] = path.lstat().st_ino, path.lstat().st_mtime_ns
    return found


def main() -> None:
    arguments = scratch.parser(__doc__).parse_args()
    scratch.compile_reactor()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        fork, upstream = scratch.triton_pair(folder, arguments.fork, arguments.upstream)
        git(fork, "update-ref", "refs/heads/main", scratch.without_missing_files(fork, "main"))
        (folder / "config.toml").write_text(SETTINGS.format(runs=folder / "runs"))
        place = ["--upstream", upstream, "--config", folder / "config.toml", "--json"]

        def reactor(*words: str) -> scratch.Measured:
            return measure([scratch.REACTOR, *words, *place], fork, {"REACTOR_CACHE_DIR": str(folder / "cache")})

        def backport(commit: str, *more: str) -> scratch.Measured:
            return reactor("backport", "--commit-hash", commit, "--no-submit", *more)

        def paths(commit: str) -> set[str]:
            return set(git(fork, "show", "--format=", "--name-only", commit).split("\n"))

        entries = json.loads(reactor("status", "--forecast").output)["targets"][0]["entries"]
        clean = (entry["sha"] for entry in entries if entry["forecast"] == "clean")
        one_file = [sha for sha in clean if len(paths(sha)) == 1]
        print(f"cold, with the checkout: {backport(one_file[0]).seconds:.2f} s")
        (tree,) = (folder / "cache/gate").glob("*/tree")
        added, rewritten, put_back = [], [], []
        for last, commit in pairwise(one_file[: 1 + ROUNDS]):
            before = stamps(tree)
            tested = backport(commit)
            assert json.loads(tested.output)["results"][0]["tests"]["verdict"] == "passed"
            changed = {path for path, stamp in stamps(tree).items() if before.get(path) != stamp}
            left_over = {str(tree / path) for path in paths(last) - paths(commit)}
            rewritten.append(len(changed - left_over))
            put_back.append(len(changed & left_over))
            added.append(tested.seconds - backport(commit, "--skip-tests").seconds)
        print(f"{len(before)} files; the gate adds {statistics.median(added):.2f} s, at most {max(added):.2f} s")
        print(f"files rewritten for each one-file pick: {rewritten}; put back from the pick before: {put_back}")
        print(f"runs of the check for {ROUNDS + 1} picks: {len((folder / 'runs').read_text())}")


if __name__ == "__main__":
    main()
