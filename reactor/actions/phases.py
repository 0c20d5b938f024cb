"""An event's work split over jobs, so that upstream's code never runs beside a write token or the model's key.

    plan     reads the forge and may comment     writes plan.json and objects.pack
    resolve  runs resolver.command and fixups    writes resolutions.json
    model    asks resolver.model                 writes resolutions.json
    test     runs the gate                       writes verdicts/N.json
    publish  holds the write token               replays it all, and pushes

Each one replays the same runs on the engine, with the tools that it may use. The test job can tamper with any file,
so the digests of the others travel apart, as job outputs.
"""

import base64
import hashlib
import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from reactor import limits
from reactor.actions.handling import Handled, carry_out, finish, report
from reactor.actions.payload import Event
from reactor.actions.planning import EventPlanner
from reactor.actions.work import Job, Work
from reactor.engine.engine import Engine
from reactor.engine.result import Result
from reactor.engine.run import Recorded, Run, Tools, Verdicts
from reactor.errors import ReactorError, UsageError
from reactor.gate.gate import has_checks
from reactor.gate.report import Report
from reactor.git.packs import read_pack, write_pack
from reactor.git.repo import Repo
from reactor.model import Progress
from reactor.plan.request import Request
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
    work: Work


class RunAnswers(Struct, frozen=True):
    answers: dict[str, tuple[Recorded, ...]]
    fixups: dict[str, Recorded]


class ResolutionsFile(Struct, frozen=True):
    # One for each job of the plan.
    runs: tuple[RunAnswers, ...]
    # The content of the files that they name, in base64.
    files: tuple[str, ...]


class VerdictFile(Struct, frozen=True):
    tree: str
    verdicts: Verdicts


class Folder(Struct, frozen=True):
    """The files that the phases share, with the digests that they must have."""

    path: Path
    plan_digest: str | None = None
    resolutions_digest: str | None = None

    def plan(self) -> PlanFile:
        return _read(self.path / "plan.json", PlanFile, self.plan_digest or "")

    def runs(self, repo: Repo, work: Work) -> list[Run]:
        """The plan's runs, with what the resolve jobs have added. Without their digest, that is someone else's."""
        runs = [job.run for job in work.jobs]
        if not self.resolutions_digest:
            return runs
        carried = _read(self.path / "resolutions.json", ResolutionsFile, self.resolutions_digest)
        for content in carried.files:
            repo.write_blob(base64.b64decode(content))
        return [_with_answers(run, added) for run, added in zip(runs, carried.runs, strict=True)]


def plan_phase(workspace: Workspace, event: Event, asked: Request, folder: Folder) -> tuple[Handled, dict[str, object]]:
    """Also returns the job's outputs."""
    engine = _engine(workspace)
    planner = EventPlanner(engine, event, asked, turn=int(os.environ.get("GITHUB_RUN_NUMBER") or 0))
    work = planner.plan()
    handled = Handled(work, errors=planner.errors)
    limits.refuse_above(limits.MATRIX_JOBS, len(work.jobs), "The number of PRs in one run", "Ask for fewer at a time.")
    report(engine, handled, unfinished=True)
    work.remarks += [f"Failed: {code(error.message)}" for error in handled.errors]
    wanted: set[ResolvedBy] = set()
    to_test = []
    for number, job in enumerate(work.jobs):
        plan = job.run.plan
        if plan.covered_by:
            continue
        with suppress(ReactorError):  # Publishing meets the same error, and reports it.
            verification = engine.verify(job.run)
            work.jobs[number] = replace(job, run=verification.run)
            wanted |= verification.series.wanted
            may_change = bool(verification.series.wanted) and not (plan.options.skip_tests or plan.options.dry_run)
            if verification.lacks_verdict or (may_change and has_checks(workspace.gate_setup, plan.base_tree)):
                to_test.append(number)
    digest = _write(folder.path / "plan.json", PlanFile(workspace.settings, work))
    runs = [job.run for job in work.jobs]
    # A branch holds the files of the resolutions that were read back from it.
    tips = workspace.fork.tips(run.plan.branch for run in runs).values()
    commits = [*(sha for run in runs for sha in _upstream_commits(run)), *tips]
    write_pack(workspace.repo, commits, {run.plan.base for run in runs}, folder.path / "objects.pack")
    has_fixups = bool(wanted and workspace.settings.fixups)
    return handled, {
        "plan-digest": digest,
        "resolve": has_fixups or ResolvedBy.COMMAND in wanted,
        "model": ResolvedBy.MODEL in wanted,
        "fixups": has_fixups,
        "matrix": to_test,
        "publish": work.needs_publishing,
    }


def resolve_phase(
    place: WorkspaceOptions,
    progress: Progress,
    folder: Folder,
    tools: frozenset[ResolvedBy],
) -> dict[str, object]:
    workspace, work = _offline(place, progress, folder)
    engine, repo = _engine(workspace, tools), workspace.repo
    runs = []
    for run in folder.runs(repo, work):
        try:
            runs.append(run if run.plan.covered_by else engine.verify(run).run)
        except UsageError:
            raise
        except ReactorError:  # Publishing meets the same error, and reports it.
            runs.append(run)
    records = [each for run in runs for records in (*run.answers.values(), run.fixups.values()) for each in records]
    blobs = {each.blob for record in records for each in record.answer.resolutions if each.blob}
    files = sorted(base64.b64encode(content).decode() for blob in blobs if (content := repo.read(blob.oid)) is not None)
    carried = ResolutionsFile(tuple(RunAnswers(run.answers, run.fixups) for run in runs), tuple(files))
    return {"resolutions-digest": _write(folder.path / "resolutions.json", carried)}


def test_phase(place: WorkspaceOptions, progress: Progress, folder: Folder, number: int) -> Report:
    workspace, work = _offline(place, progress, folder)
    if not 0 <= number < len(work.jobs):
        raise UsageError(
            "phase", f"The plan has no job {number}.", remedy="Give --job a number from the plan's matrix."
        )
    verdicts = Verdicts()
    verification = _engine(workspace, runs_checks=True).verify(folder.runs(workspace.repo, work)[number], verdicts)
    save(folder.path / "verdicts" / f"{number}.json", VerdictFile(verification.series.tree, verdicts))
    return verification.report


def publish_phase(place: WorkspaceOptions, progress: Progress, folder: Folder, asked: Request) -> Handled:
    plan = folder.plan()
    engine, handled = _engine(Workspace(place, progress, plan.settings)), Handled(plan.work)
    for number, run in enumerate(folder.runs(engine.workspace.repo, plan.work)):
        job = Job(run, plan.work.jobs[number].queued_as_draft)
        carry_out(handled, job, partial(_publish, engine, folder.path / "verdicts" / f"{number}.json"))
    finish(engine, handled, asked.options)
    return handled


def _publish(engine: Engine, verdict_path: Path, run: Run, *, may_open_draft: bool = True) -> Result:
    plan = run.plan
    try:
        engine.fork.tips([plan.target, plan.branch])
        engine.workspace.source(plan.source).upstream.commits(_upstream_commits(run))
        if plan.covered_by:
            return engine.advance(run)
        tested = None
        with suppress(UsageError):  # The run is then not tested.
            tested = _read(verdict_path, VerdictFile, None)
        verification = engine.verify(run, tested.verdicts if tested else None)
        if tested and tested.tree != verification.series.tree:
            raise ReactorError(
                "tree-mismatch",
                f"The tested tree {tested.tree[:12]} is not the picked tree {verification.series.tree[:12]}, so "
                "nothing was published.",
                remedy="Run again; if it recurs, use one version of git in all jobs.",
            )
        return engine.publish(verification, may_open_draft=may_open_draft)
    except ReactorError as error:
        return Result(run=run, error=error)


def _engine(workspace: Workspace, tools: frozenset[ResolvedBy] = frozenset(), *, runs_checks: bool = False) -> Engine:
    return Engine(workspace, Tools(here=tools, elsewhere=_TOOLS - tools), runs_checks=runs_checks)


def _offline(place: WorkspaceOptions, progress: Progress, folder: Folder) -> tuple[Workspace, Work]:
    plan = folder.plan()
    workspace = Workspace(place, progress, plan.settings)
    for job in plan.work.jobs:
        if workspace.repo.is_shallow or not workspace.repo.has(job.run.newer_tip or job.run.plan.base):
            workspace.fork.tip(job.run.plan.target)
    read_pack(workspace.repo, folder.path / "objects.pack")
    return workspace, plan.work


def _upstream_commits(run: Run) -> list[str]:
    return [commit.sha for change in (*run.plan.steps, *run.plan.to_revert) for commit in change.commits]


def _with_answers(run: Run, added: RunAnswers) -> Run:
    """What the plan had stands as it is. All else is checked again when it is replayed."""
    answers = dict(run.answers)
    for key, records in added.answers.items():
        known = run.answers.get(key, ())
        if key not in run.resolved_by_hand:
            allowed = (record for record in records if record.by in _RESOLVERS)
            answers[key] = tuple(each if each in known else replace(each, is_untrusted=True) for each in allowed)
    fixups = {key: replace(record, is_untrusted=True) for key, record in added.fixups.items()}
    return replace(run, answers=answers, fixups=run.fixups | fixups)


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
