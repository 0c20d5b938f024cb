"""Finds how the same picks were resolved on the fork's other branches, so that nobody resolves a conflict twice."""

from collections.abc import Iterator
from contextlib import suppress

from reactor.engine.inputs import Recorded, record_of
from reactor.forge.protocol import BRANCH_PREFIX
from reactor.git.runner import GitError
from reactor.model import Commit
from reactor.plan.plan import PickPlan, Plan
from reactor.plan.request import Policy
from reactor.plan.squashes import pick_in_squashed_pull, picks_in
from reactor.render.revisions import Trailer
from reactor.render.text import bare_subject
from reactor.resolve.resolution import Answer, Resolution, ResolvedBy, has_markers, sides
from reactor.workspace import Target


def precedents_for(target: Target, plan: Plan) -> dict[str, Recorded]:
    """For each of the plan's commits, its newest resolution elsewhere. That is used only where it fits."""
    may_conflict = isinstance(plan, PickPlan) and (plan.has_conflicts or plan.policy == Policy.CATCH_UP)
    if not (may_conflict and plan.options.resolve):
        return {}
    found: dict[str, Recorded] = {}
    for upstream, commit in _resolved_elsewhere(target, plan):
        with suppress(GitError):
            if upstream.sha not in found and (record := _record(target, plan, upstream, commit)):
                found[upstream.sha] = record
    return found


def _resolved_elsewhere(target: Target, plan: Plan) -> Iterator[tuple[Commit, Commit]]:
    fork, own = target.fork, target.fork.own_branches(target.name)
    proposed = (name for name in fork.listing.branches if name.startswith(BRANCH_PREFIX) and name not in own)
    tips = fork.tips({*target.settings.targets, *fork.likely_targets, *proposed} - {target.name})
    if not tips:
        return
    signs = ("--fixed-strings", "--grep=[RESOLVED]", f"--grep={Trailer.RESOLVED_BY}")
    for commit in fork.repo.log("--no-merges", *signs, *tips.values(), f"^{plan.base}"):
        picks, title = picks_in(commit), bare_subject(commit.subject)
        for upstream in plan.commits:
            if picks == {upstream.sha} or (not picks and title == upstream.subject):
                yield upstream, commit
            elif upstream.sha in picks and (single := pick_in_squashed_pull(fork, commit, upstream.sha)):
                yield upstream, single


def _record(target: Target, plan: Plan, upstream: Commit, commit: Commit) -> Recorded | None:
    repo, before = target.fork.repo, target.fork.repo.tree_of(commit.parents[0])
    raw = target.source.picker(plan.base).apply(before, upstream)
    is_marked = any(has_markers(repo, repo.file(commit.tree, each.path), sides(each)) for each in raw.conflicts)
    if not raw.conflicts or is_marked or Trailer.CONFLICTS.values_in(commit.message):
        return None
    paths = {*(each.path for each in raw.conflicts), *(each.path for each in repo.changes(raw.tree, commit.tree))}
    action, reason = f"Resolved as in {commit.sha[:12]}.", "The pick met the same conflict on another branch."
    edits = (Resolution(path, repo.file(commit.tree, path), ResolvedBy.RULES, action, reason) for path in sorted(paths))
    return record_of(repo, ResolvedBy.RULES, Answer(tuple(edits)), before, commit.sha)
