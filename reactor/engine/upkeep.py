"""Looks after Reactor's open PRs: makes a request for each that needs a run, and tidies up behind those that ended."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain

from msgspec.structs import replace

from reactor.engine.engine import Engine
from reactor.engine.judges import has_news, has_recovered, read_builds
from reactor.engine.observe import Observer
from reactor.errors import ReactorError
from reactor.forge.protocol import ForgeError
from reactor.ledger.overview import closed_since
from reactor.model import Branch, CommitId, Merge, State
from reactor.plan.planner import descends_from, is_refused_since, was_rewritten_since
from reactor.plan.request import Options, Origin, Request
from reactor.pulls.read import OurPull, Ownership
from reactor.pulls.readiness import Room
from reactor.pulls.updates import holding_back
from reactor.pulls.upkeep import Drift, Need, need_of, tidying, urgent_writes, whose_turn
from reactor.pulls.write import DeleteBranch, Write, Writer
from reactor.render.text import code
from reactor.workspace import Target


class Upkeep:
    """One look at the open PRs of one target."""

    def __init__(self, engine: Engine, name: Branch, options: Options, *, renews_drafts: bool) -> None:
        """With `renews_drafts`, drafts are picked again on the target's tip."""
        self.remarks: list[str] = []
        self._engine = engine
        self._target = engine.workspace.target(name)
        self._tip = self._target.fork.tip(name)
        self._options = options
        self._renews_drafts = renews_drafts
        self._pulls = engine.observer.pulls.open_on(name)

    def requests(self) -> list[Request]:
        """The PR whose turn ends comes first, then the one whose turn it is."""
        settings = self._target.settings
        queued = [ours for ours in self._pulls if ours.is_merging and self._is_left_in_the_queue(ours)]
        for ours in self._pulls:
            has_moved = ours.base != self._tip and ours not in queued
            self._write(urgent_writes(ours, target_has_moved=has_moved, settings=settings))
        drifts: dict[Branch, Drift] = {}
        for ours in filter(_can_be_picked_again, self._pulls):
            with self._passing_over(ours):
                drift = self._drift(ours)
                if drift.is_obsolete or ours not in queued:
                    drifts[ours.branch] = drift
        turns = whose_turn(self._pulls, drifts, settings)
        self._write(turns.writes)
        requests: list[Request] = []
        for ours in sorted(self._pulls, key=lambda each: (not each.is_built_for_its_turn, each not in turns.taking)):
            if ours.branch in drifts:
                with self._passing_over(ours, holds_back=drifts[ours.branch].is_obsolete):
                    request = self._request_for(ours, drifts[ours.branch], has_turn=ours in turns.taking)
                    requests += filter(None, [request])
        return requests

    @contextmanager
    def _passing_over(self, ours: OurPull, *, holds_back: bool = False) -> Iterator[None]:
        """What is wrong with one PR stops no other. With `holds_back`, that PR must not merge as it is."""
        try:
            yield
        except ReactorError as error:
            if isinstance(error, ForgeError) and error.code != "not-found":
                raise
            assert ours.pull
            self.remarks.append(f"Could not pick {ours.pull.url} again: {code(error.message)}")
            if holds_back:
                self._write(
                    holding_back(ours, f"This is out of date, and cannot be picked again: {code(error.message)}")
                )

    def _write(self, writes: Sequence[Write]) -> None:
        if not writes or self._options.is_rehearsal:
            return
        workspace, pulls = self._engine.workspace, [each.pull for each in self._pulls if each.pull]
        try:
            Writer(workspace.fork, pulls, self._target.settings, workspace.progress).write(writes)
        except ForgeError as error:
            # Publishing does it too, and may hold more rights.
            self.remarks.append(f"Could not update a PR yet: {code(error.message)}")

    def _request_for(self, ours: OurPull, drift: Drift, *, has_turn: bool) -> Request | None:
        need = need_of(ours, drift, has_turn=has_turn, renews_drafts=self._renews_drafts)
        request = None if need == Need.NOTHING else self._engine.requests.again(ours, Origin.UPKEEP, self._options)
        if request is None or need == Need.VERDICT:
            return request
        if not drift.is_obsolete and self._is_left_in_the_queue(ours):
            return None
        if request.merge and need == Need.NEWER_UPSTREAM:
            tip = self._engine.observer.target_of(request).source.upstream.tip
            request = replace(request, merge=replace(request.merge, to=tip))
        return None if self._waits_for_a_place(ours, request, drift) else replace(request, moves_to_tip=True)

    def _is_left_in_the_queue(self, ours: OurPull) -> bool:
        """The forge's merge queue tests a PR on the new tip itself."""
        return ours.base != self._tip and self._engine.observer.pulls.is_queued(ours)

    def _waits_for_a_place(self, ours: OurPull, request: Request, drift: Drift) -> bool:
        """Whether a draft would turn ready with no room for that, so that testing it now would be in vain."""
        room = Room.beside([each for each in self._pulls if each != ours], self._target.settings.watch)
        if drift.is_obsolete or not ours.counts_as_draft or room.has(draft=False):
            return False
        return not self._engine.draft_reason(self._engine.observer.plan(request))

    def _drift(self, ours: OurPull) -> Drift:
        marker, repo = ours.marker, self._target.fork.repo
        assert marker and ours.base and ours.pull
        target = self._engine.workspace.target_of_pull(self._target.name, marker)
        built = read_builds(target, ours, self._engine.observer.pulls)
        drift = Drift(
            is_obsolete=_was_dropped_upstream(target, ours),
            has_news_from_ci=has_news(target, ours, built),
            ci=built.builds[0].report.verdict if built else None,
            is_idle=ours.is_idle_for(target.settings.tests.ci_timeout),
            upstream_has_moved=bool(
                marker.merge
                and not marker.merge.exact
                and target.source.upstream.tip != marker.merge.to
                and (marker.asked_at is None or marker.asked_at.is_of(target.source.upstream.identity))
            ),
            is_reverted_upstream=not (marker.draft or ours.pull.draft) and self._lacks_upstreams_revert(target, ours),
        )
        if ours.base == self._tip or drift.is_obsolete:
            return replace(drift, target_has_moved=ours.base != self._tip)
        tree = repo.tree_of(self._tip)
        merge = target.source.picker(self._tip).merge_trees(repo.tree_of(ours.base), tree, ours.series[-1].tree)
        if ours.merged_commit:
            has_arrived = descends_from(repo, self._tip, ours.merged_commit)
        else:
            has_arrived = merge == Merge(tree) and ours.series[-1].tree != repo.tree_of(ours.base)
        is_obsolete = has_arrived or not descends_from(repo, self._tip, ours.base) or self._is_settled(target, ours)
        return replace(
            drift,
            target_has_moved=True,
            is_obsolete=is_obsolete,
            conflicts_with_target=bool(merge.conflicts),
            touches_its_files=ours.counts_as_draft and self._touches_its_files(target, ours),
            was_checked=marker.checked_on == self._tip,
            has_ci_recovered=has_recovered(target, ours, self._tip),
        )

    def _lacks_upstreams_revert(self, target: Target, ours: OurPull) -> bool:
        reverts = self._engine.observer.history(target).reverts if ours.picks else {}
        return any(sha in reverts and reverts[sha].sha not in ours.picks for sha in ours.picks)

    def _touches_its_files(self, target: Target, ours: OurPull) -> bool:
        """Upstream's commits count too: a conflict may lie in a file that neither the base nor the branch has."""
        assert ours.base
        repo = target.fork.repo
        commits = target.source.upstream.commits(sorted({CommitId(revision.sha) for revision in ours.revisions}))
        changes = chain(repo.changes(ours.base, ours.series[-1].sha), *map(repo.changes_of, commits))
        own = {change.path for change in changes}
        # Settings, fixups and attributes bear on every pick.
        return any(
            change.path in own or change.path.startswith(".reactor/") or change.path.endswith(".gitattributes")
            for change in repo.changes(ours.base, self._tip)
        )

    def _is_settled(self, target: Target, ours: OurPull) -> bool:
        """Whether all picks of the branch have landed, or one has been refused since it was asked for."""
        assert ours.marker and ours.base
        if ours.merged_commit:
            merged = target.fork.repo.log(ours.merged_commit, f"^{ours.base}")
            history = self._engine.observer.ledger(target, only_merged=True)
            return any(is_refused_since(target.fork.repo, history.entry(each), ours.base) for each in merged)
        commits = target.source.upstream.commits(sorted(ours.picks))
        if not commits:
            return False
        entries = list(map(self._engine.observer.history_with_squashes(target, commits).entry, commits))
        asked_on = ours.marker.asked_at.target if ours.marker.asked_at else ours.base
        has_landed = not ours.marker.force and all(entry.state == State.LANDED for entry in entries)
        return has_landed or any(is_refused_since(target.fork.repo, entry, asked_on) for entry in entries)


def _was_dropped_upstream(target: Target, ours: OurPull) -> bool:
    """Whether upstream has rewritten its history since the PR was asked for, and no longer has one of its picks."""
    asked_at, source = ours.marker and ours.marker.asked_at, target.source
    if not (ours.picks and asked_at and was_rewritten_since(source, asked_at)):
        return False
    return not all(descends_from(source.repo, source.upstream.tip, sha) for sha in ours.picks)


def _can_be_picked_again(ours: OurPull) -> bool:
    marker = ours.marker
    return bool(marker and marker.asks_for_something and ours.series) and ours.ownership != Ownership.PERSON


def leftovers(observer: Observer, target: Target) -> list[Write]:
    """The writes that remove the branches of merged PRs, and the PRs of bisections whose own PR is gone."""
    fork, in_use = target.fork, {pull.head for pull in observer.pulls.open_pulls()}
    idle = {Branch(name): tip for name, tip in fork.tips(set(fork.own_branches(target.name)) - in_use).items()}
    oldest = min((commit.committed for commit in fork.repo.commits(list(idle.values()))), default=None)
    ended = closed_since(fork.forge, oldest) if fork.forge and oldest else []
    return tidying(observer.pulls.open_on(target.name), idle, [pull for pull in ended if pull.head_is_pushable])


def tidy_up(engine: Engine, name: Branch) -> list[str]:
    """Removes a target's leftovers, and gives a remark in Markdown for each branch."""
    target, observer = engine.workspace.target(name), engine.observer
    observer.pulls.look_again()
    writes, pulls = leftovers(observer, target), observer.pulls.open_pulls()
    writer = Writer(target.fork, pulls, target.settings, engine.workspace.progress)
    writer.write(writes)
    asked = (write.branch for write in writes if isinstance(write, DeleteBranch))
    deleted = (branch for branch in asked if branch not in target.fork.listing.branches)
    return [*(f"Deleted the branch {code(branch)}." for branch in deleted), *map(code, writer.warnings)]
