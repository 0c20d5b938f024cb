"""Decides what is written for a run's result. It is pure, and every guard on a write is here.

`decide` goes through `_GUARDS` in order. The first that has something to say ends the matter. If none has, the
result is published.
"""

from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from reactor.forge.protocol import PullRequest
from reactor.gate.report import Verdict
from reactor.model import Branch, Change, CommitId, PickOutcome
from reactor.plan.plan import MergePlan, Plan
from reactor.plan.request import Origin, Policy, Request
from reactor.pulls import write as w
from reactor.pulls.case import Case, Proposal, Ruling, World
from reactor.pulls.read import BranchKind, OurPull, Ownership
from reactor.pulls.readiness import (
    Room,
    is_red,
    lost_resolutions,
)
from reactor.pulls.updates import closing, probing_aside, publishing
from reactor.pulls.write import Reach
from reactor.render.commands import command_line
from reactor.render.text import code, shorten, some
from reactor.settings.schema import Settings


class PlanAgain(Struct, frozen=True):
    """The proposal was made for a world that is gone. Nothing of it is written."""

    because: str


def decide(proposal: Proposal, world: World, settings: Settings) -> Ruling | PlanAgain:
    case = Case(proposal, world, settings)
    return next(filter(None, (guard(case) for guard in _GUARDS)), None) or _publish(case)


def may_replace(ours: OurPull, request: Request) -> bool:
    """Whether a request may put other commits on the branch."""
    is_taken_over = ours.ownership == Ownership.RESOLVER and request.origin == Origin.PAUSE
    return ours.ownership == Ownership.REACTOR or is_taken_over


def covering_bundle(plan: Plan, others: Sequence[OurPull]) -> PullRequest | None:
    """An open bundle that holds all of a single change already."""
    if plan.policy != Policy.WHOLE or plan.options.force or plan.options.no_submit:
        return None
    wanted = {commit.sha for change in plan.asked for commit in change.commits}.intersection(plan.wanted)
    bundles = (other for other in others if other.kind == BranchKind.BUNDLE)
    return next((bundle.pull for bundle in bundles if wanted and wanted <= bundle.picks), None)


def free_branch(usual: OurPull, alternative: Branch, own: set[CommitId], merged: Callable[[CommitId], bool]) -> Branch:
    """The usual name for a request's branch, unless other commits than its `own` are waiting under it."""
    # An open PR with no picks is there for its records. Two requests would take turns at replacing those.
    held = usual.picks or {CommitId(revision.sha) for revision in usual.revisions if usual.pull}
    return usual.branch if all(map(merged, held - own)) else alternative


def _our_pull_has_ended(case: Case) -> Ruling | None:
    if case.lease.pull and case.ours.pull is None and case.world.reach == Reach.PULL_REQUEST:
        return case.unpublished(f"#{case.lease.pull} was closed or merged meanwhile, so nothing was published.")
    return None


def _world_has_changed(case: Case) -> PlanAgain | None:
    world, target = case.world, case.plan.target
    if not world.has_base:
        return PlanAgain(f"{target} was rewritten meanwhile")
    if world.wanted != tuple(case.plan.wanted):
        return PlanAgain(f"{target} or upstream changed meanwhile in what this is about")
    if world.has_arrived:
        return PlanAgain(f"{target} has gained this change meanwhile")
    return PlanAgain("the fork's CI has changed its verdict meanwhile") if world.has_news_from_ci else None


def _a_bundle_holds_it(case: Case) -> Ruling | None:
    bundle = covering_bundle(case.plan, case.world.others)
    if bundle is None or case.request.origin not in (Origin.COMMAND, Origin.SCHEDULE):
        return None
    advice = f"The open bundle {bundle.url} holds this already. Use --force for a PR of its own."
    return Ruling(warnings=(*case.plan.warnings, advice), covered_by=bundle)


def _our_branch_has_changed(case: Case) -> Ruling | None:
    """Someone else has written the branch since the run read it, and the run knows nothing of their work."""
    is_leased = case.world.reach in (Reach.PUSHED, Reach.PULL_REQUEST)
    if not is_leased or case.ours.tip == case.lease.tip or (case.says_the_same and not case.proposal.is_on_branch):
        return None
    cause = f"{case.ours.branch} has changed meanwhile, so nothing was published."
    if case.request.origin.is_automatic:
        return case.unpublished(cause)
    code = "branch-has-work" if case.ours.holds_a_persons_work else "branch-moved"
    return case.refused(code, cause, "Run again, to build on what it holds now.")


def _our_pull_was_turned_away(case: Case) -> Ruling | None:
    pull = case.ours.pull
    if pull is None or pull.base == case.plan.target or case.world.reach != Reach.PULL_REQUEST or not case.text:
        return None
    cause = f"A person has turned {pull.url} towards {pull.base}, so Reactor leaves it as it is."
    if case.request.origin.is_automatic:
        return case.unpublished(cause)
    return case.refused("branch-has-work", cause, f"Close it, or change its base back to {case.plan.target}.")


def _a_resolution_would_be_lost(case: Case) -> Ruling | None:
    plan, lost = case.plan, lost_resolutions(case.proposal.by_hand, case.plan, case.series)
    if not lost or case.world.reach == Reach.NOWHERE or not plan.steps or not may_replace(case.ours, case.request):
        return None
    stays = f"so Reactor leaves {case.ours.branch} as it is."
    unfit = [pick for pick in case.series.picks if pick.key in lost]
    flags = case.request.recorded_flags
    rewritten = (each for each in plan.withdrawn if any(commit.sha in lost for commit in each.change.commits))
    if successor := next((Change.of(each.successor) for each in rewritten if each.successor), None):
        cause = f"Upstream has rewritten {code(successor.name)} since a person resolved it, {stays}"
        again = f"Resolve the new version with {code(plan.resolve_command(successor, flags))}"
        return case.refused("branch-has-work", cause, f"{again}. Close this PR, and backport its other picks anew.")
    if not unfit:
        cause = f"This run would drop a resolution by hand, {stays}"
        return case.refused("branch-has-work", cause, "Merge the branch first, or delete it to start over.")
    command = plan.resolve_command(unfit[0].change, flags) + " --bundle" * plan.policy.is_bundle
    cause = f"The resolution by hand of {some(code(pick.name) for pick in unfit)} no longer fits, {stays}"
    return case.refused("branch-has-work", cause, f"To bring it up to date, run {code(command)}.")


def _nothing_is_left(case: Case) -> Ruling | None:
    """An open PR of which nothing can be taken any more would wait for ever."""
    plan, series = case.plan, case.series
    # A record of what was left out would only trail the open bundle, which may yet bring what those picks need.
    trails = case.other_bundle and plan.policy == Policy.CATCH_UP and not series.taken and case.ours.pull is None
    trails = trails and not any(pick.decision for pick in series.picks)
    if case.proposal.commits and not trails:
        return None
    ruling = Ruling(warnings=(*case.warnings, *_advice_to_extend(case)))
    if series.outcome == PickOutcome.ERROR:
        return case.left(ruling)
    reasons = [f"{each.change.name}: {each.reason}" for each in plan.withdrawn]
    if isinstance(plan, MergePlan):
        reasons += (f"{each.commit.name}: {each.reason}" for each in plan.unwanted)
    if series.outcome == PickOutcome.PRESENT and not reasons:
        is_so = "no longer has this change" if plan.policy == Policy.BACKOUT else "has this change by now"
        because = f"{code(plan.target)} {is_so}"
    else:
        reasons += (f"{pick.name}: {pick.reason}" for pick in series.picks if pick.reason)
        because = f"nothing of it is to be taken on the tip of {code(plan.target)} ({some(map(code, reasons), 3)})"
    return case.closed(ruling, because, deletes_branch=case.request.origin.is_automatic and not series.left_out)


def _a_person_has_the_branch(case: Case) -> Ruling | None:
    ours, plan = case.ours, case.plan
    # CI's verdict may be told of a person's commits, since that replaces none of them.
    is_harmless = case.proposal.is_on_branch or (case.says_the_same and case.world.reach == Reach.LOCAL_BRANCH)
    if may_replace(ours, case.request) or is_harmless or case.world.reach == Reach.NOWHERE:
        return None
    tip = ours.commits[-1]
    work = f"{tip.sha[:12]}, {code(shorten(tip.subject, 60))}"
    cause = f"{ours.branch} holds a person's work ({work}), so Reactor leaves it as it is."
    remedy = "Go on in that branch, or delete it to start over."
    if ours.ownership == Ownership.RESOLVER and plan.steps:
        command = plan.resolve_command(plan.steps[-1], case.request.recorded_flags)
        remedy = f"To bring it up to date, run {code(command)}."
    if case.request.origin == Origin.SCHEDULE:
        return case.unpublished(cause)
    return case.refused("branch-has-work", cause, remedy)


def _the_way_is_free_after_all(case: Case) -> PlanAgain | None:
    """No guard before this one has stopped a run that spared its tests in the belief that one would."""
    if case.proposal.is_futile and not case.proposal.is_on_branch:
        return PlanAgain("the PR that was in its way has changed meanwhile")
    return None


def _our_pull_is_in_the_merge_queue(case: Case) -> Ruling | None:
    """The forge takes no push then. A PR that holds something unwanted is made a draft, which ends its wait."""
    if not (case.world.is_queued and case.branch_may_stay and case.ours.pull) or case.world.reach == Reach.NOWHERE:
        return None
    return Ruling(remark=f"{case.ours.pull.url} is in the merge queue, so it is left there.", covered_by=case.ours.pull)


def _a_person_has_the_bisection(case: Case) -> Ruling | None:
    """A sealed step on top of a person's commit would make the branch look like Reactor's own."""
    holder = case.ours if bisects_on_own_branch(case.ours, case.settings) else case.world.aside
    if case.proposal.probe is None or holder is None or holder.ownership == Ownership.REACTOR:
        return None
    cause = f"{holder.branch} holds a person's work, so the bisection cannot go on there."
    return case.refused("branch-has-work", cause, "Move that work elsewhere, and delete the branch.")


def _the_settings_want_no_draft(case: Case) -> Ruling | None:
    """Nothing is pushed then, and an open PR must not go on looking green, or waiting for CI."""
    settings, target = case.settings, code(case.plan.target)
    if case.proposal.is_on_branch:
        return None
    if case.series.outcome == PickOutcome.CONFLICT and settings.on_conflict == "stop":
        ruling = case.unpublished('Nothing was pushed, because on_conflict = "stop".')
        return case.left(case.closed(ruling, f"it conflicts with the tip of {target}") if settings.tests.ci else ruling)
    if is_red(case.report) and settings.on_test_failure == "stop":
        ruling = case.unpublished('Nothing was pushed, because on_test_failure = "stop".')
        has_failed = case.report.verdict == Verdict.FAILED
        return case.left(case.closed(ruling, f"its tests fail on the tip of {target}") if has_failed else ruling)
    return None


def _a_push_would_only_restart_ci(case: Case) -> Ruling | None:
    """A draft that would hold the same change, and be a draft for the same reasons, stays on its older base."""
    ours, world = case.ours, case.world
    if not (case.moves_our_pull and ours.counts_as_draft and case.branch_may_stay and world.brings_the_same):
        return None
    assert ours.pull and ours.marker
    was_promised_a_build = ours.marker.awaits_auto_merge and case.is_bound_to_merge
    if ours.marker.diagnosis != case.diagnosis or world.has_ci_recovered or was_promised_a_build:
        return None
    return case.left(Ruling(remark=f"{ours.pull.url} would be the same on the tip, so it was not pushed again."))


def _another_merges_first(case: Case) -> Ruling | None:
    """A build on this tip would be outdated by that merge, so the push waits for the PR's own turn."""
    if not (case.moves_our_pull and case.is_bound_to_merge and case.is_anothers_turn and case.branch_may_stay):
        return None
    assert case.ours.pull
    remark = f"{case.ours.pull.url} is picked again when its turn to merge has come."
    return None if case.says_the_same else case.left(Ruling(remark=remark), stays_in_line=True)


def _the_queue_is_full(case: Case) -> Ruling | None:
    """The bot takes no place that the limits do not give it. It may always turn a PR of its own into a draft."""
    if not case.request.origin.is_automatic or case.proposal.is_on_branch:
        return None
    needs_a_place = case.ours.pull is None or (case.ours.counts_as_draft and not case.needs_a_person)
    if not needs_a_place or Room.beside(case.world.others, case.settings.watch).has(draft=case.needs_a_person):
        return None
    if case.needs_a_person:
        return case.unpublished("Nothing was pushed, because watch.max_drafts drafts are open.")
    return Ruling(remark=f"{code(case.ours.branch)} waits, because watch.max_open PRs are open.")


_GUARDS: tuple[Callable[[Case], Ruling | PlanAgain | None], ...] = (
    _our_pull_has_ended,
    _world_has_changed,
    _a_bundle_holds_it,
    _our_branch_has_changed,
    _our_pull_was_turned_away,
    _a_resolution_would_be_lost,
    _nothing_is_left,
    _a_person_has_the_branch,
    _the_way_is_free_after_all,
    _our_pull_is_in_the_merge_queue,
    _a_person_has_the_bisection,
    _the_settings_want_no_draft,
    _a_push_would_only_restart_ci,
    _another_merges_first,
    _the_queue_is_full,
)


def _publish(case: Case) -> Ruling:
    proposal, ours, reach = case.proposal, case.ours, case.world.reach
    assert case.text
    aside = case.world.aside
    head = proposal.commits[-1].sha
    if proposal.is_bisecting and bisects_on_own_branch(ours, case.settings):
        head = proposal.probe.sha if proposal.probe else ours.commits[-1].sha
    elif case.says_the_same and ours.tip and reach != Reach.NOWHERE:
        head = ours.tip
    ruling = Ruling(reach=reach, commit=head, text=case.text, warnings=(*case.warnings, *_advice_to_extend(case)))
    if reach != Reach.PULL_REQUEST:
        move = w.SetLocalBranch if reach == Reach.LOCAL_BRANCH else w.Push
        stays = reach == Reach.NOWHERE or head == ours.tip
        return ruling if stays else replace(ruling, writes=(move(ours.branch, head, ours.tip),))
    is_untested = case.plan.options.skip_tests and not proposal.is_on_branch
    writes = publishing(
        ours, head, case.text, case.plan, case.series, case.report, is_untested=is_untested, auto_merge=case.method
    )
    if aside and proposal.probe and head != proposal.probe.sha:
        writes += probing_aside(ours, proposal.probe, aside, case.plan.target, draft=case.settings.tests.ci_draft)
    elif aside and aside.pull and not aside.holds_a_persons_work and not proposal.is_bisecting:
        writes += closing(aside, "Closed, because the bisection is over.", deletes_branch=True)
    is_final = proposal.marker.ci == Verdict.FAILED and not proposal.marker.has_a_round_due
    if is_final and case.settings.on_test_failure == "stop" and not ours.holds_a_persons_work:
        remark = 'The PR was closed, because on_test_failure = "stop".'
        return replace(ruling, writes=(*writes, w.ClosePull(ours.branch)), warnings=(*ruling.warnings, remark))
    return replace(ruling, writes=(*writes, *(w.Supersede(each.branch, ours.branch) for each in _superseded(case))))


def bisects_on_own_branch(ours: OurPull, settings: Settings) -> bool:
    """Whether the PR is a draft that CI builds. Else the steps of its bisection get a PR of their own."""
    return settings.tests.ci_draft and ours.pull is not None and ours.pull.draft


def _superseded(case: Case) -> list[OurPull]:
    """The untouched drafts of single changes that this bundle takes."""
    taken = {pick.commit.sha for pick in case.series.taken} if case.plan.is_bundle else set()
    singles = (
        other for other in case.world.others if other.kind == BranchKind.PICK and other.pull and other.pull.draft
    )
    return [other for other in singles if other.picks and other.picks <= taken and not other.holds_a_persons_work]


def _advice_to_extend(case: Case) -> list[str]:
    bundle, request = case.other_bundle, case.request
    if bundle is None or request.policy != Policy.CATCH_UP or request.origin.is_automatic or case.ours.pull:
        return []
    extend = command_line(["cherrypick", "--extend", "--target", request.target], request.recorded_flags)
    return [f"The bundle {bundle.url} is still open. Merge it first, or add to it with `{extend}`."]
