"""Finds what has changed under a finished run, and how its series compares with our branch."""

from msgspec.structs import replace

from reactor.engine.judges import has_recovered, read_builds
from reactor.engine.run import Done
from reactor.gate.report import Verdict
from reactor.model import Merge, TreeId
from reactor.plan.plan import Plan
from reactor.plan.planner import descends_from
from reactor.plan.series import Series
from reactor.pulls.case import World
from reactor.pulls.read import OurPull, PullReader
from reactor.resolve.markers import lines_to_show, marked_blocks
from reactor.workspace import Target


def with_drift(world: World, target: Target, done: Done, pulls: PullReader) -> World:
    plan, ours, repo = done.run.plan, world.ours, target.fork.repo
    has_base = descends_from(repo, world.target_tip, plan.base)
    has_arrived = has_base and world.target_tip != plan.base and _changes_nothing(target, plan, done.series, world)
    world = replace(
        world,
        has_base=has_base,
        has_arrived=has_arrived,
        has_news_from_ci=_has_lost_its_pass(target, done, ours, pulls),
    )
    if ours.base in (None, plan.base):
        return world
    assert ours.base
    has_our_base = descends_from(repo, plan.base, ours.base)
    world = replace(world, has_our_base=has_our_base, is_queued=pulls.is_queued(ours))
    if not (has_our_base and ours.counts_as_draft and plan.request.origin.is_automatic):
        return world
    return replace(
        world,
        brings_the_same=_brings_the_same(target, plan, done.series, ours),
        has_ci_recovered=has_recovered(target, ours, plan.base),
    )


def _has_lost_its_pass(target: Target, done: Done, ours: OurPull, pulls: PullReader) -> bool:
    built = done.run.built
    if not (built and done.is_on_branch and done.report.verdict == Verdict.PASSED and ours.tip == built.commits[-1]):
        return False
    now = read_builds(target, ours, pulls)
    return now is None or now.builds[0].report.verdict != Verdict.PASSED


def _changes_nothing(target: Target, plan: Plan, series: Series, world: World) -> bool:
    """Whether merging the series into the target's tip would leave that as it is."""
    if plan.request.merge or not series.taken:
        return False
    tree = target.fork.repo.tree_of(world.target_tip)
    return target.source.picker(plan.base).merge_trees(plan.base_tree, tree, series.tree) == Merge(tree)


def _brings_the_same(target: Target, plan: Plan, series: Series, ours: OurPull) -> bool:
    """Whether merging our branch into the plan's base gives the series' tree, with the conflicts that it shows now."""
    assert ours.base
    repo, theirs = target.fork.repo, ours.series[-1].tree
    merge = target.source.picker(plan.base).merge_trees(repo.tree_of(ours.base), plan.base_tree, theirs)

    def conflicts(tree: TreeId, path: str) -> list[list[str]]:
        lines = lines_to_show(repo, repo.file(tree, path))
        return [lines[start:end] for start, end in marked_blocks(lines)]

    paths = (conflict.path for pick in series.taken for conflict in pick.conflicts)
    shows_the_same = all(conflicts(theirs, path) == conflicts(series.tree, path) for path in paths)
    return merge == Merge(series.tree) and shows_the_same
