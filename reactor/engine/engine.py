"""The one sequence of stages. The command line, `continue`, each Actions phase and each CI event only call this.

    plan -> start -> verify (pick, resolve, test) -> publish

`verify` replays the run as far as this process can. It may end at a pick that waits for a person, at a resolver or
a test that waits for another job, or at a build that waits for the fork's CI.
"""

from collections.abc import Sequence
from functools import cached_property

from msgspec.structs import replace

from reactor.engine.bisection import Judge
from reactor.engine.judges import LocalJudge
from reactor.engine.marking import marker_for
from reactor.engine.picking import PickCache
from reactor.engine.recovery import CiReader
from reactor.engine.replay import Replayer
from reactor.engine.result import Result
from reactor.engine.reviewing import Reviewer
from reactor.engine.run import Run, Tools, Verdicts
from reactor.engine.starting import Starter
from reactor.engine.verifying import Verification, Verifier
from reactor.errors import ReactorError
from reactor.gate.gate import Gate, has_checks
from reactor.gate.report import Report, Verdict
from reactor.model import CommitId
from reactor.plan.plan import Plan
from reactor.plan.planner import Planner
from reactor.plan.request import Request
from reactor.plan.series import Series
from reactor.publish.commits import CommitWriter
from reactor.publish.delivery import Deliverer, Delivery
from reactor.publish.publisher import Publisher
from reactor.publish.wording import Wording
from reactor.render.commands import source_flags
from reactor.render.text import some
from reactor.resolve.resolvers import configured_resolvers
from reactor.resolve.rule_cache import RuleCache
from reactor.workspace import Workspace

_ALL_TOOLS = Tools()


class Engine:
    def __init__(self, workspace: Workspace, tools: Tools = _ALL_TOOLS, *, runs_checks: bool = True) -> None:
        self.workspace = workspace
        self.settings = workspace.settings
        self.fork = workspace.fork
        # What has been picked already in this process, or in a paused series.
        self.picks: PickCache = {}
        self._tools = tools
        self._runs_checks = runs_checks
        self._progress = workspace.progress
        self._rules = RuleCache(workspace.repo, is_enabled=self.settings.resolver.builtin)
        self._resolvers = configured_resolvers(self.fork, self.settings.resolver, self._progress)

    # The stages.

    def plan(self, request: Request) -> list[Plan]:
        source = self.workspace.source(request.source)
        source.upstream.ask_ahead()
        given = self.workspace.place
        if source.is_fork and request.source is None and (given.upstream or given.upstream_branch):
            # So that the bot, which is given no options, can plan the PR again.
            request = replace(request, source=source.upstream.branch)
        return self.planner(request.source).plan(request, self.workspace.fetched_targets(request.targets))

    def start(self, plan: Plan, *, is_upkeep: bool = False, may_stay: bool = True, takes_over: bool = False) -> Run:
        """A run for the plan, with what its branch and PR hold from earlier runs.

        A PR that waits for CI stays on its base, unless `may_stay` is false. With `takes_over`, a person goes on
        with a single PR that was resolved by hand, which no other run may replace.
        """
        starter = Starter(self.fork, self.workspace.source(plan.source), self.settings, self._rules, self.ci)
        return starter.start(plan, is_upkeep=is_upkeep, may_stay=may_stay, takes_over=takes_over)

    def verify(self, run: Run, verdicts: Verdicts | None = None) -> Verification:
        """`verdicts` has what the local gate found in another job, and gains what it finds here."""
        known = Verdicts() if verdicts is None else verdicts
        verifier = Verifier(
            self.replayer(run.plan),
            self.settings,
            lambda current: self._local_judge(current, known),
            self._progress,
            asks_ci=self.ci is not None,
        )
        return verifier.verify(run)

    def publish(self, verification: Verification, *, refusal: str | None = None, may_open_draft: bool = True) -> Result:
        run, report = verification.run, verification.report
        plan, series = run.plan, self._reviewed(run.plan, verification.series)
        result = Result(run=run, series=series, report=report, culprit=verification.culprit)
        if series.stop:
            return replace(result, warnings=(*plan.warnings, *series.stop.complaints))
        _refuse_to_lose_work(run, series)
        commits: Sequence[CommitId] = ()
        if verification.is_of_branch and run.published:
            commits = self._commits_on_branch(verification)
            shown = (*run.published.local_checks, *report.checks)
            report = replace(report, checks=shown)
        try:
            publication = self.publisher(plan).publish(
                plan,
                series,
                report,
                marker_for(replace(verification, series=series)),
                commits=commits,
                replaces=run.replaces,
                read_tip=run.read_tip,
                by_hand=_accounted_for(run, series),
                refusal=refusal or self._why_overtaken(verification) or self._why_outdated(plan, series, report),
                may_open_draft=may_open_draft,
            )
        except ReactorError as error:
            return replace(result, error=error)
        return replace(
            result,
            report=report,
            delivery=publication.delivery,
            text=publication.text,
            warnings=publication.warnings,
        )

    # The stages in one go.

    def advance(self, run: Run, *, may_open_draft: bool = True) -> Result:
        """Takes the run as far as it goes. Its error, if any, is part of the result, and stops no other run."""
        plan = run.plan
        try:
            if plan.covered_by:
                return self._covered(run)
            if plan.steps:
                what = plan.steps[0].name if len(plan.steps) == 1 else f"{len(plan.steps)} changes"
                self._progress(f"{'Merging' if plan.merge else 'Picking'} {what} onto {plan.target}")
            return self.publish(self.verify(self._on_current_tip(run)), may_open_draft=may_open_draft)
        except ReactorError as error:
            return Result(run=run, error=error)

    def execute(self, plan: Plan) -> Result:
        try:
            return self.advance(self.start(plan))
        except ReactorError as error:
            return Result(run=Run(plan=plan), error=error)

    def outline(self, run: Run) -> Series:
        return self.replayer(run.plan).outline(run)

    def will_be_draft(self, plan: Plan) -> bool:
        """As far as can be told with no resolver, no fixup and no test."""
        series = self.outline(Run(plan=plan))
        series = replace(series, picks=tuple(replace(pick, fixup_complaint=None) for pick in series.picks))
        return self.publisher(plan).needs_a_person(plan, self._reviewed(plan, series), may_pass=True)

    # The parts.

    @cached_property
    def ci(self) -> CiReader | None:
        forge = self.fork.forge
        return CiReader(forge, self.settings.tests) if forge and self.settings.tests.ci else None

    def flags(self, own_branch: str | None = None) -> tuple[str, ...]:
        given, project = self.workspace.place, self.fork.project
        upstream, branch = given.upstream, given.upstream_branch
        if own_branch:
            is_on_github = self.settings.forge == "github"
            upstream, branch = project.slug if project and is_on_github else self.workspace.fork_address, own_branch
        return source_flags(upstream=upstream, upstream_branch=branch, config=given.config, remote=given.remote)

    def planner(self, own_branch: str | None = None) -> Planner:
        source = self.workspace.source(own_branch)
        return Planner(self.fork, source, self.settings, self._rules, self._progress, self.flags(own_branch))

    def replayer(self, plan: Plan) -> Replayer:
        source = self.workspace.source(plan.source)
        return Replayer(
            self.fork, source, self.settings, self._rules, self._resolvers, self._tools, self.picks, self._progress
        )

    def wording(self, own_branch: str | None = None) -> Wording:
        project = self.workspace.source(own_branch).upstream.project
        return Wording(self.workspace.templates, self.settings.message, project)

    def commit_writer(self, own_branch: str | None = None) -> CommitWriter:
        return CommitWriter(self.workspace.committer, self.wording(own_branch))

    def deliverer(self) -> Deliverer:
        return Deliverer(self.fork, self.workspace.committer, self.settings.pull_request, self._progress)

    def publisher(self, plan: Plan) -> Publisher:
        source, wording = self.workspace.source(plan.source), self.wording(plan.source)
        return Publisher(self.fork, source, self.settings, wording, self.commit_writer(plan.source), self.deliverer())

    def _local_judge(self, run: Run, verdicts: Verdicts) -> Judge:
        plan, setup = run.plan, self.workspace.gate_setup
        # With no check to run, the gate runs nothing, so any job may ask it.
        if not self._runs_checks and has_checks(setup, plan.base_tree):
            return LocalJudge(verdicts, None)
        options = plan.options
        return LocalJudge(
            verdicts, Gate(setup, plan.target, plan.base_tree, skip_lint=options.skip_lint, retest=options.retest)
        )

    def _covered(self, run: Run) -> Result:
        bundle = run.plan.covered_by
        assert bundle
        advice = f"The open bundle {bundle.url} holds this already. Use --force for a PR of its own."
        return Result(
            run=run,
            series=self.outline(run),
            report=Report(Verdict.SKIPPED, "its bundle was tested"),
            delivery=Delivery(pull=bundle),
            warnings=(*run.plan.warnings, advice),
        )

    def _on_current_tip(self, run: Run) -> Run:
        """An earlier run of this process may have merged by itself, and a verdict on the old tip would be of no use."""
        plan = run.plan
        if self.settings.pull_request.auto_merge == "no" or run.published or run.pauses or run.requested:
            return run
        if plan.options.is_rehearsal or plan.merge or self.fork.current_tip(plan.target) in (plan.base, None):
            return run
        return self.replayer(plan).on_base(run, CommitId(self.fork.tip(plan.target)))

    def _why_overtaken(self, verification: Verification) -> str | None:
        """CI's verdict is about the branch as it was read, which may have been in another job."""
        plan, published = verification.run.plan, verification.run.published
        if not verification.is_of_branch or published is None or plan.options.is_rehearsal:
            return None
        if self.fork.current_tip(plan.branch) == published.tip:
            return None
        return f"{plan.branch} has changed meanwhile, so nothing was published."

    def _why_outdated(self, plan: Plan, series: Series, report: Report) -> str | None:
        """The gate may have run for an hour, in which another run's PR brought the same picks."""
        if not report.checks or not series.taken or plan.options.is_rehearsal or plan.merge:
            return None
        if self.fork.current_tip(plan.target) in (plan.base, None):
            return None
        tree = self.fork.repo.tree_of(self.fork.tip(plan.target))
        merge = self.workspace.source(plan.source).picker(plan.base).merge_trees(plan.base_tree, tree, series.tree)
        if merge.conflicts or merge.tree != tree:
            return None
        return f"{plan.target} has gained this change meanwhile, so nothing was published."

    def _commits_on_branch(self, verification: Verification) -> Sequence[CommitId]:
        """The branch stays as CI has built it, but for the steps of a bisection."""
        run, probe = verification.run, verification.probe
        assert run.published
        if probe:
            return [self.commit_writer(run.plan.source).probe(run.published.tip, probe.tree, probe.what)]
        is_waiting = verification.report.verdict == Verdict.PENDING or verification.series.wanted
        return [run.published.tip] if is_waiting else run.published.commits

    def _reviewed(self, plan: Plan, series: Series) -> Series:
        return series if series.stop else Reviewer(self.fork, self.workspace.source(plan.source), plan, series).series()


def _accounted_for(run: Run, series: Series) -> frozenset[str]:
    """The commits whose resolution by hand the series carries, or leaves out on purpose."""
    if series.is_merged_by_hand:
        return run.resolved_by_hand
    return run.resolved_by_hand.intersection(pick.key for pick in series.picks).union(run.plan.withdrawn)


def _refuse_to_lose_work(run: Run, series: Series) -> None:
    lost = [pick for pick in series.picks if pick.key in run.resolved_by_hand and (pick.is_left_out or pick.conflicts)]
    lost = [pick for pick in lost if pick.change.sha not in run.skips]
    if lost and not run.plan.options.dry_run:
        command = run.plan.resolve_command(lost[0].change, run.plan.flags)
        raise ReactorError(
            "branch-has-work",
            f"The resolution by hand of {some(pick.name for pick in lost)} no longer fits, "
            f"so Reactor leaves {run.plan.branch} as it is.",
            remedy=f"To bring it up to date, run `{command}{' --bundle' if run.plan.leaves_out else ''}`.",
        )
