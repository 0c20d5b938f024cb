"""The runs that people start on open PRs and conflicts: `resolve`, `cherrypick --extend` and `--pause`."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from reactor.engine.engine import Engine
from reactor.engine.run import Run
from reactor.errors import UsageError
from reactor.forge.protocol import PullRequest
from reactor.model import Change
from reactor.plan.branches import open_pulls_of_kind, published_branch
from reactor.plan.marker import Marker, marker_in
from reactor.plan.plan import BranchKind, Plan, Policy
from reactor.plan.request import CatchUp, Options, Request

T = TypeVar("T")


def plan_again(engine: Engine, request: Request) -> Plan:
    """For a request that a PR's marker gave. The marker does not say which upstream its numbers belong to."""
    (plan,) = engine.plan(request)
    branch = published_branch(engine.fork, plan.branch, plan.base)
    if branch and branch.picks and plan.steps and branch.picks.isdisjoint(commit.sha for commit in plan.commits):
        raise UsageError(
            "other-upstream",
            f"{plan.branch} holds commits that {engine.workspace.upstream.name} does not have under those numbers.",
            remedy="Run the command that its commit message gives.",
        )
    return plan


def pausing(run: Run, changes: Iterable[Change] | None = None) -> Run:
    """The run, set to wait for a person at each conflict, or at those of some changes and of earlier resolutions."""
    steps = run.plan.steps if changes is None else changes
    shas = frozenset(commit.sha for step in steps for commit in step.commits)
    return replace(run, pauses=shas | run.resolved_by_hand, is_unfinished=run.is_unfinished and bool(run.later))


def only_one(items: list[T]) -> T:
    if len(items) != 1:
        remedy = "Give one --target, and one --pr or else --bundle."
        raise UsageError("one-at-a-time", "A worktree serves one PR on one target at a time.", remedy=remedy)
    return items[0]


def run_to_resolve(engine: Engine, request: Request) -> Run:
    plan = only_one(engine.plan(request))
    forge = engine.fork.forge
    pull = forge.open_pull_from(plan.branch) if forge and plan.branch in engine.fork.listing.branches else None
    # A draft that was opened elsewhere may carry a note.
    if marker := marker_in(pull.body) if pull else None:
        plan = replace(plan, options=replace(plan.options, note=plan.options.note or marker.note))
    run = pausing(engine.start(plan, is_upkeep=True, may_stay=False, takes_over=True))
    warnings = run.plan.warnings
    if plan.covered_by:
        warnings += (f"The open bundle {plan.covered_by.url} holds this too. To work on it there, add --bundle.",)
    return replace(run, plan=replace(run.plan, covered_by=None, warnings=warnings), requested=run.pauses)


def run_to_resolve_in_bundle(engine: Engine, request: Request, *, pause: bool) -> Run:
    """The open bundle that holds the named change or left it out, set to stop at that change."""
    targets = engine.workspace.fetched_targets(request.targets)
    changes = engine.planner().changes_named(request.prs, request.commits)
    change, target = only_one(changes), only_one(targets)
    shas = frozenset(commit.sha for commit in change.commits)
    names = {f"#{change.pr}", *(sha[:12] for sha in shas)}
    for pull, marker in _open_bundles(engine, target):
        is_later = not names.isdisjoint(marker.later)
        if is_later or not names.isdisjoint(marker.references):
            more = marker.later if is_later or pause else ()
            run = _reopened(engine, pull, marker, request.options, more)
            run = replace(run, skips={sha: skip for sha, skip in run.skips.items() if sha not in shas}, requested=shas)
            return pausing(run, None if pause else [change])
    raise UsageError(
        "no-bundle",
        f"No open bundle on {target} holds {change.name} or left it out.",
        remedy="For a PR of its own, leave --bundle out.",
    )


def run_to_extend(engine: Engine, options: Options, target: str, count: int | None, *, pause: bool) -> Run | None:
    """None where the target has no open catch-up. With no `count`, one that is half-way takes its rest."""
    bundles = sorted(_open_bundles(engine, target), key=lambda pair: not pair[1].is_unfinished)
    found = next(((pull, marker) for pull, marker in bundles if marker.in_order or marker.is_unfinished), None)
    if found is None:
        return None
    pull, marker = found
    more = marker.later
    if marker.in_order and (count or not more):
        asked = CatchUp(count=count or 1, with_conflicts=pause)
        bundle = marker.request(pull)
        assert bundle
        more = tuple(sha[:12] for sha in engine.planner().extension(bundle, asked))
    run = _reopened(engine, pull, marker, options, more)
    if not more:
        run = replace(run, plan=replace(run.plan, warnings=(*run.plan.warnings, "No later commit is pending.")))
    return pausing(run, [step for step in run.plan.steps if run.plan.reference(step) in more]) if pause else run


def rejoined(engine: Engine, run: Run) -> Run:
    """A paused bundle, with what others have done to its PR since it was read."""
    plan, fork = run.plan, engine.fork
    if not plan.leaves_out or fork.forge is None or plan.options.is_rehearsal:
        return run
    pull = fork.forge.open_pull_from(plan.branch) if plan.pull or plan.branch in fork.listing.branches else None
    marker = marker_in(pull.body) if pull else None
    has_changed = marker is not None and fork.listing.branches.get(plan.branch) != run.read_tip
    if not has_changed and (pull or not plan.pull):
        return run
    references = tuple(plan.reference(step) for step in plan.asked)
    if pull and marker:
        more = tuple(each for each in references if each not in marker.references)
        fresh = _reopened(engine, pull, marker, plan.options, more)
        own = run.handled_here
    else:
        # It was merged or closed, so what is left goes onto the target's tip, as a PR of its own.
        in_order = plan.policy == Policy.CATCH_UP
        request = Request(targets=(plan.target,), options=plan.options, source=plan.source, in_order=in_order)
        fresh = Run(plan=only_one(engine.plan(_with_steps(request, references))))
        fresh = replace(fresh, plan=replace(fresh.plan, branch=plan.branch))
        own = run.handled_here | run.resolved_by_hand | run.skips.keys()
    skips = {sha: skip for sha, skip in fresh.skips.items() if sha not in own}
    return replace(
        fresh,
        answers=fresh.answers | {key: records for key, records in run.answers.items() if key in own},
        skips=skips | {sha: skip for sha, skip in run.skips.items() if sha in own},
        pauses=run.pauses | fresh.resolved_by_hand,
        requested=run.requested,
        handled_here=run.handled_here,
        published=None,
    )


def _with_steps(request: Request, references: Sequence[str]) -> Request:
    prs = [each for each in references if each.startswith("#")]
    commits = [each for each in references if each not in prs]
    return replace(request, prs=(*request.prs, *prs), commits=(*request.commits, *commits))


def _open_bundles(engine: Engine, target: str) -> list[tuple[PullRequest, Marker]]:
    """The newest first."""
    if engine.fork.forge is None:
        no_forge = UsageError(
            "token", "An open bundle is a pull request, and the fork is on no forge that Reactor knows."
        )
        raise engine.fork.no_token_error() or no_forge
    pulls = open_pulls_of_kind(engine.fork, target, BranchKind.BUNDLE)
    markers = ((pull, marker_in(pull.body)) for pull in reversed(pulls))
    return [(pull, marker) for pull, marker in markers if marker and marker.bundle]


def _reopened(engine: Engine, pull: PullRequest, marker: Marker, given: Options, more: tuple[str, ...]) -> Run:
    request = marker.request(pull)
    assert request
    options = replace(
        given,
        bundle=True,
        with_deps=given.with_deps or marker.with_deps,
        resolve=given.resolve and marker.resolve,
        note=given.note or marker.note,
    )
    plan = plan_again(engine, _with_steps(replace(request, options=options), more))
    run = engine.start(plan, is_upkeep=True, may_stay=False)
    later = tuple(sha for sha in marker.later if sha not in more)
    return replace(run, later=later, is_unfinished=bool(later))
