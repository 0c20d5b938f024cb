"""The schedule's choice for one target: what to open next, within the limits, without ever jamming."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence, Set

from msgspec import Struct
from msgspec.structs import replace

from reactor.errors import ReactorError
from reactor.forge.protocol import PullRequest
from reactor.gate.report import Verdict
from reactor.git.history import changed_paths
from reactor.ledger.entry import Entry
from reactor.ledger.ledger import Ledger
from reactor.model import State
from reactor.pick.origins import builds_on
from reactor.plan.marker import marker_in
from reactor.plan.plan import BranchKind, Plan, branch_name, kind_of_branch, short_name
from reactor.plan.planner import Planner
from reactor.plan.request import CatchUp, MergeUpstream, Options, Request
from reactor.remotes.landing import change_with_commit
from reactor.render.text import code
from reactor.settings.patterns import matcher
from reactor.settings.schema import Settings, Watch

_FEWEST_SPARES = 4


class Room(Struct, frozen=True):
    """How many more PRs the schedule may open."""

    ready: int
    drafts: int

    @classmethod
    def beside(cls, pulls: Iterable[PullRequest], target: str, watch: Watch) -> "Room":
        """Decisions are no picks, and take no place."""
        room = cls(watch.max_open, watch.max_drafts)
        for pull in pulls:
            if kind_of_branch(pull.head, target) not in (None, BranchKind.DECISION):
                room = room.less(draft=counts_as_draft(pull))
        return room

    def has(self, *, draft: bool) -> bool:
        return (self.drafts if draft else self.ready) > 0

    def less(self, *, draft: bool) -> "Room":
        return Room(self.ready, self.drafts - 1) if draft else Room(self.ready - 1, self.drafts)


class Choice(Struct, frozen=True):
    plan: Plan
    # Whether it will be a draft even if its tests pass.
    is_draft: bool


def counts_as_draft(pull: PullRequest) -> bool:
    """One that waits for CI needs nobody's attention yet."""
    marker = marker_in(pull.body)
    return pull.draft and not (marker and marker.ci == Verdict.PENDING)


class Queue:
    def __init__(
        self,
        ledger: Ledger,
        planner: Planner,
        settings: Settings,
        open_pulls: Sequence[PullRequest],
        will_be_draft: Callable[[Plan], bool],
    ) -> None:
        """`open_pulls` are those from the fork's own branches, whatever their base."""
        self.remarks: list[str] = []
        self._ledger = ledger
        self._planner = planner
        self._settings = settings
        self._watch = settings.watch
        self._open = [pull for pull in open_pulls if pull.base == ledger.target]
        self._turned_away = {pull.head for pull in open_pulls if pull.base != ledger.target}
        self._will_be_draft = will_be_draft

    def choose(self, room: Room, tried: Set[str] = frozenset(), turn: int | None = None) -> list[Choice]:
        """As many as there is room for, were all their tests to pass. `tried` are commits that had their chance.

        A caller that cannot ask again gives a `turn`, which counts its runs. Where a red pick would become no PR,
        it then gets spares too, other ones at each turn, so that red picks cannot keep a clean one waiting.
        """
        if self._watch.mode == "merge":
            return self._merge(room, tried)
        # The rest of a series that a person has published half-way is theirs.
        markers = filter(None, (marker_in(pull.body) for pull in self._open))
        later = {reference for marker in markers for reference in marker.later}
        entries = [entry for entry in self._watched() if entry.commit.sha not in tried]
        entries = [entry for entry in entries if later.isdisjoint((entry.commit.name, entry.commit.sha[:12]))]
        if self._watch.bundle:
            return [] if tried or later else self._bundle(entries, room)
        chosen = list(self._singles(entries, room, set()))
        ready = sum(not choice.is_draft for choice in chosen)
        red_gets_a_pr = self._settings.on_test_failure != "stop" and room.drafts - (len(chosen) - ready) >= ready
        if turn is None or red_gets_a_pr or not 0 < room.ready <= ready:
            return chosen
        seen = {commit.sha for choice in chosen for commit in choice.plan.commits}
        spares = max(ready, _FEWEST_SPARES)
        rest = [entry for entry in entries if entry.commit.sha not in seen]
        start = turn * spares % len(rest) if len(rest) > spares else 0
        return [*chosen, *self._singles(rest[start:] + rest[:start], Room(spares, 0), seen)]

    def _watched(self) -> list[Entry]:
        ledger, watch, source = self._ledger, self._watch, self._ledger.source
        entries = [entry for entry in ledger.entries if entry.state == State.PENDING or entry.may_retry]
        if watch.since:
            since = source.upstream.commit(watch.since).sha
            later = set(source.repo.shas("--first-parent", ledger.upstream_tip, f"^{since}"))
            entries = [entry for entry in entries if entry.commit.sha in later]
        fixes = {entry.commit.sha for entry in ledger.wanted_fixes} if watch.follow_ups else set()
        paths = changed_paths(source.repo, [entry.commit for entry in entries]) if watch.paths else {}

        def is_selected(entry: Entry) -> bool:
            if watch.title and not re.search(watch.title, entry.commit.subject):
                return False
            return not watch.paths or any(map(matcher(watch.paths), paths[entry.commit.sha]))

        return [entry for entry in entries if entry.commit.sha in fixes or is_selected(entry)]

    def _has_open(self, kind: BranchKind, *, drafts_too: bool) -> bool:
        pulls = (pull for pull in self._open if kind_of_branch(pull.head, self._ledger.target) == kind)
        return any(drafts_too or not counts_as_draft(pull) for pull in pulls)

    def _merge(self, room: Room, tried: Set[str]) -> list[Choice]:
        """One merge at a time. One that a person closed stays closed until the target has merged further."""
        if tried or not room.has(draft=False) or self._has_open(BranchKind.MERGE, drafts_too=True):
            return []
        (plan,) = self._planner.plan(Request(merge=MergeUpstream()), [self._ledger.target])
        was_closed = any(pull.head == plan.branch and not pull.merged for pull in self._ledger.pulls)
        return [Choice(plan, is_draft=False)] if plan.steps and not was_closed else []

    def _bundle(self, entries: Sequence[Entry], room: Room) -> list[Choice]:
        """One ready bundle at a time, since the next builds on it. A resolution would make it all a draft."""
        if not room.has(draft=False) or self._has_open(BranchKind.BUNDLE, drafts_too=False):
            return []
        options = Options(bundle=True, resolve=False)
        changes = self._planner.next_changes(self._ledger, entries, CatchUp(count=self._watch.bundle_size), options)
        if not changes:
            return []
        plan = self._planner.plan_changes(self._ledger, changes, Request(options=options, in_order=True))
        bundles = [pull for pull in self._open if kind_of_branch(pull.head, plan.target) == BranchKind.BUNDLE]
        plan = replace(plan, trails=bundles[-1] if bundles else None)
        return [Choice(plan, self._will_be_draft(plan))]

    def _singles(self, entries: Sequence[Entry], room: Room, seen: set[str]) -> Iterator[Choice]:
        # What is open, or will be, is worth waiting for.
        coming = {entry.commit.sha for entry in self._ledger.entries if entry.state == State.OPEN}
        coming |= {entry.commit.sha for entry in self._watched() if entry.state == State.PENDING}
        for entry in entries:
            if not room.has(draft=False) and not room.has(draft=True):
                return
            try:
                choice = None if entry.commit.sha in seen else self._single(entry, room, coming, seen)
            except ReactorError as error:
                if error.code not in ("git", "lfs", "limit", "pr-unsure"):
                    raise
                self.remarks.append(f"Passed over {code(entry.commit.name)}: {code(error.message)}")
                continue
            if choice:
                room = room.less(draft=choice.is_draft)
                yield choice

    def _single(self, entry: Entry, room: Room, coming: set[str], seen: set[str]) -> Choice | None:
        ledger, source = self._ledger, self._ledger.source
        picker = source.picker(ledger.tip)
        # The cheap questions come first: most runs end here for most commits.
        merge = picker.apply(ledger.tree, entry.commit)
        if not merge.conflicts and merge.tree == ledger.tree:
            coming.discard(entry.commit.sha)
            return None
        if not room.has(draft=bool(merge.conflicts)):
            return None
        if merge.conflicts and (entry.may_retry or builds_on(picker, entry.commit, merge.conflicts) & coming):
            return None
        need_labels = bool(self._settings.pull_request.copy_labels)
        change = change_with_commit(source.repo, source.upstream, entry.commit, need_labels=need_labels)
        seen.update(commit.sha for commit in change.commits)
        if branch_name(ledger.target, short_name(change)) in self._turned_away:
            return None
        if any(
            each.state not in (State.PENDING, State.LANDED, State.LEFT_OUT)
            for each in map(ledger.entry, change.commits)
        ):
            return None
        plan = self._planner.plan_changes(ledger, [change], Request())
        is_draft = self._will_be_draft(plan)
        if not room.has(draft=is_draft) or any(commit.sha in coming for commit in plan.needs):
            return None
        return Choice(plan, is_draft)
