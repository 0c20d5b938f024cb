"""Replays the real fork's backports, and measures the search for prerequisites. docs/benchmarks.md has the method."""

import csv
import random
import re
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks import scratch
from benchmarks.scratch import plain_git
from reactor.backport.request import Options, Request
from reactor.backport.result import Result
from reactor.backport.road import backport
from reactor.settings.schema import Prerequisites, Settings
from reactor.workspace import Workspace, WorkspaceOptions
from tests.support.hosted import git

CLOSING = re.compile(r"(?i)\b(close[sd]?|fix(?:e[sd])?|resolve[sd]?)(:? +)upstream (?:triton-lang/triton(?=#))?")


def dry_run(fork: Path, upstream: Path, onto: str, commit: str, settings: Settings, options: Options) -> Result:
    git(fork, "update-ref", "refs/heads/main", onto)
    workspace = Workspace(WorkspaceOptions(str(fork), upstream=str(upstream)), lambda _: None, settings)
    (result,) = backport(workspace, Request(commits=(commit,), options=options))
    return result


def quotes_rightly(fork: Path, commit: str, upstream: str) -> bool:
    """Takes the disarming out of both sides, so that the product's own pattern is not the judge."""
    original = git(fork, "log", "-1", "--format=%B", upstream).rstrip()
    expected = "\n".join(f"> {line}".rstrip() if line.strip() else "" for line in original.split("\n"))
    message = git(fork, "log", "-1", "--format=%B", commit)
    quote = message.partition("Upstream commit message:\n```\n")[2].partition("\n```\n")[0]
    same = CLOSING.sub(r"\1\2", quote).replace("triton-lang/triton#", "#") == expected.replace(
        "triton-lang/triton#", "#"
    )
    return same and f"\nReactor Backport Revision: {upstream}\n" in message


def judge(fork: Path, case: dict[str, str], result: Result) -> str:
    if result.outcome == "error" or result.series is None:
        return "error"
    if case["git"] == "clean":
        if result.series.tree != plain_git(fork, case["onto"], [case["upstream"]]):
            return f"WRONG TREE ({result.outcome})"
        if result.outcome == "clean" and not quotes_rightly(fork, str(result.delivery.commit), case["upstream"]):
            return "WRONG QUOTE"
        return result.outcome
    if result.outcome != "resolved":
        return "left" if result.outcome == "conflict" else f"CALLED {result.outcome}"

    def squeezed(revision: str, path: str) -> str:
        return "".join(git(fork, "show", f"{revision}:{path}", check=False).split())

    paths = [resolution.path for resolution in result.picks[0].resolutions]
    return "agrees" if all(squeezed(result.series.tree, p) == squeezed(case["landed"], p) for p in paths) else "differs"


def replay(fork: Path, upstream: Path, cases: Path, only: str | None) -> None:
    # The search for prerequisites is measured apart, and changes no outcome here.
    settings = Settings(prerequisites=Prerequisites(max_candidates=0))
    tally: Counter[tuple[str, str]] = Counter()
    with cases.open() as file:
        for case in (case for case in csv.DictReader(file) if only in (None, case["git"])):
            result = dry_run(fork, upstream, case["onto"], case["upstream"], settings, Options(dry_run=True))
            verdict = judge(fork, case, result)
            tally[case["git"], verdict] += 1
            if verdict not in ("clean", "present", "agrees", "differs", "left"):
                print(verdict, case["upstream"], case["onto"], result.error or result.picks[0].reason, flush=True)
    for (kind, verdict), count in sorted(tally.items()):
        print(f"{kind} cases, {verdict}: {count}")


def prerequisites(fork: Path, upstream: Path, samples: int) -> None:
    commits = git(upstream, "rev-list", "--first-parent", "--max-count=2000", "main").split()
    seconds, sizes, tally = [], [], Counter[str]()
    for commit in random.Random(0).sample(commits, samples):
        onto = git(fork, "rev-parse", f"{commit}~101")
        if plain_git(fork, onto, [commit]):
            continue
        started = time.perf_counter()
        result = dry_run(fork, upstream, onto, commit, Settings(), Options(dry_run=True, resolve=False))
        seconds.append(time.perf_counter() - started)
        needs = [each.sha for each in result.job.needs]
        if not plain_git(fork, onto, [*needs, commit]):
            tally["no set"] += 1
        elif any(plain_git(fork, onto, [*(sha for sha in needs if sha != spare), commit]) for spare in needs):
            tally["one is spare"] += 1
        else:
            tally["works, none spare"] += 1
            sizes.append(len(needs))
    print(f"{len(seconds)} of {samples} conflict: {dict(tally)}; a median of {statistics.median(sizes)} prerequisites")
    print(f"the whole dry run: median {statistics.median(seconds):.2f} s, longest {max(seconds):.1f} s")


def main() -> None:
    parser = scratch.parser(__doc__)
    parser.add_argument("--cases", type=Path, default=Path(__file__).with_name("cases.csv"))
    parser.add_argument("--only", choices=("clean", "conflict", "prerequisites"))
    parser.add_argument("--samples", type=int, default=200, help="upstream commits to try for prerequisites")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        fork, upstream = scratch.triton_pair(Path(folder), arguments.fork, arguments.upstream)
        print(git(fork, "version"))
        if arguments.only != "prerequisites":
            replay(fork, upstream, arguments.cases, arguments.only)
        if arguments.only in (None, "prerequisites"):
            prerequisites(fork, upstream, arguments.samples)


if __name__ == "__main__":
    main()
