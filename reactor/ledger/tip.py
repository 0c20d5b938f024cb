"""Checks old evidence against the target as it is today."""

import re
from collections.abc import Iterable, Mapping

from reactor.ledger.contents import Contents, Presence
from reactor.ledger.entry import Kind, Standing
from reactor.ledger.histories import Histories
from reactor.ledger.lines import opposes
from reactor.ledger.patches import Finding
from reactor.model import Commit, PickOutcome, State

_SIGNS_OF_A_CONFLICT = ("[CONFLICTS]", "Unresolved conflicts:", "conflicts remain", "Conflicts:\n")
_OPENING_MARKER = re.compile(rb"<{7,}(?: |$)")


class TipCheck:
    def __init__(self, histories: Histories, contents: Contents) -> None:
        self._histories = histories
        self._upstream = histories.upstream
        self._contents = contents
        self._own = histories.own
        self._conflicted: dict[str, bool] = {}
        self._position = {commit.sha: position for position, commit in enumerate(self._own)}

    def may_have_markers(self, standing: Standing) -> bool:
        """The commit that landed it speaks of conflicts, or has lost its PR's text."""
        landing = self._landing(standing)
        if landing is None or standing.evidence is None:
            return False
        return bool(standing.evidence.pull_request) or self._had_conflicts(landing)

    def markers(self, original: Commit, standing: Standing, *, is_alone: bool) -> tuple[str, ...]:
        """The files in which a pick that was merged with its conflicts still has its markers.

        `is_alone` is false if the same commit landed other picks too.
        """
        landing, contents = self._landing(standing), self._contents
        if landing is None:
            return ()
        # Where it can be told, this includes a file that the fork has under another name.
        paths = contents.paths(landing) if is_alone else contents.taken_paths(original)
        brought = contents.fork_lines(landing, paths)
        brought.subtract(contents.upstream_lines(original, paths))
        opened = ((path, line) for (path, line), count in brought.items() if count > 0 and _OPENING_MARKER.match(line))
        return tuple(sorted({path for path, line in opened if contents.has_line(self._histories.tip, path, line)}))

    def _had_conflicts(self, landing: Commit) -> bool:
        # A bundle's long message is asked about once for each of its picks.
        if landing.sha not in self._conflicted:
            self._conflicted[landing.sha] = any(sign in landing.message for sign in _SIGNS_OF_A_CONFLICT)
        return self._conflicted[landing.sha]

    def is_back(self, original: Commit) -> bool:
        """A fork that merges may bring back by hand what it reverted, and never say so."""
        return self._contents.seems_to_hold(self._histories.tip, original) and self._today(original) != Presence.ABSENT

    def undone_since(self, findings: Iterable[Finding], standings: Mapping[str, Standing]) -> set[str]:
        """The picks that no message claims, and that the fork took out again without a word."""
        contents, tip = self._contents, self._histories.tip
        landed = [self._upstream.by_sha[sha] for sha, standing in standings.items() if standing.state == State.LANDED]
        undone = set()
        for commit, claim in findings:
            original = self._upstream.by_sha[claim.sha]
            if claim.kind != Kind.PATCH_ID or self._landing(standings.get(claim.sha, Standing())) != commit:
                continue
            if contents.are_same(contents.taken_paths(original), commit.sha, tip):
                continue
            if contents.seems_to_hold(tip, original) or self._today(original) != Presence.ABSENT:
                continue
            # A newer commit of upstream may undo it on purpose.
            newer = [other for other in landed if self._upstream.position(other) > self._upstream.position(original)]
            lines, paths = contents.upstream_lines(original), contents.taken_paths(original)
            nearby = (contents.upstream_lines(other, paths) for other in self._in_its_files(original, newer))
            if not any(not lines or opposes(lines, other) for other in nearby):
                undone.add(original.sha)
        return undone

    def needed_again(self, standings: Mapping[str, Standing]) -> set[str]:
        """The picks that changed nothing when they were tried, and would now: a fix, once its bug has landed."""
        landings = {
            self._upstream.by_sha[sha]: (landing, standing.evidence.outcome)
            for sha, standing in standings.items()
            if standing.evidence and (landing := self._landing(standing))
        }
        no_ops = [original for original, (_, outcome) in landings.items() if outcome == PickOutcome.PRESENT]
        self._contents.load_paths_ahead(no_ops)
        needed = set()
        for original in no_ops:
            recorder = landings[original][0]
            if self._contents.are_same(self._contents.taken_paths(original), recorder.sha, self._histories.tip):
                continue
            since = {
                other: landing
                for other, (landing, _) in landings.items()
                if self._position[landing.sha] > self._position[recorder.sha]
            }
            if self._is_needed_after(original, since):
                needed.add(original.sha)
        return needed

    def _is_needed_after(self, original: Commit, since: Mapping[Commit, Commit]) -> bool:
        """`since` are the upstream commits that have landed after it, each with the fork's commit."""
        today = self._today(original)
        if today == Presence.PRESENT:
            return False
        nearby = list(self._in_its_files(original, since))
        if not nearby:
            return today == Presence.ABSENT  # The bug came by a merge.
        # A newer commit may undo the fix on purpose, so only older ones count.
        older = (other for other in nearby if self._upstream.position(other) < self._upstream.position(original))
        return any(self._took_away(since[other], original) for other in older)

    def _in_its_files(self, original: Commit, others: Iterable[Commit]) -> Iterable[Commit]:
        contents = self._contents
        contents.load_paths_ahead(others)
        paths = contents.taken_paths(original).keys()
        return (other for other in others if not paths.isdisjoint(contents.taken_paths(other)))

    def _took_away(self, landing: Commit, original: Commit) -> bool:
        after = self._contents.presence(landing.tree, original)
        if after != Presence.UNCLEAR or not landing.parents:
            return after == Presence.ABSENT
        before = self._histories.repo.tree_of(landing.parents[0])
        return self._contents.presence(before, original) == Presence.PRESENT

    def _today(self, original: Commit) -> Presence:
        return self._contents.presence(self._histories.repo.tree_of(self._histories.tip), original)

    def _landing(self, standing: Standing) -> Commit | None:
        """The fork's own commit by which it landed."""
        evidence = standing.evidence
        if standing.state != State.LANDED or evidence is None or evidence.commit not in self._position:
            return None
        return self._own[self._position[evidence.commit]]
