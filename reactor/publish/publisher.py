"""Decides what a tested series becomes: a ready PR, a draft, or nothing."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from reactor.forge.protocol import Forge, ForgeError
from reactor.gate.ci import CI_FAILED
from reactor.gate.report import Report, Verdict
from reactor.model import CommitId, PickOutcome
from reactor.pick.source import Source
from reactor.plan.branches import published_branch
from reactor.plan.marker import Marker
from reactor.plan.plan import Plan, Policy, branch_name, kind_of_branch, short_name
from reactor.plan.series import Series
from reactor.publish.commits import CommitWriter, is_resolved_by_hand
from reactor.publish.delivery import CommitStatus, Deliverer, Delivery, Proposal, Reach
from reactor.publish.pull_text import PullText, pull_text
from reactor.publish.review import cautions, is_proposal
from reactor.publish.wording import Wording
from reactor.remotes.fork import Fork
from reactor.render.text import code, some
from reactor.settings.schema import Settings


class Publication(Struct, frozen=True):
    delivery: Delivery = Delivery()
    text: PullText | None = None
    warnings: tuple[str, ...] = ()


class Publisher:
    def __init__(
        self,
        fork: Fork,
        source: Source,
        settings: Settings,
        wording: Wording,
        commits: CommitWriter,
        deliverer: Deliverer,
    ) -> None:
        self._fork = fork
        self._source = source
        self._settings = settings
        self._wording = wording
        self._commits = commits
        self._deliverer = deliverer

    def needs_a_person(self, plan: Plan, series: Series, *, may_pass: bool) -> bool:
        """Whether the PR is a draft for what it holds. `may_pass` is false once the gate has not passed it."""
        trusts_resolvers = self._settings.resolver.ready and may_pass
        return (
            any(pick.conflicts for pick in series.taken)
            or any(is_proposal(pick, trusts_resolvers=trusts_resolvers) for pick in series.taken)
            or bool(self._cautions(plan, series))
        )

    def warnings(self, plan: Plan, series: Series, notes: Sequence[str] = ()) -> list[str]:
        complaints = (complaint for pick in series.picks for complaint in pick.complaints)
        return list(dict.fromkeys([*self._cautions(plan, series), *plan.warnings, *complaints, *notes]))

    def publish(
        self,
        plan: Plan,
        series: Series,
        report: Report,
        marker: Marker,
        *,
        commits: Sequence[CommitId] = (),
        replaces: CommitId | None = None,
        read_tip: CommitId | None = None,
        by_hand: frozenset[str] = frozenset(),
        refusal: str | None = None,
        may_open_draft: bool = True,
    ) -> Publication:
        """`commits` are the series' own, where they exist already. With a `refusal`, nothing is pushed."""
        warnings = self.warnings(plan, series, report.notes)
        is_of_branch = bool(commits)
        commits = commits or self._commits.series(plan, series)
        if not commits:
            return Publication(warnings=(*warnings, *self._close_for_nothing_left(plan, series)))
        is_held = marker.is_unfinished or self._is_held(plan, series, report)
        is_waiting = report.verdict == Verdict.PENDING
        draft = is_held or (is_waiting and self._settings.tests.ci_draft)
        method = None if draft else self._auto_merge_method(plan, series, report)
        delay = self._why_not_merge_yet(plan) if method else None
        if delay:
            warnings.append(delay)
        marker = replace(marker, draft=draft, awaits_auto_merge=delay is not None)
        text = pull_text(self._wording, self._source.picker(plan.base), plan, series, report, warnings, marker)
        if refusal:
            return Publication(Delivery(Reach.NOWHERE, commits[-1]), text, (*warnings, refusal))
        if not is_of_branch and (stop := self._why_stop(series, report, lacks_room=is_held and not may_open_draft)):
            closed = self._close_for_stop(plan, series, report)
            return Publication(Delivery(Reach.NOWHERE, commits[-1]), text, (*warnings, stop, *closed))
        proposal = Proposal(
            target=plan.target,
            base=plan.base,
            branch=plan.branch,
            commits=tuple(commits),
            text=text,
            draft=draft,
            status=_status(series, report, by_ci=marker.ci is not None),
            upstream_labels=tuple(label for change in plan.asked for label in change.labels),
            auto_merge=None if delay else method,
            defers_to_earlier_run=plan.options.skip_tests and not is_of_branch,
            expected_pull=plan.pull,
            replaces=replaces,
            read_tip=read_tip,
            by_hand=by_hand,
        )
        delivery = self._deliverer.deliver(proposal, plan.options)
        if delivery.pull and self._fork.forge:
            delivery = self._follow_up(self._fork.forge, plan, series, marker, delivery)
        return Publication(delivery, text, (*warnings, *delivery.warnings))

    def _cautions(self, plan: Plan, series: Series) -> list[str]:
        return cautions(self._fork.repo, plan, series, self._settings.paths.warn)

    def _is_held(self, plan: Plan, series: Series, report: Report) -> bool:
        may_pass = report.verdict in (Verdict.PASSED, Verdict.PENDING)
        return (bool(series.taken) and _is_red(report)) or self.needs_a_person(plan, series, may_pass=may_pass)

    def _why_stop(self, series: Series, report: Report, *, lacks_room: bool) -> str | None:
        if series.outcome == PickOutcome.CONFLICT and self._settings.on_conflict == "stop":
            return 'Nothing was pushed, because on_conflict = "stop".'
        if _is_red(report) and self._settings.on_test_failure == "stop":
            return 'Nothing was pushed, because on_test_failure = "stop".'
        return "Nothing was pushed, because watch.max_drafts drafts are open." if lacks_room else None

    def _auto_merge_method(self, plan: Plan, series: Series, report: Report) -> str | None:
        method = self._settings.pull_request.auto_merge
        if method == "no" or report.verdict != Verdict.PASSED or series.outcome != PickOutcome.CLEAN:
            return None
        # CI's pass does not make up for a local check that should have run and could not.
        if not series.taken or plan.options.is_rehearsal or any(check.blocked for check in report.checks):
            return None
        # A squash or a rebase would lose upstream's ancestry.
        return "merge" if plan.policy == Policy.MERGE else method

    def _why_not_merge_yet(self, plan: Plan) -> str | None:
        """A verdict holds for one tree on one base, so only one PR at a time may merge by itself."""
        if self._fork.forge is None:
            return None
        later = "It will be tested again on the new tip, and then merge by itself."
        if self._fork.current_tip(plan.target) != plan.base:
            return f"{plan.target} has moved since this was tested. {later}"
        for pull in self._fork.forge.open_pulls():
            is_ours = pull.head_is_ours and kind_of_branch(pull.head, plan.target) is not None
            if is_ours and pull.auto_merge and pull.head != plan.branch:
                return f"Another backport merges into {plan.target} first. {later}"
        return None

    def _close_for_nothing_left(self, plan: Plan, series: Series) -> list[str]:
        """An open PR of which nothing can be taken any more would wait for ever."""
        if series.outcome == PickOutcome.PRESENT:
            return self._close(plan, f"{code(plan.target)} has this change by now")
        if series.outcome == PickOutcome.ERROR:
            return []
        reasons = some((code(f"{pick.name}: {pick.reason}") for pick in series.picks if pick.reason), 3)
        return self._close(plan, f"nothing of it can be taken on the tip of {code(plan.target)} ({reasons})")

    def _close_for_stop(self, plan: Plan, series: Series, report: Report) -> list[str]:
        """The settings allow no red draft, and the open PR must not go on looking green, or waiting for CI."""
        if report.verdict == Verdict.FAILED and self._settings.on_test_failure == "stop":
            return self._close(plan, f"its tests fail on the tip of {code(plan.target)}")
        if series.outcome == PickOutcome.CONFLICT and self._settings.tests.ci:
            return self._close(plan, f"it conflicts with the tip of {code(plan.target)}")
        return []

    def _close(self, plan: Plan, because: str) -> list[str]:
        """Closes the plan's open PR, if this run has judged all that it holds and no person has worked on it."""
        forge = self._fork.forge
        if forge is None or plan.pull is None or plan.options.is_rehearsal:
            return []
        branch = published_branch(self._fork, plan.branch, plan.base)
        if branch is None or not branch.is_untouched or any(map(is_resolved_by_hand, branch.commits)):
            return []
        judged = {*(commit.sha for commit in plan.commits), *plan.withdrawn}
        merged = branch.merged_commit
        if not branch.picks <= judged or (merged and merged not in judged):
            return []
        forge.add_comment(plan.pull, f"Closed, because {because}.")
        forge.close_pull(plan.pull)
        return [f"Closed #{plan.pull}, because {because}."]

    def _follow_up(self, forge: Forge, plan: Plan, series: Series, marker: Marker, delivery: Delivery) -> Delivery:
        """Closes the PR if CI has failed it and the settings want no drafts, or else the drafts that it supersedes."""
        assert delivery.pull
        is_final = not any(tried.findings for tried in marker.tried.values())
        if marker.ci == Verdict.FAILED and is_final and self._settings.on_test_failure == "stop":
            forge.close_pull(delivery.pull.number)
            warning = 'The PR was closed, because on_test_failure = "stop".'
            closed = replace(delivery.pull, is_open=False)
            return replace(delivery, pull=closed, warnings=(*delivery.warnings, warning))
        names = {branch_name(plan.target, short_name(pick.change)) for pick in series.taken} if plan.is_bundle else ()
        for name in names:
            with suppress(ForgeError):  # The schedule closes it later, once the change has arrived.
                branch = published_branch(self._fork, name, plan.base)
                pull = forge.open_pull_from(name) if branch and branch.is_untouched else None
                if pull and pull.draft:
                    forge.add_comment(pull.number, f"Superseded by #{delivery.pull.number}.")
                    forge.close_pull(pull.number)
        return delivery


def _is_red(report: Report) -> bool:
    return report.verdict == Verdict.FAILED or report.blocked


def _status(series: Series, report: Report, *, by_ci: bool) -> CommitStatus | None:
    """Only a pass is a success. The description is our own wording: it takes no text from a test."""
    if not series.taken:
        return None
    if series.outcome == PickOutcome.CONFLICT:
        return CommitStatus("failure", "Conflicts remain")
    if report.verdict == Verdict.PENDING:
        return CommitStatus("pending", "Waiting for CI")
    if report.verdict == Verdict.FAILED:
        return CommitStatus("failure", f"{CI_FAILED if by_ci else 'New test failures'}: {len(report.new_failures)}")
    if report.verdict == Verdict.PASSED:
        return CommitStatus("success", "No new test failures")
    if report.blocked:
        return CommitStatus("error", "Not tested: the checks could not run")
    return CommitStatus("pending", "Not tested: see the pull request") if report.checks else None
