"""The one sequence of stages. The command line, `continue`, each Actions phase and each CI event only call this.

observe   the target, upstream, the ledger and our PR
plan      what the request comes to in that world                      `start`
advance   pick, resolve and test, as far as this process can           `advance`
decide    against the world as it is then, since testing takes hours   `finish`
write     under the lease that the run took at its start
"""

from functools import cache

from msgspec.structs import replace

from reactor.engine.advance import Advancing
from reactor.engine.bisection import LocalGate
from reactor.engine.inputs import Inputs, combined
from reactor.engine.judges import LocalJudge, read_builds
from reactor.engine.observe import Observer
from reactor.engine.precedents import precedents_for
from reactor.engine.publish import Publisher
from reactor.engine.recovery import Recovery
from reactor.engine.requests import Requests
from reactor.engine.resolving import Toolbox
from reactor.engine.result import Result
from reactor.engine.review import reviewed
from reactor.engine.run import Built, Done, NeedsPerson, NeedsResolver, NeedsVerdict, Outcome, Run, Tools, Verdicts
from reactor.engine.series import PickCache, Replayer
from reactor.errors import ReactorError
from reactor.gate.ci import WAITING
from reactor.gate.gate import Gate, has_checks
from reactor.gate.report import CheckResult, Report, Verdict
from reactor.model import CommitId, TreeId
from reactor.plan.plan import Plan
from reactor.plan.planner import descends_from
from reactor.plan.request import Origin, Policy, Request
from reactor.plan.series import Series
from reactor.pulls.decide import PlanAgain, covering_bundle, may_replace
from reactor.pulls.marker import DraftReason
from reactor.pulls.read import OurPull
from reactor.pulls.readiness import draft_reason
from reactor.resolve.automatic import RuleCache
from reactor.resolve.resolution import ResolvedBy
from reactor.resolve.resolvers import configured_resolvers
from reactor.workspace import Target, Workspace

# A target that changes under a run so often will not hold still for the next try either.
_MOST_PLANS = 3
_ALL_TOOLS = Tools()
_NO_INPUTS = Inputs()
_NO_TEST_JOB = CheckResult("the local checks", Verdict.NOT_TESTED, "the test job gave no verdict", blocked=True)
_NO_VERDICT = Report(Verdict.NOT_TESTED, _NO_TEST_JOB.reason, blocked=True, checks=(_NO_TEST_JOB,))


class Engine:
    def __init__(self, workspace: Workspace, tools: Tools = _ALL_TOOLS) -> None:
        settings = workspace.settings.resolver
        rules = RuleCache(workspace.repo, is_enabled=settings.builtin)
        self.workspace = workspace
        self.observer = Observer(workspace)
        self.requests = Requests(workspace, self.observer, rules)
        self.publisher = Publisher(workspace, self.observer)
        #: What has been picked already in this process, or in a paused series.
        self.picks: PickCache = {}
        self._toolbox = Toolbox(rules, tuple(configured_resolvers(workspace.fork, settings, workspace.progress)), tools)

    def carry_out(self, request: Request) -> Result:
        """Takes a request through all stages. Its error, if any, is part of the result, and stops no other request."""
        try:
            run = self.start(request)
        except ReactorError as error:
            return Result(request=request, error=error)
        return self.finish(run)

    def start(self, request: Request, own: Inputs = _NO_INPUTS) -> Run:
        """Observes and plans. The run gets the inputs of this clone, and those that the fork's branches hold."""
        plan, ours = self.observer.leased(request)
        request, target = plan.request, self.observer.target_of(request)
        others = self.observer.pulls.beside(target.name, ours.branch)
        local = self.observer.pulls.local(target.name, ours.branch)
        built = self._builds_that_count(target, plan, ours)
        recovery = self._recovery(target, plan, ours)
        found = recovery.inputs(_answers_to_keep(request, is_built=built is not None))
        # A resolution from elsewhere would cost CI's builds so far.
        for other in [local, *others] if built is None or request.origin == Origin.PAUSE else []:
            found = self._with_borrowed(found, target, plan, other, prevails=other is local and plan.options.no_submit)
        inputs = combined(found, own, plan.steps, is_merge=plan.policy == Policy.MERGE)
        inputs = replace(inputs, precedents=precedents_for(target, plan))
        if request.origin == Origin.PAUSE:
            inputs = replace(inputs, pauses=inputs.pauses | inputs.resolved_by_hand)
        is_covered = request.origin in (Origin.COMMAND, Origin.SCHEDULE) and covering_bundle(plan, others) is not None
        is_futile = is_covered or not (plan.options.is_rehearsal or may_replace(ours, request))
        written = self._recovery(target, plan, local) if plan.options.no_submit else recovery
        return Run(
            plan=plan,
            inputs=replace(inputs, pauses_at_any=False, pauses=frozenset(), requested=frozenset())
            if is_futile
            else inputs,
            built=built,
            published_by_hand=self._still_needed(target, plan, written.keys_by_hand),
            is_futile=is_futile,
            planned_from=self.observer.digest(request),
        )

    def advance(self, run: Run, verdicts: Verdicts | None = None) -> Outcome:
        """`verdicts` has what the local gate found in another job, and gains what it finds here."""
        plan, target = run.plan, self.observer.target_of(run.plan.request)
        known, setup = Verdicts() if verdicts is None else verdicts, self.workspace.gate_setup(target)

        @cache
        def judge_on(base: TreeId) -> LocalGate:
            # With no check to run, the gate runs nothing, so any job may ask it.
            may_run = self._toolbox.tools.runs_checks or not has_checks(setup, base)
            gate = Gate(setup, target.name, base, skip_lint=plan.options.skip_lint, retest=plan.options.retest)
            return LocalJudge(known, gate if may_run else None)

        if plan.steps:
            what = plan.steps[0].name if len(plan.steps) == 1 else f"{len(plan.steps)} changes"
            self.workspace.progress(f"{'Merging' if plan.request.merge else 'Picking'} {what} onto {target.name}")
        progress = self.workspace.progress
        return Advancing(target, self.replayer(target), self._toolbox, judge_on, progress).advance(run)

    def finish(
        self, run: Run, own: Inputs = _NO_INPUTS, verdicts: Verdicts | None = None, stale: PlanAgain | None = None
    ) -> Result:
        """Advances a run, decides and writes. Where it is `stale`, since the world has changed, it starts over."""
        try:
            for _ in range(_MOST_PLANS):
                if stale:
                    # A verdict compares a tree with one base, so none of them holds for the next plan.
                    run, verdicts = self.start(replace(run.plan.request, moves_to_tip=True), own), None
                outcome = self.advance(run, verdicts)
                match outcome.otherwise if isinstance(outcome, NeedsResolver) else outcome:
                    case NeedsPerson(stopped, series):
                        stop = series.picks[-1]
                        return Result.of(stopped, series, stop=stop, warnings=(*run.plan.warnings, *stop.complaints))
                    case NeedsVerdict() if stale:
                        break
                    case NeedsVerdict(untested, series):
                        done = Done(run=untested, series=series, report=_NO_VERDICT)
                    case Done() as done:
                        pass
                published = self.publisher.publish(done)
                if isinstance(published, Result):
                    return published
                stale, own = published, own.with_tools_work(done.run.inputs)
        except ReactorError as error:
            return Result.of(run, None, error=error)
        assert stale
        remark = f"Nothing was published, because {stale.because}."
        if run.plan.request.origin.is_automatic:
            return Result.of(run, self.outline(run), warnings=(remark,))
        return Result.of(run, None, error=ReactorError("branch-moved", remark, remedy="Run again."))

    def outline(self, run: Run) -> Series:
        """The run's series, as far as can be told with no resolver, no fixup and no test."""
        return self.replayer(self.observer.target_of(run.plan.request)).outline(run).series

    def draft_reason(self, plan: Plan) -> DraftReason | None:
        """Why the plan's PR needs a person even if its tests pass, as far as an outline tells."""
        target, series = self.observer.target_of(plan.request), self.outline(Run(plan=plan))
        series = replace(series, picks=tuple(replace(pick, fixup_complaint=None) for pick in series.picks))
        return draft_reason(plan, reviewed(target, plan, series), WAITING, target.settings)

    def replayer(self, target: Target) -> Replayer:
        return Replayer(target, self._toolbox, self.picks, self.workspace.progress)

    def _builds_that_count(self, target: Target, plan: Plan, ours: OurPull) -> Built | None:
        """What CI has said of our branch. On an older base, that counts while the PR waits for it or is told of it."""
        request = plan.request
        if plan.options.retest or plan.options.is_rehearsal or ours.base is None or ours.marker is None:
            return None
        may_stay = not request.moves_to_tip and (request.origin == Origin.UPKEEP or ours.marker.ci == Verdict.PENDING)
        if ours.base == plan.base or (may_stay and descends_from(target.fork.repo, plan.base, ours.base)):
            return read_builds(target, ours, self.observer.pulls)
        return None

    def _recovery(self, target: Target, plan: Plan, ours: OurPull) -> Recovery:
        return Recovery(target, plan, ours, self._toolbox.rules)

    def _with_borrowed(self, found: Inputs, target: Target, plan: Plan, other: OurPull, *, prevails: bool) -> Inputs:
        """Adds what people have resolved of the same picks in another open PR, or with --no-submit in this clone."""
        if not (other.resolved_by_hand or other.pull is None):
            return found
        theirs = self._recovery(target, plan, other).inputs({ResolvedBy.HAND})
        keys = [key for key in theirs.resolved_by_hand if prevails or not found.by_hand(key)]
        return replace(found, answers=found.answers | {key: theirs.answers[key] for key in keys})

    def _still_needed(self, target: Target, plan: Plan, keys: set[str]) -> frozenset[str]:
        """Those of a branch's resolutions whose picks have neither been refused since, nor merged already."""
        refused = {commit.sha for each in plan.withdrawn if not each.successor for commit in each.change.commits}
        planned = {commit.sha for commit in plan.commits}
        keys = keys - refused
        return frozenset(key for key in keys if key in planned or not self.observer.has_merged(target, CommitId(key)))


def _answers_to_keep(request: Request, *, is_built: bool) -> set[ResolvedBy]:
    """Whose answers are read back from the branch, rather than asked for again."""
    if is_built:
        return {ResolvedBy.HAND, ResolvedBy.MODEL, ResolvedBy.COMMAND, ResolvedBy.FIXUP}
    if request.options.retest:
        return {ResolvedBy.HAND}
    # A person who runs the command again may have mended resolver.command meanwhile.
    is_new = request.origin in (Origin.COMMAND, Origin.SCHEDULE)
    return {ResolvedBy.HAND, ResolvedBy.MODEL} | (set() if is_new else {ResolvedBy.COMMAND})
