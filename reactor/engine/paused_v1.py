"""Reads a paused resolution of format version 1."""

from msgspec import Struct, field
from msgspec.structs import replace

from reactor.engine.engine import Engine
from reactor.engine.resolving import record_of
from reactor.engine.run import Run
from reactor.errors import UsageError
from reactor.git.merge import with_named_sides
from reactor.ledger.ledger import Ledger
from reactor.model import Branch, Change, CommitId, PickOutcome, TreeId
from reactor.plan.plan import Plan, Policy
from reactor.plan.request import Options
from reactor.plan.series import Pick
from reactor.render.commands import for_the_record
from reactor.resolve.resolution import Answer, ResolvedBy, fingerprint
from reactor.workspace import WorkspaceOptions


class ChangeV1(Struct, frozen=True):
    commits: tuple[str, ...]
    pr: int | None
    prerequisite: bool
    labels: tuple[str, ...]
    title: str | None


class PausedV1(Struct, frozen=True, kw_only=True):
    place: WorkspaceOptions
    target: Branch
    base: CommitId
    branch: Branch
    source: str | None
    changes: tuple[ChangeV1, ...]
    present: dict[str, str]
    options: Options
    # By fingerprint: the conflicts that were resolved before the one that the worktree shows.
    settlements: dict[str, Answer] = field(default_factory=dict)
    # What an earlier `continue` published before the gate turned out red.
    published: CommitId | None = None


def migrated(engine: Engine, old: PausedV1) -> tuple[Run, Pick]:
    """The run, and the pick that its worktree shows."""
    plan = _plan(engine, old)
    repo, picker = engine.workspace.repo, engine.workspace.source(old.source).picker(old.base)
    run = Run(plan=plan, pauses=frozenset(commit.sha for commit in plan.commits), replaces=old.published)
    tree = plan.base_tree
    for step in plan.steps:
        for commit in (commit for commit in step.commits if commit.sha not in old.present):
            merge = picker.apply(tree, commit)
            if not merge.conflicts:
                tree = TreeId(merge.tree)
                continue
            raw, question = with_named_sides(repo, merge), fingerprint(commit, merge)
            if question not in old.settlements:
                pick = Pick(
                    change=step, commit=commit, outcome=PickOutcome.CONFLICT, before=tree, tree=TreeId(raw.tree)
                )
                return run, replace(pick, raw=raw, conflicts=raw.conflicts)
            answer = old.settlements[question]
            run.answers[commit.sha] = (record_of(repo, ResolvedBy.HAND, answer, question, tree),)
            tree = repo.edit_tree(raw.tree, {resolution.path: resolution.blob for resolution in answer.resolutions})
    raise UsageError("no-conflict", "The pick no longer conflicts.", remedy="Save your edits, then `reactor abort`.")


def _plan(engine: Engine, old: PausedV1) -> Plan:
    repo = engine.workspace.repo
    steps = tuple(
        Change(tuple(repo.commits(each.commits)), each.pr, each.labels, each.prerequisite, title=each.title)
        for each in old.changes
    )
    commits = [commit for step in steps for commit in step.commits]
    ledger = Ledger(engine.fork, engine.workspace.source(old.source), old.target, commits)
    return Plan(
        target=old.target,
        base=old.base,
        base_tree=repo.tree_of(old.base),
        branch=old.branch,
        policy=Policy.WHOLE,
        steps=steps,
        options=old.options,
        source=old.source,
        flags=engine.flags(old.source),
        recorded_flags=for_the_record(engine.flags(old.source)),
        present=old.present,
        reverts={commit.sha: ledger.reverts[commit.sha] for commit in commits if commit.sha in ledger.reverts},
    )
