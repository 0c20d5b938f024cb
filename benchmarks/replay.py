"""Makes the real fork's backports again, and compares them with what landed. docs/benchmarks.md has the method."""

import csv
import re
import statistics
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from benchmarks import scratch
from benchmarks.scratch import plain_git
from reactor.engine.engine import Engine
from reactor.engine.result import Result
from reactor.engine.run import Run
from reactor.model import Merge, PickOutcome, no_progress
from reactor.plan.request import Options
from reactor.resolve.brief import write_brief
from reactor.resolve.resolution import ResolvedBy
from reactor.resolve.resolvers import check_model
from reactor.settings.reading import parse_settings
from reactor.settings.schema import Prerequisites, Settings
from reactor.workspace import Workspace, WorkspaceOptions
from tests.support.hosted import git

CLOSING = re.compile(r"(?i)\b(close[sd]?|fix(?:e[sd])?|resolve[sd]?)(:? +)upstream (?:triton-lang/triton(?=#))?")
USUAL_VERDICTS = ("clean", "present", "agrees", "alike", "differs", "left")


class Case(NamedTuple):
    upstream: str
    onto: str
    landed: str
    # What plain git makes of it: "clean" or "conflict".
    git: str


class Replayed(NamedTuple):
    engine: Engine
    result: Result


def dry_run(fork: Path, upstream: Path, case: Case, settings: Settings, *, force: bool = False) -> Replayed:
    git(fork, "update-ref", "refs/heads/main", case.onto)
    engine = Engine(Workspace(WorkspaceOptions(str(fork), upstream=str(upstream)), no_progress, settings))
    targets = engine.workspace.fetched_targets(())
    (request,) = engine.requests.named(targets, (), [case.upstream], Options(dry_run=True, force=force), bundle=False)
    return Replayed(engine, engine.carry_out(request))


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


def judge_clean(fork: Path, case: Case, result: Result) -> str:
    (pick,) = result.picks
    before_fixups = pick.raw.tree if pick.raw else pick.tree
    if before_fixups != plain_git(fork, case.onto, [case.upstream]):
        return f"WRONG TREE ({result.outcome})"
    if result.outcome == PickOutcome.CLEAN and not quotes_rightly(fork, str(result.delivery.commit), case.upstream):
        return "WRONG QUOTE"
    return result.outcome


def judge_conflict(fork: Path, case: Case, result: Result) -> str:
    if result.outcome == PickOutcome.CONFLICT:
        return "left"
    # A resolution that changes nothing makes the pick `present`.
    if result.outcome not in (PickOutcome.RESOLVED, PickOutcome.PRESENT):
        return f"CALLED {result.outcome}"
    pairs = [
        [git(fork, "show", f"{revision}:{path}", check=False) for revision in (result.picks[0].tree, case.landed)]
        for path in conflicted_paths(fork, case)
    ]
    if all("".join(ours.split()) == "".join(landed.split()) for ours, landed in pairs):
        return "agrees"
    return "alike" if all(words(ours) == words(landed) for ours, landed in pairs) else "differs"


def words(text: str) -> Counter[str]:
    """Names, numbers and signs, whatever their order and the style of quotes."""
    return Counter(re.findall(r"""\w+|[^\w\s"']""", text))


def conflicted_paths(fork: Path, case: Case) -> list[str]:
    """As plain git has them."""
    ours = git(fork, "commit-tree", "-p", f"{case.upstream}^", "-m", "scratch", f"{case.onto}^{{tree}}")
    command = ["git", "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, case.upstream]
    _, *paths = subprocess.run(command, cwd=fork, capture_output=True, text=True).stdout.rstrip("\0").split("\0")
    if not paths:
        raise SystemExit(f"git finds no conflict in {case.upstream} onto {case.onto}")
    return paths


def models_brief(fork: Path, engine: Engine, result: Result) -> tuple[str, str]:
    """The brief for what is left of a conflict, and how it gives upstream's patch for the conflicted files."""
    assert result.plan
    (pick,), target = result.picks, engine.observer.target_of(result.request)
    task = engine.replayer(target).resolving(Run(plan=result.plan)).task(pick, Merge(pick.tree, pick.conflicts))
    brief = write_brief(target.source.picker(task.base), task, ["**"], has_tools=True)
    patch = git(fork, "diff", "-M", f"{pick.commit.sha}^", pick.commit.sha)
    files = [text for text in f"\n{patch}".split("\ndiff --git ")[1:] if "\n@@ " in text]
    names = {Path(conflict.path).name for conflict in pick.conflicts}
    conflicted = (text for text in files if Path(text.partition("\n")[0]).name in names)
    if all(text.partition("\n@@ ")[2].rstrip() in brief for text in conflicted):
        return brief, "the whole patch"
    return brief, "says how to get it" if "`read_upstream` gives" in brief else "CUT"


def replay(fork: Path, upstream: Path, cases: list[Case], settings: Settings) -> None:
    tally: Counter[str] = Counter()
    brief_sizes = []
    for case in cases:
        engine, result = dry_run(fork, upstream, case, settings)
        if case.git == "conflict" and result.plan and result.plan.findings.present:
            tally["conflict cases that the fork had picked before, and that are forced"] += 1
            engine, result = dry_run(fork, upstream, case, settings, force=True)
        if result.outcome == PickOutcome.ERROR:
            tally[f"{case.git} cases, error"] += 1
            print("ERROR", case.upstream, case.onto, result.error, flush=True)
            continue
        verdict = judge_clean(fork, case, result) if case.git == "clean" else judge_conflict(fork, case, result)
        (pick,) = result.picks
        tally[f"{case.git} cases, {verdict}"] += 1
        if verdict == "left":
            brief, how = models_brief(fork, engine, result)
            brief_sizes.append(len(brief))
            tally[f"briefs of the left cases: {how}"] += 1
        if pick.resolved_by in (ResolvedBy.COMMAND, ResolvedBy.MODEL):
            tally[f"{case.git} cases, {verdict}, of which by the {pick.resolved_by}, {pick.confidence}"] += 1
        if case.git == "clean" and result.warnings:
            tally["clean cases with a warning"] += 1
        if case.git == "clean" and pick.cautions:
            tally["clean cases with a warning that the pick may be wrong"] += 1
        notes = [*(result.warnings if case.git == "clean" else pick.complaints), *filter(None, [pick.usage])]
        if notes or verdict not in USUAL_VERDICTS:
            print(verdict, case.upstream[:12], "onto", case.onto[:12], *notes, flush=True)
    for kind, count in sorted(tally.items()):
        print(f"{kind}: {count}")
    if brief_sizes:
        print(f"characters of a brief: median {statistics.median(brief_sizes):.0f}, largest {max(brief_sizes)}")


def settings_from(path: Path | None) -> Settings:
    """Only the file's resolvers and fixups count: its upstream, targets and paths are another fork's."""
    if path is None:
        # The search for prerequisites changes no outcome of the rules. A resolver's brief lists what it finds.
        return Settings(prerequisites=Prerequisites(max_candidates=0))
    given = parse_settings(path.read_bytes(), str(path))
    check_model(given.resolver)
    return Settings(resolver=given.resolver, fixups=given.fixups, prerequisites=given.prerequisites)


def main() -> None:
    parser = scratch.parser(__doc__)
    parser.add_argument("--cases", type=Path, default=Path(__file__).with_name("cases.csv"))
    parser.add_argument("--only", choices=("clean", "conflict"))
    parser.add_argument("--first", type=int, metavar="N", help="stop after this many cases")
    parser.add_argument("--settings", "--config", type=Path, help="a settings file with a [resolver] to measure")
    arguments = parser.parse_args()
    settings = settings_from(arguments.settings)
    with arguments.cases.open() as file:
        cases = [Case(**row) for row in csv.DictReader(file) if arguments.only in (None, row["git"])]
    with tempfile.TemporaryDirectory() as folder:
        fork, upstream = scratch.triton_pair(Path(folder), arguments.fork, arguments.upstream)
        print(git(fork, "version"))
        replay(fork, upstream, cases[: arguments.first], settings)


if __name__ == "__main__":
    main()
