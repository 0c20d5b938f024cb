"""Looks at Reactor's open PRs: which have a verdict from CI, which the target has overtaken, and which are needless.

It only reads. A person's commits are never touched.
"""

from collections.abc import Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from reactor.engine.engine import Engine
from reactor.engine.reopening import plan_again
from reactor.engine.run import Run
from reactor.errors import ReactorError
from reactor.forge.protocol import ForgeError, PullRequest
from reactor.gate.report import Verdict
from reactor.ledger.entry import Entry
from reactor.ledger.ledger import Ledger
from reactor.model import PickOutcome, State
from reactor.plan.branches import OwnBranch, published_branch
from reactor.plan.marker import Marker, marker_in
from reactor.plan.plan import kind_of_branch
from reactor.plan.request import Request
from reactor.publish.commits import is_resolved_by_hand, trailers_of
from reactor.render.revisions import revisions_in
from reactor.render.text import code


class Closing(Struct, frozen=True):
    pull: PullRequest
    # The end of "Closed, because".
    because: str


class Upkeep(Struct):
    runs: list[Run] = field(default_factory=list)
    to_close: list[Closing] = field(default_factory=list)
    # They would merge by themselves, on a verdict that no longer holds.
    to_hold_back: list[PullRequest] = field(default_factory=list)
    # They would merge by themselves, with a person's commit that Reactor has not tested.
    taken_over: list[PullRequest] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def upkeep_of(engine: Engine, target: str, open_pulls: Sequence[PullRequest], *, renews_drafts: bool) -> Upkeep:
    """With `renews_drafts`, drafts are picked again on the target's tip."""
    own = [
        pull for pull in open_pulls if pull.head_is_ours and pull.base == target and kind_of_branch(pull.head, target)
    ]
    inspector = _Inspector(engine, target, own, renews_drafts=renews_drafts)
    for pull in sorted(own, key=lambda pull: (not pull.auto_merge, pull.number)):
        try:
            inspector.look_at(pull)
        except ReactorError as error:
            if isinstance(error, ForgeError) and error.code != "not-found":
                raise
            inspector.upkeep.remarks.append(f"Could not pick {pull.url} again: {code(error.message)}")
    return inspector.upkeep


class _Inspector:
    def __init__(self, engine: Engine, target: str, pulls: Sequence[PullRequest], *, renews_drafts: bool) -> None:
        self.upkeep = Upkeep()
        self._engine = engine
        self._repo = engine.workspace.repo
        self._target = target
        self._tip = engine.fork.tip(target)
        self._renews_drafts = renews_drafts
        self._merges_by_itself = engine.settings.pull_request.auto_merge != "no"
        # One PR at a time is tested for merging by itself, since its merge outdates the verdicts of the others.
        self._is_turn_taken = False
        engine.fork.tips(pull.head for pull in pulls)

    def look_at(self, pull: PullRequest) -> None:
        marker = marker_in(pull.body)
        request = marker.request(pull) if marker else None
        branch = published_branch(self._engine.fork, pull.head, self._tip)
        if not (marker and request and branch):
            return
        if not branch.is_untouched and not _is_only_resolved_by_hand(branch):
            if pull.auto_merge and self._merges_by_itself:
                self.upkeep.taken_over.append(pull)
                self._is_turn_taken = True
            return
        has_moved = branch.base != self._tip and branch.is_untouched
        if has_moved and pull.auto_merge and self._merges_by_itself:
            self.upkeep.to_hold_back.append(pull)
        entries = self._entries(marker, branch) if has_moved else []
        decided = [entry for entry in entries if self._was_decided_since(entry, branch)]
        if decided and len(decided) == len(entries):
            if pull.auto_merge and pull not in self.upkeep.to_hold_back:
                self.upkeep.to_hold_back.append(pull)
            because = f"{code(decided[0].commit.name)} is {decided[0].state} on {code(self._target)} by now"
            self.upkeep.to_close.append(Closing(pull, because))
        elif decided or (has_moved and self._is_overtaken(marker, branch, entries)):
            self._pick_again(pull, request, decided)
        elif branch.is_untouched and request.merge and self._may_be_mended_upstream(pull, marker):
            self._pick_again(pull, replace(request, merge=replace(request.merge, to=None)), [])
        elif self._has_news_from_ci(marker, branch) or any(tried.findings for tried in marker.tried.values()):
            self.upkeep.runs.append(self._engine.start(plan_again(self._engine, request), is_upkeep=True))
        elif self._takes_turn_to_merge(pull, marker, has_moved=has_moved) or (
            has_moved and self._is_stale(pull, marker)
        ):
            self._pick_again(pull, request, [])

    def _entries(self, marker: Marker, branch: OwnBranch) -> list[Entry]:
        """The branch's picks, as the target's history alone has them."""
        if not branch.picks:
            return []
        source = self._engine.workspace.source(marker.source)
        commits = source.upstream.commits(sorted(branch.picks))
        ledger = Ledger(self._engine.fork, source, self._target, commits)
        return [ledger.entry(commit) for commit in commits]

    def _was_decided_since(self, entry: Entry, branch: OwnBranch) -> bool:
        """A pick that was asked for after a decision overrides it."""
        decision = entry.evidence.commit if entry.evidence and entry.state.is_decided else None
        return decision is not None and not self._repo.is_ancestor(decision, branch.base)

    def _is_overtaken(self, marker: Marker, branch: OwnBranch, entries: Sequence[Entry]) -> bool:
        """The target has been rewritten, has the change by now, or no longer merges with the PR."""
        if not self._repo.is_ancestor(branch.base, self._tip):
            return True
        if branch.merged_commit and self._repo.is_ancestor(branch.merged_commit, self._tip):
            return True
        last = next(commit for commit in reversed(branch.commits) if not trailers_of(commit).is_probe)
        base, tree = self._repo.tree_of(branch.base), self._repo.tree_of(self._tip)
        merge = self._engine.workspace.source().picker(self._tip).merge_trees(base, tree, last.tree)
        if merge.conflicts:
            return marker.ci != Verdict.PENDING
        return bool(entries) and (merge.tree == tree or all(entry.state == State.LANDED for entry in entries))

    def _has_news_from_ci(self, marker: Marker, branch: OwnBranch) -> bool:
        ci = self._engine.ci
        if ci is None or marker.ci is None:
            # With tests.ci taken out of the settings, nothing would ever end the wait.
            return marker.ci == Verdict.PENDING and branch.is_untouched
        builds = ci.builds(branch)
        if len(builds) > 1:
            return builds[-1].report.verdict != Verdict.PENDING
        return bool(builds) and builds[0].report.verdict != marker.ci

    def _takes_turn_to_merge(self, pull: PullRequest, marker: Marker, *, has_moved: bool) -> bool:
        if not self._merges_by_itself or not (pull.auto_merge or marker.awaits_auto_merge) or pull.draft:
            return False
        is_its_turn, self._is_turn_taken = not self._is_turn_taken, True
        return has_moved if pull.auto_merge else is_its_turn

    def _may_be_mended_upstream(self, pull: PullRequest, marker: Marker) -> bool:
        """A merge that CI failed from its first commit on is tried again with upstream's newer commits."""
        if not (self._renews_drafts and pull.draft and marker.ci == Verdict.FAILED and marker.merge):
            return False
        return not marker.merge.exact and self._engine.workspace.source(marker.source).upstream.tip != marker.merge.to

    def _is_stale(self, pull: PullRequest, marker: Marker) -> bool:
        return self._renews_drafts and pull.draft and marker.draft and marker.ci != Verdict.PENDING

    def _pick_again(self, pull: PullRequest, request: Request, decided: Sequence[Entry]) -> None:
        engine = self._engine
        plan = plan_again(engine, request)
        refused = {entry.commit.sha for entry in decided}
        steps = tuple(step for step in plan.steps if step.sha not in refused)
        plan = replace(plan, steps=steps, withdrawn=(*plan.withdrawn, *sorted(refused)))
        run = engine.start(plan, is_upkeep=True, may_stay=False)
        if engine.outline(run).outcome == PickOutcome.PRESENT:
            self.upkeep.to_close.append(Closing(pull, f"{code(self._target)} has this change by now"))
        else:
            self.upkeep.runs.append(run)


def _is_only_resolved_by_hand(branch: OwnBranch) -> bool:
    """Such a branch has no seals and is never pushed again, but it still gets CI's verdict."""
    is_by_hand = any(map(is_resolved_by_hand, branch.commits))
    return is_by_hand and all(revisions_in(commit.message) for commit in branch.commits)
