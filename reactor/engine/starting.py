"""Makes the run for a plan, with what earlier runs left in the fork."""

from msgspec.structs import replace

from reactor.engine.recovery import CiReader, Recovery
from reactor.engine.run import Recorded, Run
from reactor.gate.report import Verdict
from reactor.pick.source import Source
from reactor.plan.branches import OwnBranch, local_branch, published_branch
from reactor.plan.marker import Marker, marker_in
from reactor.plan.plan import Plan, Policy, branch_name, short_name
from reactor.publish.commits import is_resolved_by_hand
from reactor.remotes.fork import Fork
from reactor.resolve.resolution import ResolvedBy
from reactor.resolve.rule_cache import RuleCache
from reactor.settings.schema import Settings

_BY_HAND = frozenset([ResolvedBy.HAND])


class Starter:
    def __init__(self, fork: Fork, source: Source, settings: Settings, rules: RuleCache, ci: CiReader | None) -> None:
        self._fork = fork
        self._source = source
        self._settings = settings
        self._rules = rules
        self._ci = ci

    def start(self, plan: Plan, *, is_upkeep: bool, may_stay: bool, takes_over: bool) -> Run:
        run = Run(plan=plan)
        if plan.steps and (takes_over or not plan.covered_by):
            run = self._from_own_branch(plan, is_upkeep=is_upkeep, may_stay=may_stay, takes_over=takes_over)
        if run.published and run.published.builds and may_stay:
            return run  # Another resolution would cost CI's builds so far.
        return replace(run, answers=self._borrowed(plan) | self._rehearsed(plan) | run.answers)

    def _from_own_branch(self, plan: Plan, *, is_upkeep: bool, may_stay: bool, takes_over: bool) -> Run:
        branch = published_branch(self._fork, plan.branch, plan.base)
        may_be_local = plan.policy != Policy.WHOLE and (branch is None or plan.options.no_submit)
        if may_be_local and (rehearsed := local_branch(self._fork, plan.branch, plan.base)):
            run = self._recovery(plan, rehearsed, Marker()).run(None, keeps=_BY_HAND, stays=False)
            return replace(run, published=None)
        if branch is None:
            return Run(plan=plan)
        forge = self._fork.forge
        pull = forge.open_pull_from(plan.branch) if forge else None
        marker = (marker_in(pull.body) if pull else None) or Marker()
        keeps = _BY_HAND
        if not plan.options.retest:
            # A person who runs the command again may have mended resolver.command meanwhile.
            keeps |= {ResolvedBy.MODEL, ResolvedBy.COMMAND} if is_upkeep else {ResolvedBy.MODEL}
        stays = may_stay and (is_upkeep or marker.ci == Verdict.PENDING)
        ci = None if plan.options.is_rehearsal else self._ci
        run = self._recovery(plan, branch, marker).run(ci, keeps=keeps, stays=stays)
        if takes_over and all(map(is_resolved_by_hand, branch.commits)):
            return replace(run, replaces=run.read_tip)
        # CI's verdict may be told of a person's commits, since that replaces none of them.
        only_tells = may_stay and run.published is not None and bool(run.published.builds)
        is_needed = any(commit.sha not in plan.present for commit in plan.commits)
        if is_needed and not plan.options.is_rehearsal and not only_tells:
            branch.refuse_if_touched()
        return run

    def _borrowed(self, plan: Plan) -> dict[str, tuple[Recorded, ...]]:
        """What people have resolved of these picks in other open PRs: a bundle's single ones, or the reverse."""
        fork = self._fork
        names = [plan.covered_by.head] if plan.covered_by else []
        if plan.leaves_out:
            names += (branch_name(plan.target, short_name(step)) for step in plan.steps)
        answers: dict[str, tuple[Recorded, ...]] = {}
        for name in fork.tips(names) if names else ():
            branch = published_branch(fork, name, plan.base)
            if (
                branch
                and any(map(is_resolved_by_hand, branch.commits))
                and fork.forge
                and fork.forge.open_pull_from(name)
            ):
                answers |= self._answers_on(plan, branch)
        return answers

    def _rehearsed(self, plan: Plan) -> dict[str, tuple[Recorded, ...]]:
        """What a person has resolved with --no-submit, which the fork's branch lacks."""
        branch = local_branch(self._fork, plan.branch, plan.base) if plan.leaves_out else None
        return self._answers_on(plan, branch) if branch else {}

    def _answers_on(self, plan: Plan, branch: OwnBranch) -> dict[str, tuple[Recorded, ...]]:
        found = self._recovery(plan, branch, Marker()).run(None, keeps=_BY_HAND, stays=False).answers
        return {key: (replace(records[0], is_borrowed=True),) for key, records in found.items()}

    def _recovery(self, plan: Plan, branch: OwnBranch, marker: Marker) -> Recovery:
        return Recovery(self._source, self._settings, self._rules, plan, branch, marker)
