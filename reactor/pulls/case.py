"""One run's proposal in the world that it meets: the facts that every guard on a write goes by."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from reactor.errors import ReactorError
from reactor.forge.protocol import PullRequest
from reactor.gate.report import Report, Verdict
from reactor.model import Commit, CommitId, PickOutcome
from reactor.plan.plan import Plan
from reactor.plan.request import Lease, Origin
from reactor.plan.series import Series
from reactor.pulls import write as w
from reactor.pulls.marker import Marker
from reactor.pulls.read import BranchKind, OurPull
from reactor.pulls.readiness import (
    auto_merge_method,
    cautions,
    diagnosis,
    draft_reason,
    is_red,
)
from reactor.pulls.text import PullText
from reactor.pulls.updates import closing, holding_back, noting
from reactor.pulls.write import Reach
from reactor.render.revisions import is_sealed, unsealed_text
from reactor.render.text import code
from reactor.settings.schema import Settings

_RECORDED_COMMAND = re.compile(r"^reactor (?:backport|cherrypick|merge|backout)\b.*$", re.MULTILINE)


class Proposal(Struct, frozen=True, kw_only=True):
    """What a run would publish."""

    plan: Plan
    series: Series
    report: Report
    # Empty where there is nothing to publish.
    commits: tuple[Commit, ...]
    marker: Marker
    # Renders the PR's text from the warnings, the marker, and the commits that the branch will hold.
    describe: Callable[[Sequence[str], Marker, Sequence[Commit]], PullText]
    # The report is CI's verdict on the commits that the branch holds already.
    is_on_branch: bool = False
    # CI is bisecting, perhaps with a new step to build.
    is_bisecting: bool = False
    probe: Commit | None = None
    # The keys of the branch's resolutions by hand, but for those that have landed or that a person has given up.
    by_hand: frozenset[str] = frozenset()
    # Something stood in its way when the run began, so it got no resolver and no test.
    is_futile: bool = False


class World(Struct, frozen=True, kw_only=True):
    """The fork as it is just before the writes."""

    reach: Reach
    target_tip: CommitId
    ours: OurPull
    # Reactor's other open PRs into the target.
    others: tuple[OurPull, ...] = ()
    # The branch for the steps of a bisection that our own branch cannot hold.
    aside: OurPull | None = None
    # The upstream commits that the request comes to now.
    wanted: tuple[CommitId, ...]
    # False once the target has been rewritten under the proposal.
    has_base: bool = True
    # Merging the proposal would change nothing any more.
    has_arrived: bool = False
    # CI no longer says what the proposal's report says.
    has_news_from_ci: bool = False
    # The target has the commit that our branch merges.
    has_merged_commit: bool = False
    # False for an unsigned branch where signing is asked for.
    accepts_signature: bool = True
    # False once the target has been rewritten under our branch.
    has_our_base: bool = True
    # Merging our branch into the proposal's base gives the proposal's tree, with the same conflicts.
    brings_the_same: bool = False
    # CI gave our branch no verdict on a base that was not green, and the target's tip is green.
    has_ci_recovered: bool = False
    # Our PR is in the forge's merge queue, and the proposal is on a newer base.
    is_queued: bool = False


class Ruling(Struct, frozen=True, kw_only=True):
    """The writes to make, and what to tell of them."""

    writes: tuple[w.Write, ...] = ()
    reach: Reach = Reach.NOWHERE
    commit: CommitId | None = None
    text: PullText | None = None
    warnings: tuple[str, ...] = ()
    # Why the proposal was refused.
    error: ReactorError | None = None
    # One sentence of Markdown that tells all, where our PR was closed, held back or not opened in place of an update.
    remark: str | None = None
    # Another PR that holds the change.
    covered_by: PullRequest | None = None


class Case:
    """The facts that the guards share."""

    def __init__(self, proposal: Proposal, world: World, settings: Settings) -> None:
        self.proposal, self.world, self.settings = proposal, world, settings
        self.plan, self.series, self.report = proposal.plan, proposal.series, proposal.report
        self.request, self.ours = self.plan.request, world.ours
        self.lease = self.request.lease or Lease(world.ours.branch)
        self.draft_reason = draft_reason(self.plan, self.series, self.report, settings)
        self.needs_a_person = self.draft_reason is not None
        # CI may start again when a PR turns ready. To make that a draft again would go on for ever.
        stays_ready = proposal.is_on_branch and self.ours.pull is not None and not self.ours.pull.draft
        waits_as_draft = self.report.verdict == Verdict.PENDING and settings.tests.ci_draft and not stays_ready
        # A step of a bisection lacks picks, so the PR must not be one that can be merged.
        self.is_draft = self.needs_a_person or proposal.is_bisecting or waits_as_draft
        may_merge = not (self.needs_a_person or proposal.is_bisecting) and world.reach == Reach.PULL_REQUEST
        is_pending = self.report.verdict == Verdict.PENDING
        hoped_for = replace(self.report, verdict=Verdict.PASSED) if is_pending else self.report
        method = auto_merge_method(self.plan, self.series, hoped_for, settings) if may_merge else None
        # It merges by itself in the end, unless CI fails it.
        self.is_bound_to_merge = method is not None
        self.is_anothers_turn = any(
            other.is_merging or (other.is_built_for_its_turn and other.base == world.target_tip)
            for other in world.others
        )
        self.delay = self._why_not_merge_yet() if method and not is_pending else None
        # How it merges by itself now.
        self.method = None if is_pending or self.delay else method
        self.cautions = [*self.plan.cautions, *(caution for _, caution in cautions(self.plan, self.series, settings))]
        complaints = (complaint for pick in self.series.picks for complaint in pick.complaints)
        warnings = (*self.cautions, *self.plan.warnings, *complaints, *self.report.notes)
        self.warnings = tuple(dict.fromkeys(filter(None, (*warnings, self.delay))))

    @cached_property
    def text(self) -> PullText | None:
        if not self.proposal.commits:
            return None
        marker = replace(
            self.proposal.marker,
            draft=self.is_draft,
            draft_reason=self.draft_reason,
            awaits_auto_merge=self.is_bound_to_merge and self.method is None,
            has_turn=self._has_turn(),
        )
        if self.proposal.is_on_branch and (earlier := self.ours.marker):
            marker = replace(marker, diagnosis=earlier.diagnosis, hinges_on_its_files=earlier.hinges_on_its_files)
        elif self.is_draft or self.report.verdict == Verdict.PENDING:
            fails_here = is_red(self.report) or any(check.blocked for check in self.report.checks)
            hinges = self.series.outcome == PickOutcome.CONFLICT or not (self.cautions or fails_here)
            marker = replace(marker, diagnosis=self.diagnosis, hinges_on_its_files=hinges)
        stays = self.says_the_same and self.world.reach != Reach.NOWHERE
        return self.proposal.describe(self.warnings, marker, self.ours.commits if stays else self.proposal.commits)

    @property
    def diagnosis(self) -> str:
        return diagnosis(self.series, self.report, self.cautions)

    @property
    def moves_our_pull(self) -> bool:
        """Whether the bot is picking an open PR again, on a newer base."""
        is_ours = self.ours.pull is not None and self.ours.marker is not None and self.world.reach == Reach.PULL_REQUEST
        return is_ours and self.request.moves_to_tip and self.request.origin == Origin.UPKEEP

    @property
    def branch_may_stay(self) -> bool:
        """Whether all that our branch holds is still wanted, and its PR says what that is."""
        is_wanted = self.ours.picks <= {pick.commit.sha for pick in self.series.taken}
        return is_wanted and self.world.has_our_base and not self.ours.is_half_written

    @cached_property
    def says_the_same(self) -> bool:
        """Whether the branch holds the proposal's commits already, or others that differ only in their dates."""
        theirs, ours = self.ours.commits, self.proposal.commits
        is_same = self.ours.base == self.plan.base and list(map(_content, theirs)) == list(map(_content, ours))
        return is_same and self.world.accepts_signature

    @property
    def other_bundle(self) -> PullRequest | None:
        return next((other.pull for other in reversed(self.world.others) if other.kind == BranchKind.BUNDLE), None)

    def unpublished(self, *remarks: str, writes: Sequence[w.Write] = ()) -> Ruling:
        commit = self.proposal.commits[-1].sha if self.proposal.commits else None
        return Ruling(writes=tuple(writes), commit=commit, text=self.text, warnings=(*self.warnings, *remarks))

    def left(self, ruling: Ruling, *, stays_in_line: bool = False) -> Ruling:
        """The ruling with a note that our PR stays as it is on this tip, so that the next run does not try again."""
        if ruling.writes or not self.moves_our_pull:
            return ruling
        assert self.ours.marker
        marker = replace(self.ours.marker, checked_on=self.plan.base, awaits_auto_merge=stays_in_line, has_turn=False)
        return replace(ruling, writes=tuple(noting(self.ours, marker)))

    def refused(self, error_code: str, cause: str, remedy: str) -> Ruling:
        """A person gets an error. The bot says it once on the PR, which must not merge as it is, and goes on."""
        if not self.request.origin.is_automatic:
            return Ruling(warnings=self.warnings, error=ReactorError(error_code, cause, remedy=remedy))
        comment = " ".join((*map(code, self.cautions[:3]), cause, remedy))
        writes = holding_back(self.ours, comment) if self.world.reach == Reach.PULL_REQUEST else ()
        return Ruling(writes=tuple(writes), warnings=self.warnings, remark=f"{cause} {remedy}")

    def closed(self, ruling: Ruling, because: str, *, deletes_branch: bool = False) -> Ruling:
        """The ruling with our PR closed, if this run has judged all that it holds and no person has worked on it."""
        ours = self.ours
        judged = {commit.sha for commit in (*self.plan.commits, *self.request.commits)}
        is_merge_judged = ours.merged_commit in (None, *judged) or self.world.has_merged_commit
        if (
            ours.pull is None
            or self.world.reach != Reach.PULL_REQUEST
            or not (ours.picks <= judged and is_merge_judged)
        ):
            return ruling
        if ours.holds_a_persons_work:
            remark = f"{ours.pull.url} is not needed, because {because}. It holds a person's work, so it stays open."
            return replace(ruling, writes=tuple(holding_back(ours, remark)), remark=remark)
        writes = closing(ours, f"Closed, because {because}.", deletes_branch=deletes_branch)
        return replace(ruling, writes=tuple(writes), remark=f"Closed {ours.pull.url}, because {because}.")

    def _why_not_merge_yet(self) -> str | None:
        """A verdict holds for one tree on one base, so only one PR at a time may merge by itself."""
        later = "It will be tested again on the new tip, and then merge by itself."
        if self.world.target_tip != self.plan.base:
            return f"{self.plan.target} has moved since this was tested. {later}"
        return f"Another backport merges into {self.plan.target} first. {later}" if self.is_anothers_turn else None

    def _has_turn(self) -> bool:
        """Any PR may have a first build. Its second is to be its last, so the others wait for that one."""
        if not self.is_bound_to_merge or self.is_anothers_turn or self.delay:
            return False
        is_built_again = self.ours.pull is not None and not (self.proposal.is_on_branch or self.says_the_same)
        return self.method is not None or is_built_again or bool(self.ours.marker and self.ours.marker.has_turn)


def _content(commit: Commit) -> tuple[object, ...]:
    """What a commit holds and says. Two commands that name one source in two ways make the same commits."""
    return commit.tree, commit.parents[1:], _RECORDED_COMMAND.sub("", unsealed_text(commit)), is_sealed(commit)
