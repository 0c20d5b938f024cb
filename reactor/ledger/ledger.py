"""The ledger of one target, put together from all the evidence."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from msgspec.structs import replace

from reactor.errors import UsageError
from reactor.forge.protocol import PullRequest
from reactor.ledger.contents import Contents
from reactor.ledger.entry import Claim, Entry, Standing
from reactor.ledger.histories import Histories
from reactor.ledger.merges import with_parts
from reactor.ledger.proposals import add_branches, add_pulls
from reactor.ledger.record import Record
from reactor.ledger.references import reference_in, references_in
from reactor.ledger.replay import Replay, by_ancestry
from reactor.ledger.shortcut import MOST_COMMITS, Shortcut
from reactor.model import Commit, PickOutcome, State
from reactor.pick.source import Source
from reactor.remotes.fork import Fork


class _FromGit:
    """What git says of a target. The views of one ledger share it, so that nothing is read twice."""

    def __init__(self, fork: Fork, source: Source, target: str, about: Sequence[Commit]) -> None:
        self._fork = fork
        self._source = source
        upstream = source.upstream
        self.histories = Histories(
            source.repo,
            tip=fork.tip(target),
            upstream_tip=upstream.tip,
            base=upstream.commit(source.base).sha if source.base else None,
            project=upstream.project.slug if upstream.project else None,
            about=about,
        )

    @cached_property
    def contents(self) -> Contents:
        return Contents(self._source.repo, self._source.picker(self.histories.tip), self._source.paths)

    @cached_property
    def record(self) -> Record:
        return Record(self.histories, self.contents, self._fork.project.slug if self._fork.project else None)


class Ledger:
    def __init__(
        self,
        fork: Fork,
        source: Source,
        target: str,
        about: Sequence[Commit] | None = None,
        *,
        pulls: Iterable[PullRequest] = (),
        shared: _FromGit | None = None,
    ) -> None:
        """`about` are the commits that will be asked about, which may lie outside the gap.

        For a few of them, `entry`, `follow_ups` and `reverts` seldom need the whole history. Reactor's branches are
        then no evidence.
        """
        self.fork = fork
        self.source = source
        self.target = target
        self._about = about
        self._git = shared or _FromGit(fork, source, target, about or ())
        self._histories = self._git.histories
        self.tip = self._histories.tip
        self.upstream_tip = self._histories.upstream_tip
        #: Selects the commits that the target has and upstream does not.
        self.own = self._histories.own_range
        # A stranger's PR can say anything.
        self._our_pulls = [pull for pull in pulls if pull.head_is_ours]
        self.pulls = [pull for pull in self._our_pulls if pull.base == target]
        self._entries: dict[str, Entry] = {}
        self._shortcut: Shortcut | None = None
        if about and len(about) <= MOST_COMMITS and not shared:
            picker = source.picker(self.tip)
            self._shortcut = Shortcut(source.repo, picker, about, tip=self.tip, upstream_tip=self.upstream_tip)
        else:
            self._histories.read_ahead()

    def widened(self) -> "Ledger":
        """The ledger of the whole gap."""
        return self if self._about is None else self._whole

    def with_pulls(self, pulls: Iterable[PullRequest]) -> "Ledger":
        """This ledger with the fork's own PRs as evidence too."""
        return Ledger(self.fork, self.source, self.target, self._about, pulls=pulls, shared=self._git)

    @cached_property
    def tree(self) -> str:
        return self.source.repo.commit(self.tip).tree

    @property
    def base(self) -> str:
        """The upstream commit that the gap follows."""
        if self._histories.base is None:
            raise UsageError(
                "unrelated-histories",
                f"{self.target} shares no history with {self.source.upstream.name}. Check --upstream, "
                'or set `base = "<sha>"` to the upstream commit that the fork started from.',
            )
        return self._histories.base

    @property
    def gap(self) -> list[Commit]:
        """Upstream's first-parent commits since the merge base, oldest first."""
        return self._histories.upstream.gap

    @cached_property
    def entries(self) -> list[Entry]:
        """The commits from behind the merge base that the fork reverted, and then the gap."""
        upstream = self._histories.upstream
        behind = [
            upstream.by_sha[sha]
            for sha, standing in self._replay.standings.items()
            if standing.state == State.REVERTED and sha not in upstream.since_base
        ]
        behind.sort(key=lambda commit: commit.committed)
        entries = [self._full_entry(commit) for commit in (*behind, *self.gap)]
        self._git.contents.save()
        return entries

    def entry(self, commit: Commit) -> Entry:
        """Of a commit of the gap, of one inside a merge of the gap, or of one in `about`."""
        if self._shortcut and (standing := self._shortcut.standing(commit, self.tree)):
            return Entry(commit, standing.state, standing.evidence, standing.since)
        return self._full_entry(commit)

    @property
    def reached(self) -> dict[str, int]:
        """When in-order work first reached each commit."""
        return self._replay.reached

    @property
    def picked_by(self) -> dict[str, list[Claim]]:
        """What each of the fork's own commits says in its message."""
        return self._git.record.said

    @property
    def reverts(self) -> dict[str, Commit]:
        """Upstream's commits that upstream itself reverted later, each with its revert.

        With `about`, only the pairs that hold one of those commits are certain to be there.
        """
        if self._shortcut and all(map(self._shortcut.has_no_follow_ups, self._about or ())):
            return {}
        return self._histories.reverts

    def follow_ups(self, commit: Commit) -> tuple[Commit, ...]:
        """The later upstream commits that fix or revert it, oldest first."""
        if self._shortcut and self._shortcut.has_no_follow_ups(commit):
            return ()
        return self._histories.follow_ups.of(commit)

    def missing_follow_ups(self, entry: Entry) -> tuple[Commit, ...]:
        """The follow-ups of a landed entry that the target neither has nor refused."""
        if entry.state != State.LANDED:
            return ()
        return tuple(fix for fix in self.follow_ups(entry.commit) if not self.entry(fix).is_settled)

    @cached_property
    def lacking_follow_ups(self) -> list[Entry]:
        """The landed commits that miss a follow-up, oldest first. Some may lie behind the merge base."""
        references = self._histories.follow_ups.references
        unmet = {reference for reference, fix in references if not self._full_entry(fix).is_settled}
        behind = []
        for commit in sorted(self._histories.behind_base(unmet), key=lambda commit: commit.committed):
            standing = self._standings.get(commit.sha) or by_ancestry(commit)
            behind.append(Entry(commit, standing.state, standing.evidence, standing.since))
        # A merge that was picked in part has not landed, but those of its commits have.
        parts_of = self._histories.upstream.parts_of
        parts = [self.entry(part) for entry in self.entries if entry.missing_parts for part in parts_of(entry.commit)]
        in_gap = [entry for entry in self.entries if entry.commit.sha in self._histories.upstream.since_base]
        return [entry for entry in (*behind, *in_gap, *parts) if self.missing_follow_ups(entry)]

    @cached_property
    def wanted_fixes(self) -> list[Entry]:
        """The entries that fix or revert something that the target has, and that it lacks. Oldest first."""
        wanted = {fix.sha for entry in self.lacking_follow_ups for fix in self.missing_follow_ups(entry)}
        return [entry for entry in self.entries if entry.commit.sha in wanted]

    @cached_property
    def _whole(self) -> "Ledger":
        return Ledger(self.fork, self.source, self.target, shared=self._git)

    @cached_property
    def _replay(self) -> Replay:
        return self._git.record.replay(self._our_pulls, self.target)

    @cached_property
    def _standings(self) -> dict[str, Standing]:
        standings = dict(self._replay.standings)
        add_pulls(standings, self.pulls, self._histories.upstream)
        if self.fork.forge is None and self._about is None:
            add_branches(standings, self.fork, self.target, self._histories.upstream)
        return standings

    def _full_entry(self, commit: Commit) -> Entry:
        if commit.sha not in self._entries:
            self._entries[commit.sha] = self._new_entry(commit)
        return self._entries[commit.sha]

    def _new_entry(self, commit: Commit) -> Entry:
        standing, missing_parts = self._standing(commit)
        entry = Entry(
            commit,
            standing.state,
            standing.evidence,
            standing.since,
            missing_parts=missing_parts,
            markers=self._git.record.markers(commit, standing),
        )
        return self._with_what_it_waits_for(entry)

    def _standing(self, commit: Commit) -> tuple[Standing, tuple[Commit, ...]]:
        return with_parts(commit, self._standings, self._histories.upstream, self._git.contents)

    def _with_what_it_waits_for(self, entry: Entry) -> Entry:
        """A bundle's reason for leaving a pick out goes stale as the commits that it names land."""
        evidence, upstream = entry.evidence, self._histories.upstream
        if entry.state != State.LEFT_OUT or evidence is None or evidence.outcome != PickOutcome.BLOCKED:
            return entry
        references = [reference_in(found, upstream.project) for found in references_in(evidence.reason)]
        # A name that the gap no longer holds has come in by a merge.
        named = [upstream.named_by(reference) for reference in dict.fromkeys(references) if reference]
        waiting = [[c for c in commits if self._standing(c)[0].state != State.LANDED] for commits in named]
        waits_for = tuple(dict.fromkeys(c for commits in waiting for c in commits if c != entry.commit))
        if not all(waiting):
            names = ", ".join(dict.fromkeys(commit.name for commit in waits_for))
            why = f"it needs {names}" if waits_for else "what it waited for has landed since"
            evidence = replace(evidence, reason=f"{PickOutcome.BLOCKED}: {why}")
        return replace(entry, evidence=evidence, waits_for=waits_for)
