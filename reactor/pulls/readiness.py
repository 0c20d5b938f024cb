"""What a series and its verdict amount to: ready or a draft, its commit status, and whether it may merge by itself.

Like `decide`, which asks these questions, all of it is pure.
"""

from collections.abc import Iterable, Iterator, Set
from enum import StrEnum

from msgspec import Struct

from reactor.forge.protocol import STATUS_CONTEXT, CheckState, CiCheck
from reactor.gate.report import Report, Verdict
from reactor.model import CommitId, PickOutcome
from reactor.plan.plan import Plan
from reactor.plan.request import Policy
from reactor.plan.series import Action, Emptied, Pick, Series
from reactor.pulls.marker import DraftReason
from reactor.pulls.read import BranchKind, OurPull
from reactor.pulls.write import SetStatus
from reactor.render.text import some
from reactor.resolve.checking import edits_a_test
from reactor.resolve.resolution import Confidence, ResolvedBy
from reactor.settings.patterns import matcher
from reactor.settings.schema import Settings, Watch
from reactor.storage import digest


class FailureKind(StrEnum):
    """How Reactor's own failing status begins. Later runs read it back, so these never change."""

    CONFLICT = "Conflicts remain"
    LOCAL_GATE = "New test failures"
    CI = "Failed CI checks"


class Room(Struct, frozen=True):
    """How many more PRs the bot may have open on a target."""

    ready: int
    drafts: int

    @classmethod
    def beside(cls, pulls: Iterable[OurPull], watch: Watch) -> "Room":
        room = cls(watch.max_open, watch.max_drafts)
        for pull in pulls:
            if pull.kind not in (BranchKind.DECISION, BranchKind.PROBE):
                room = room.less(draft=pull.counts_as_draft)
        return room

    def has(self, *, draft: bool) -> bool:
        return (self.drafts if draft else self.ready) > 0

    def less(self, *, draft: bool) -> "Room":
        return Room(self.ready, self.drafts - 1) if draft else Room(self.ready - 1, self.drafts)


def cautions(plan: Plan, series: Series, settings: Settings) -> list[tuple[Pick, str]]:
    """The reasons, beside conflicts and verdicts, for which a person has to look at a pick."""
    arriving = {pick.commit.sha for pick in series.picks if not pick.is_left_out}
    return [(pick, caution) for pick in series.picks for caution in _cautions_of(plan, pick, arriving, settings)]


def _cautions_of(plan: Plan, pick: Pick, arriving: Set[CommitId], settings: Settings) -> Iterator[str]:
    if pick.emptied == Emptied.BY_A_TOOL:
        yield f"Check that {plan.target} needs nothing of {pick.name}: {Emptied.BY_A_TOOL.reason}."
    if pick.is_left_out and plan.policy == Policy.REBASE:
        yield f"{pick.name} is left out, so {plan.target} would lack a patch of {plan.request.source}."
    if not pick.arrives:
        return
    # The fork's own commits have been reviewed once.
    paths = () if plan.policy == Policy.REBASE else pick.paths
    if risky := list(filter(matcher(settings.paths.warn), paths)):
        yield f"{pick.name} changes {some(risky)}, which paths.warn lists."
    if own := [path for path in paths if path.startswith(".reactor/")]:
        yield f"{pick.name} changes Reactor's own files: {some(own)}."
    revert = plan.findings.reverts.get(pick.commit.sha)
    if revert and revert.sha not in arriving:
        yield f"Upstream reverted {pick.name} later, in {revert.name} ({revert.sha[:12]})."
    if pick.commit.sha in plan.findings.cautions:
        yield plan.findings.cautions[pick.commit.sha]
    if pick.fixup_complaint:
        yield f"{pick.name}: {pick.fixup_complaint}"
    yield from pick.cautions


def draft_reason(plan: Plan, series: Series, report: Report, settings: Settings) -> DraftReason | None:
    """Why the PR is a draft, if that is for more than a wait for CI."""
    trusts_resolvers = settings.resolver.ready and report.verdict in (Verdict.PASSED, Verdict.PENDING)
    reasons = {
        DraftReason.CONFLICT: any(pick.conflicts for pick in series.taken),
        DraftReason.FAILED: bool(series.taken) and report.verdict == Verdict.FAILED,
        DraftReason.NOT_TESTED: bool(series.taken) and report.blocked,
        DraftReason.UNFINISHED: plan.request.is_unfinished,
        DraftReason.RESOLVED: any(_is_unchecked(pick, trusts_resolvers=trusts_resolvers) for pick in series.taken),
        DraftReason.WARNING: bool(plan.cautions or cautions(plan, series, settings)),
    }
    return next((reason for reason in reasons if reasons[reason]), None)


def _is_unchecked(pick: Pick, *, trusts_resolvers: bool) -> bool:
    """Whether a tool resolved the pick, and a person has yet to check that."""
    if pick.resolved_by in (None, ResolvedBy.HAND):
        return False
    if not trusts_resolvers or pick.resolved_by == ResolvedBy.RULES:
        return True
    return pick.confidence != Confidence.SURE or edits_a_test(pick.edits_beyond_conflicts)


def is_red(report: Report) -> bool:
    return report.verdict == Verdict.FAILED or report.blocked


def auto_merge_method(plan: Plan, series: Series, report: Report, settings: Settings) -> str | None:
    """How a ready PR merges by itself. None if it must not."""
    method = settings.pull_request.auto_merge
    if method == "no" or report.verdict != Verdict.PASSED or series.outcome != PickOutcome.CLEAN or not series.taken:
        return None
    if any(check.blocked for check in report.checks):
        return None
    # Another method would lose upstream's ancestry, or the fork's line of patches.
    return {Policy.MERGE: "merge", Policy.REBASE: "rebase"}.get(plan.policy, method)


def diagnosis(series: Series, report: Report, found: Iterable[str]) -> str:
    """A digest of how the picks went, of the local checks, and of the cautions that were `found`."""
    picks = [(pick.key, pick.outcome, pick.resolved_by) for pick in series.picks]
    checks = [
        (each.name, each.verdict, sorted(failure.name for failure in each.new_failures)) for each in report.checks
    ]
    return digest(picks, checks, sorted(found))


def lost_resolutions(by_hand: Set[str], plan: Plan, series: Series) -> list[str]:
    """Those of the keys of resolutions by hand that the series does not carry."""
    picks = {pick.key: pick for pick in series.picks}
    merge, planned = series.merge, {step.sha for step in plan.steps}

    def is_carried(key: str) -> bool:
        pick = picks.get(key)
        if merge and key in planned and pick is not merge:
            # The resolution of a merge moves along to the commit that the merge ends at now.
            has_passed_it = pick is not None and pick.action in (Action.COME_ALONG, Action.LEAVE_OUT)
            return not merge.conflicts and (has_passed_it or merge.resolved_by == ResolvedBy.HAND)
        return pick is not None and not pick.is_left_out and not pick.conflicts

    return sorted(key for key in by_hand if not is_carried(key))


def commit_status(commit: CommitId, series: Series, report: Report, *, by_ci: bool) -> SetStatus | None:
    """Only a pass is a success. The description is our own wording: it takes no text from a test."""
    if not series.taken:
        return None
    if series.outcome == PickOutcome.CONFLICT:
        return SetStatus(commit, "failure", FailureKind.CONFLICT)
    if report.verdict == Verdict.PENDING:
        return SetStatus(commit, "pending", "Waiting for CI")
    if report.verdict == Verdict.FAILED:
        kind = FailureKind.CI if by_ci else FailureKind.LOCAL_GATE
        return SetStatus(commit, "failure", f"{kind}: {len(report.new_failures)}")
    if report.verdict == Verdict.PASSED:
        return SetStatus(commit, "success", "No new test failures")
    if report.blocked:
        return SetStatus(commit, "error", "Not tested: the checks could not run")
    return SetStatus(commit, "pending", "Not tested: see the pull request") if report.checks else None


def failed_before_ci(checks: Iterable[CiCheck]) -> bool:
    """Whether Reactor's own status on a commit tells of a conflict or a local failure, which CI cannot overrule."""
    own = (check for check in checks if check.name == STATUS_CONTEXT and check.state == CheckState.FAILURE)
    return any(check.summary.partition(":")[0] != FailureKind.CI for check in own)
