"""Reads the target, upstream, the ledger and our PRs as they are now, and plans requests from that."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from reactor.forge.protocol import PullRequest
from reactor.ledger.ledger import Ledger
from reactor.ledger.overview import closed_pulls, closed_since
from reactor.model import Branch, Commit, CommitId, State
from reactor.plan.backout import plan_backout
from reactor.plan.merging import plan_merge
from reactor.plan.plan import MergePlan, PickPlan, Plan
from reactor.plan.planner import descends_from, plan_picks
from reactor.plan.rebasing import plan_rebase
from reactor.plan.request import Origin, Policy, Request, Tips
from reactor.pulls.decide import free_branch
from reactor.pulls.read import BranchKind, OurPull, PullReader, branch_name, kind_of_branch, short_name
from reactor.storage import digest
from reactor.workspace import Target, Workspace


class Observer:
    """What it has read holds until `look_again`. A ledger is kept for as long as neither history has moved."""

    def __init__(self, workspace: Workspace) -> None:
        self.pulls = PullReader(workspace.fork)
        self._workspace = workspace
        self._ledgers: dict[tuple[object, ...], Ledger] = {}
        self._closed: dict[tuple[object, ...], list[PullRequest]] = {}
        self._ever_open: set[int] = set()

    def target_of(self, request: Request) -> Target:
        return self._workspace.target(request.target, request.source, is_rebase=request.policy == Policy.REBASE)

    def look_again(self, target: Target) -> None:
        self.pulls.look_again()
        target.source.upstream.look_again()
        target.source.upstream.ask_ahead()

    def tips(self, target: Target) -> Tips:
        upstream = target.source.upstream
        return Tips(target.fork.tip(target.name), upstream.tip, upstream.identity)

    def history(self, target: Target, about: Sequence[Commit] | None = None) -> Ledger:
        """The ledger as git alone has it: of the whole gap, or of a few commits."""
        key = (
            target.name,
            id(target.source),
            self.tips(target),
            None if about is None else tuple(each.sha for each in about),
        )
        if key not in self._ledgers:
            self._ledgers[key] = Ledger(target.fork, target.source, target.name, about)
        return self._ledgers[key]

    def history_with_squashes(self, target: Target, about: Sequence[Commit]) -> Ledger:
        """As `history`, with the merged PRs too where those may know more: a squash can lose the text of its PR."""
        history, forge = self.history(target, about), target.fork.forge
        unclear = [commit for commit in about if not history.is_plain(commit)]
        if forge is None or not unclear:
            return history
        key = (id(history),)
        if key not in self._closed:
            self._closed[key] = closed_pulls(forge, map(history.entry, unclear))
        return history.with_pulls(pull for pull in self._closed[key] if pull.merged)

    def ledger(self, target: Target, also: Sequence[Commit] = (), *, only_merged: bool = False) -> Ledger:
        """The ledger of the whole gap and of the commits `also`, with the fork's PRs as evidence too."""
        history = self.history(target)
        if not set(also) <= set(history.gap):
            history = self.history(target, list(dict.fromkeys([*also, *history.gap])))
        return history.with_pulls(pull for pull in self._pulls_since_the_gap(target) if pull.merged or not only_merged)

    def plan(self, request: Request) -> Plan:
        target = self.target_of(request)
        if request.merge:
            ledger_with = partial(self.ledger, target, only_merged=True)
            return plan_merge(request, target.source, target.fork.tip(target.name), ledger_with)
        if request.policy == Policy.REBASE:
            if request.options.is_rehearsal:
                target.fork.assume(target.name, request.asked_at.target)
            rebased = self.history(self._workspace.target(str(request.source)))
            tip = target.fork.tip(target.name)
            return plan_rebase(request, rebased, target.source.picker(tip), tip)
        if request.policy == Policy.BACKOUT:
            names = dict.fromkeys((*self._workspace.settings.targets, *target.fork.likely_targets))
            targets = (self._workspace.target(name, request.source) for name in names if name != target.name)
            elsewhere = [
                self.history_with_squashes(each, request.commits)
                for each in targets
                if each.name in target.fork.listing.branches
            ]
            return plan_backout(request, self.ledger(target, request.commits), elsewhere)
        plan = self._plan_picks(request, target)
        return replace(plan, findings=replace(plan.findings, taken_over=self._taken_over(plan, target)))

    def _plan_picks(self, request: Request, target: Target) -> PickPlan:
        if not _minds_other_pulls(request):
            history = self.history_with_squashes(target, request.commits)
            return plan_picks(request, history, history, target.settings)
        own = request.lease.branch if request.lease else None
        pulls = (pull for pull in self._pulls_since_the_gap(target) if not (pull.is_open and pull.head == own))
        others = self.history(target).with_pulls(pulls)
        return plan_picks(request, self.ledger(target, only_merged=True), others, target.settings)

    def _taken_over(self, plan: PickPlan, target: Target) -> dict[CommitId, int]:
        """The commits of each step that a bundle's PR lacks and another open PR holds, with that PR.

        They wait in their places. To withdraw them would free the later steps that they hold up.
        """
        lease = plan.request.lease
        if lease is None or not _renews_a_bundle(plan.request):
            return {}
        held = self.pulls.at(target.name, lease.branch).picks
        rivals = (pull for pull in self.pulls.proposals() if kind_of_branch(pull.head) != BranchKind.PROBE)
        ledger = self.history(target).with_pulls(pull for pull in rivals if pull.number != lease.pull)
        return {
            commit.sha: entry.evidence.pull_request
            for step in plan.steps
            for entry in (ledger.entry(each) for each in step.commits if each.sha not in held)
            if entry.is_under_review and entry.evidence and entry.evidence.pull_request
            for commit in step.commits
        }

    def digest(self, request: Request) -> str:
        """A digest of all that `plan` depends on, beside the request."""
        pulls = self.pulls.proposals() if _minds_other_pulls(request) or _renews_a_bundle(request) else []
        return digest(self.tips(self.target_of(request)), [(pull.number, pull.head_sha) for pull in pulls])

    def leased(self, request: Request) -> tuple[Plan, OurPull]:
        """The plan and our PR. A request that has no branch yet gets one, and a lease on it."""
        if request.lease:
            return self.plan(request), self.pulls.at(request.target, request.lease.branch)
        plan = self.plan(request)
        ours = self.pulls.at(request.target, self._branch_for(plan))
        request = replace(plan.request, lease=ours.lease)
        # Its own PR is no evidence against a request.
        return self.plan(request) if ours.pull and _minds_other_pulls(request) else replace(plan, request=request), ours

    def has_merged(self, target: Target, sha: CommitId) -> bool:
        """Whether the target has had an upstream commit, even if it has backed it out since."""
        history = self.history(target)
        claims = (claim for claims in history.picked_by.values() for claim in claims)
        is_picked = any(claim.sha == sha and claim.state == State.LANDED for claim in claims)
        return is_picked or descends_from(target.fork.repo, history.tip, sha)

    def _branch_for(self, plan: Plan) -> Branch:
        request, target = plan.request, self.target_of(plan.request)
        if isinstance(plan, MergePlan):
            merges = [each.branch for each in self.pulls.open_on(target.name) if each.kind == BranchKind.MERGE]
            first = plan.steps[0].sha if plan.steps else str(plan.merge.to)
            usual = merges[-1] if merges else branch_name(target.name, f"merge-{first[:12]}")
            is_left_over = self._was_merged_with_a_persons_work(target, self.pulls.at(target.name, usual))
            return Branch(f"{usual}-{plan.base[:6]}") if is_left_over else usual
        if request.policy == Policy.REBASE:
            return branch_name(target.name, f"{BranchKind.REBASE}-{str(request.source).replace('/', '-')}")
        if request.policy == Policy.BACKOUT:
            return branch_name(target.name, f"{BranchKind.BACKOUT}-{short_name(plan.steps[-1])}")
        steps = plan.steps or request.changes
        if not steps:
            return branch_name(target.name, "bundle")
        usual = branch_name(target.name, f"bundle-{steps[0].sha[:12]}" if plan.is_bundle else short_name(steps[0]))
        shas = {commit.sha for step in steps for commit in step.commits}
        alternative = Branch(f"{usual}-{digest(sorted(shas))[:6]}")
        if alternative in target.fork.listing.branches:
            return alternative
        own = shas.union(commit.sha for commit in request.commits)
        ours = self.pulls.at(target.name, usual)
        if self._was_merged_with_a_persons_work(target, ours):
            return alternative
        return free_branch(ours, alternative, own, lambda sha: self.has_merged(target, sha))

    def _was_merged_with_a_persons_work(self, target: Target, ours: OurPull) -> bool:
        """Whether the branch is only left over from a squashed PR. It must be neither replaced nor in the way."""
        if target.fork.forge is None or ours.pull or not ours.holds_a_persons_work:
            return False
        pulls = closed_since(target.fork.forge, ours.commits[0].committed)
        return any(pull.merged and pull.head_sha == ours.tip for pull in pulls)

    def _pulls_since_the_gap(self, target: Target) -> list[PullRequest]:
        history, forge = self.history(target), target.fork.forge
        _ = history.base  # It raises where the histories are unrelated.
        if forge is None:
            return []
        pulls = self.pulls.open_pulls()
        numbers = {pull.number for pull in pulls}
        self._ever_open |= numbers
        key = (id(history), frozenset(self._ever_open - numbers))
        if key not in self._closed:
            self._closed[key] = closed_pulls(forge, history.entries)
        return [*self.pulls.proposals(), *self._closed[key]]


def _renews_a_bundle(request: Request) -> bool:
    return request.origin == Origin.UPKEEP and request.policy.is_bundle


def _minds_other_pulls(request: Request) -> bool:
    """Whether Reactor chose the changes, and so has to keep clear of what other PRs hold."""
    return request.policy == Policy.CATCH_UP or (request.origin == Origin.SCHEDULE and not request.merge)
