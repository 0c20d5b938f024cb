"""An event's work split over jobs, so that upstream's code never runs beside a write token or the model's key.

    plan     reads the forge and may comment     writes plan.json and objects.pack
    resolve  runs resolver.command and fixups    writes resolutions.json
    model    asks resolver.model                 writes resolutions.json
    test     runs the gate                       writes verdicts/N.json
    publish  holds the write token               replays it all, and pushes

The three in the middle have no token, and so cannot observe. They advance the runs that `plan` has started, with the
tools that they may use. `publish` observes again before it writes, as every run does. The test job can tamper with any
file, so the digests of the others travel apart, as job outputs.
"""

import base64
import hashlib
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from reactor import limits
from reactor.actions.events import EventReader
from reactor.actions.handling import Handled, conclude, report
from reactor.actions.runner import Event
from reactor.actions.work import Work
from reactor.engine.engine import Engine
from reactor.engine.inputs import Inputs, Recorded, records_in
from reactor.engine.result import Result
from reactor.engine.run import Done, NeedsResolver, NeedsVerdict, Outcome, Run, Tools, Verdicts
from reactor.errors import ReactorError, UsageError
from reactor.gate.gate import has_checks
from reactor.gate.report import Report, Verdict
from reactor.git.repo import Repo
from reactor.git.transport import read_pack, write_pack
from reactor.model import CommitId, Progress, TreeId
from reactor.plan.request import Options, Request
from reactor.pulls.decide import PlanAgain
from reactor.render.text import code
from reactor.resolve.resolution import ResolvedBy
from reactor.settings.schema import Settings
from reactor.storage import from_json, save
from reactor.workspace import Workspace, WorkspaceOptions

T = TypeVar("T")
_TOOLS = Tools().here
_RESOLVERS = (ResolvedBy.COMMAND, ResolvedBy.MODEL)


class PlanFile(Struct, frozen=True):
    settings: Settings
    # Its requests are those that could not be started. Publishing tries them again, and reports why.
    work: Work
    runs: tuple[Run, ...]


class RunAnswers(Struct, frozen=True):
    answers: dict[str, tuple[Recorded, ...]]
    fixups: dict[str, Recorded]


class ResolutionsFile(Struct, frozen=True):
    # One for each run of the plan.
    runs: tuple[RunAnswers, ...]
    # The content of the files that they name, in base64.
    files: tuple[str, ...]


class VerdictFile(Struct, frozen=True):
    tree: TreeId
    verdicts: Verdicts


class Folder(Struct, frozen=True):
    """The files that the phases share, with the digests that they must have."""

    path: Path
    plan_digest: str | None = None
    resolutions_digest: str | None = None

    def plan(self) -> PlanFile:
        return _read(self.path / "plan.json", PlanFile, self.plan_digest or "")

    def runs(self, repo: Repo, plan: PlanFile) -> list[Run]:
        """The plan's runs, with what the resolve jobs have added. Without their digest, that is someone else's."""
        runs = list(plan.runs)
        if not self.resolutions_digest:
            return runs
        carried = _read(self.path / "resolutions.json", ResolutionsFile, self.resolutions_digest)
        for content in carried.files:
            repo.write_blob(base64.b64decode(content))
        return [
            replace(run, inputs=with_untrusted(run.inputs, added))
            for run, added in zip(runs, carried.runs, strict=True)
        ]


def plan_phase(
    workspace: Workspace, event: Event, targets: Sequence[str], options: Options, folder: Folder
) -> tuple[Handled, dict[str, object]]:
    """Also returns the job's outputs."""
    engine = _engine(workspace)
    reader = EventReader(engine, event, targets, options, in_phases=True)
    work = reader.read()
    handled = Handled(work, errors=reader.errors)
    count = len(work.requests)
    limits.refuse_above(limits.MATRIX_JOBS, count, "The number of PRs in one run", "Ask for fewer at a time.")
    report(engine, handled, options, is_final=not work.needs_publishing)
    work.remarks += [f"Failed: {code(error.message)}" for error in handled.errors]
    runs: list[Run] = []
    outcomes: list[Outcome] = []
    unstarted: list[Request] = []
    for request in work.requests:
        try:
            run = engine.start(request)
            outcomes.append(engine.advance(run))
            runs.append(run)
        except ReactorError:
            unstarted.append(request)
    digest = _write(
        folder.path / "plan.json", PlanFile(workspace.settings, replace(work, requests=unstarted), tuple(runs))
    )
    # A branch holds the files of the resolutions that were read back from it.
    branches = workspace.fork.tips(name for run in runs for name in workspace.fork.own_branches(run.plan.target))
    commits = [*(sha for run in runs for sha in (*_upstream_commits(run), *_borrowed_commits(run))), *branches.values()]
    write_pack(workspace.repo, commits, {run.plan.base for run in runs}, folder.path / "objects.pack")
    wanted = {by for outcome in outcomes if isinstance(outcome, NeedsResolver) for by in outcome.resolvers}
    has_fixups = bool(wanted and workspace.settings.fixups)
    return handled, {
        "plan-digest": digest,
        "resolve": has_fixups or ResolvedBy.COMMAND in wanted,
        "model": ResolvedBy.MODEL in wanted,
        "fixups": has_fixups,
        "matrix": [number for number, outcome in enumerate(outcomes) if _needs_a_test_job(workspace, outcome)],
        "publish": work.needs_publishing,
    }


def resolve_phase(
    place: WorkspaceOptions, progress: Progress, folder: Folder, tools: frozenset[ResolvedBy]
) -> dict[str, object]:
    workspace, plan = _offline(place, progress, folder)
    engine, repo = _engine(workspace, tools), workspace.repo
    answered = []
    for run in folder.runs(repo, plan):
        try:
            answered.append(engine.advance(run).run.inputs)
        except UsageError:
            raise
        except ReactorError:  # Publishing meets the same error, and reports it.
            answered.append(run.inputs)
    records = (record for inputs in answered for record in records_in(inputs))
    blobs = {each.blob for record in records for each in record.answer.resolutions if each.blob}
    files = sorted(base64.b64encode(content).decode() for blob in blobs if (content := repo.read(blob.oid)) is not None)
    carried = ResolutionsFile(tuple(RunAnswers(each.answers, each.fixups) for each in answered), tuple(files))
    return {"resolutions-digest": _write(folder.path / "resolutions.json", carried)}


def test_phase(place: WorkspaceOptions, progress: Progress, folder: Folder, number: int) -> Report:
    workspace, plan = _offline(place, progress, folder)
    if not 0 <= number < len(plan.runs):
        raise UsageError(
            "phase", f"The plan has no job {number}.", remedy="Give --job a number from the plan's matrix."
        )
    verdicts = Verdicts()
    outcome = _engine(workspace, runs_checks=True).advance(folder.runs(workspace.repo, plan)[number], verdicts)
    done = outcome.otherwise if isinstance(outcome, NeedsResolver) else outcome
    save(folder.path / "verdicts" / f"{number}.json", VerdictFile(done.series.tree, verdicts))
    return done.report if isinstance(done, Done) else Report(Verdict.NOT_TESTED)


def publish_phase(place: WorkspaceOptions, progress: Progress, folder: Folder, options: Options) -> Handled:
    plan = folder.plan()
    engine = _engine(Workspace(place, progress, plan.settings))
    runs = enumerate(folder.runs(engine.workspace.repo, plan))
    tested = (_publish(engine, run, folder.path / "verdicts" / f"{number}.json") for number, run in runs)
    return conclude(engine, Handled(plan.work), chain(tested, map(engine.carry_out, plan.work.requests)), options)


def with_untrusted(inputs: Inputs, added: RunAnswers) -> Inputs:
    """The inputs with what a resolving job added. That is checked again when it is replayed, and is never by hand."""
    answers = dict(inputs.answers)
    for key, records in added.answers.items():
        known = inputs.answers.get(key, ())
        if not inputs.by_hand(key):
            allowed = (
                record for record in records if record in known or (record.by in _RESOLVERS and not record.emptied)
            )
            answers[key] = tuple(each if each in known else replace(each, is_untrusted=True) for each in allowed)
    fixups = {key: replace(record, is_untrusted=True) for key, record in added.fixups.items()}
    return replace(inputs, answers=answers, fixups=inputs.fixups | fixups)


def _needs_a_test_job(workspace: Workspace, outcome: Outcome) -> bool:
    if not isinstance(outcome, NeedsResolver):
        return isinstance(outcome, NeedsVerdict)
    plan = outcome.run.plan
    setup = workspace.gate_setup(workspace.target(plan.target))
    return not (plan.options.skip_tests or plan.options.dry_run) and has_checks(setup, plan.base_tree)


def _publish(engine: Engine, run: Run, verdict_path: Path) -> Result:
    plan, fork = run.plan, engine.workspace.fork
    tested = None
    with suppress(UsageError):  # The run is then not tested.
        tested = _read(verdict_path, VerdictFile, None)
    try:
        fork.tips([plan.target, *fork.own_branches(plan.target)])
        if not _can_be_replayed(engine, run):
            return engine.finish(run, stale=PlanAgain("what it was planned on is gone"))
        if tested:
            outcome = engine.advance(run, tested.verdicts)
            picked = (outcome.otherwise if isinstance(outcome, NeedsResolver) else outcome).series.tree
            if tested.tree != picked:
                cause = f"Nothing was published: the tested tree {tested.tree[:12]} is not the picked {picked[:12]}."
                remedy = "Run again; if it recurs, use one version of git in all jobs."
                raise ReactorError("tree-mismatch", cause, remedy=remedy)
    except ReactorError as error:
        return Result.of(run, None, error=error)
    return engine.finish(run, verdicts=tested.verdicts if tested else None)


def _can_be_replayed(engine: Engine, run: Run) -> bool:
    """Fetches what the run is made of. The pack is of no use here, since the test job could have replaced it."""
    request, repo = run.plan.request, engine.workspace.repo
    try:
        engine.observer.target_of(request).source.upstream.commits(_upstream_commits(run))
    except UsageError:
        return False
    if _borrowed_commits(run):
        engine.start(request)  # It fetches them.
    needed = (run.plan.base, request.lease.tip if request.lease else None, *_borrowed_commits(run))
    return all(map(repo.has, filter(None, needed)))


def _engine(workspace: Workspace, tools: frozenset[ResolvedBy] = frozenset(), *, runs_checks: bool = False) -> Engine:
    return Engine(workspace, Tools(here=tools, elsewhere=_TOOLS - tools, runs_checks=runs_checks))


def _offline(place: WorkspaceOptions, progress: Progress, folder: Folder) -> tuple[Workspace, PlanFile]:
    plan = folder.plan()
    workspace = Workspace(place, progress, plan.settings)
    for run in plan.runs:
        if workspace.repo.is_shallow or not workspace.repo.has(run.plan.base):
            workspace.fork.tip(run.plan.target)
    read_pack(workspace.repo, folder.path / "objects.pack")
    return workspace, plan


def _upstream_commits(run: Run) -> list[CommitId]:
    return [commit.sha for commit in (*run.plan.commits, *run.plan.request.commits)]


def _borrowed_commits(run: Run) -> list[CommitId]:
    """The commits of the fork's other branches and PRs that the run draws on."""
    precedents = (CommitId(record.question) for record in run.inputs.precedents.values())
    return [*precedents, *(commit.sha for commit in run.plan.findings.landed_as.values())]


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _write(path: Path, value: object) -> str:
    save(path, value)
    return _digest(path.read_bytes())


def _read(path: Path, kind: type[T], digest: str | None) -> T:
    try:
        limits.refuse_above(limits.REPORT_BYTES, path.stat().st_size, f"The size of {path.name} in bytes", "")
        data = path.read_bytes()
        if digest is not None and _digest(data) != digest:
            raise ValueError("its digest is not the one that its job gave")
        return from_json(data, kind)
    except (OSError, ValueError) as error:
        raise UsageError("phase", f"Cannot use {path}: {error}.", remedy="Run the whole workflow again.") from error
