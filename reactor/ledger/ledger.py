"""The ledger of one target: what its history says, together with its open and closed PRs."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from msgspec.structs import replace

from reactor.errors import UsageError
from reactor.forge.protocol import PullRequest
from reactor.ledger.claims import claims_in, revision_claims
from reactor.ledger.contents import Contents
from reactor.ledger.entry import Claim, Detail, Entry, Evidence, Kind, Standing
from reactor.ledger.histories import Histories
from reactor.ledger.replay import ForkRecord, Replay, by_ancestry
from reactor.ledger.reverts import may_be_reland, versions_and_reverts
from reactor.ledger.shortcut import MOST_COMMITS, Shortcut
from reactor.ledger.upstream import UpstreamIndex
from reactor.model import Branch, Commit, CommitId, Conflict, PickOutcome, State, TreeId
from reactor.pick.origins import fork_writers
from reactor.pick.source import Source
from reactor.remotes.fork import BRANCH_PREFIX, Fork
from reactor.render.revisions import revisions_in


class _GitEvidence:
    """What git says of a target. The views of one ledger share it, so that nothing is read twice."""

    def __init__(self, fork: Fork, source: Source, target: Branch, about: Sequence[Commit]) -> None:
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
    def record(self) -> ForkRecord:
        return ForkRecord(self.histories, self.contents, self._fork.project.slug if self._fork.project else None)


class Ledger:
    """The state of each upstream commit on one target."""

    def __init__(
        self,
        fork: Fork,
        source: Source,
        target: Branch,
        about: Sequence[Commit] | None = None,
        *,
        pulls: Iterable[PullRequest] = (),
        shared: _GitEvidence | None = None,
    ) -> None:
        """`about` are the commits that will be asked about, which may lie outside the gap.

        For a few of them, `entry`, `follow_ups` and `reverts` seldom need the whole history. Reactor's branches are
        then no evidence.
        """
        self.fork = fork
        self.source = source
        self.target = target
        self._about = about
        self._git = shared or _GitEvidence(fork, source, target, about or ())
        self._histories = self._git.histories
        self.tip = self._histories.tip
        self.upstream_tip = self._histories.upstream_tip
        #: Selects the commits that the target has and upstream does not.
        self.own = self._histories.own_range
        # A stranger's PR can say anything.
        self._our_pulls = [pull for pull in pulls if pull.head_is_ours]
        self.pulls = [pull for pull in self._our_pulls if pull.base == target]
        self._entries: dict[CommitId, Entry] = {}
        self._shortcut: Shortcut | None = None
        if about and len(about) <= MOST_COMMITS and not shared:
            picker = source.picker(self.tip)
            self._shortcut = Shortcut(source.repo, picker, about, tip=self.tip, upstream_tip=self.upstream_tip)

    def widened(self) -> "Ledger":
        """The ledger of the whole gap."""
        return self if self._about is None else self._whole

    def with_pulls(self, pulls: Iterable[PullRequest]) -> "Ledger":
        """This ledger with the fork's own PRs as evidence too."""
        pulls = list(pulls)
        return (
            Ledger(self.fork, self.source, self.target, self._about, pulls=pulls, shared=self._git) if pulls else self
        )

    @cached_property
    def tree(self) -> TreeId:
        return self.source.repo.tree_of(self.tip)

    @property
    def base(self) -> CommitId:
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
        """The commits from behind the merge base that the fork reverted or kept out, and then the gap."""
        upstream = self._histories.upstream
        behind = [
            upstream.by_sha[sha]
            for sha, standing in self._replay.standings.items()
            if standing.state.is_refused and sha in self._replay.inherited and sha not in upstream.since_base
        ]
        behind.sort(key=lambda commit: commit.committed)
        entries = [self._full_entry(commit) for commit in (*behind, *self.gap)]
        self._git.contents.save()
        return entries

    def entry(self, commit: Commit) -> Entry:
        """What became of one upstream commit."""
        if self._shortcut and (standing := self._shortcut.standing(commit, self.tree)):
            return Entry(commit, standing.state, standing.evidence, standing.since)
        return self._full_entry(commit)

    def paths_of(self, commits: Sequence[Commit]) -> dict[CommitId, list[str]]:
        """The files that each commit changes, from the ledger's cache."""
        contents = self._git.contents
        contents.load_paths(commits)
        contents.save()
        return {commit.sha: contents.paths(commit) for commit in commits}

    def proposes(self, pull: PullRequest, sha: CommitId) -> bool:
        """Whether a PR's text says that it brings an upstream commit."""
        return any(claim.sha == sha and claim.is_pick for claim in _claims_of(pull, self._histories.upstream))

    def successor_of(self, old: Commit) -> Commit | None:
        """The commit of the gap that has the number, or else the subject, of one from before upstream's rewrite.

        Any match counts, since it only keeps a resolution from being dropped and is named to a person.
        """
        upstream = self._histories.upstream
        alike = upstream.with_pr(old.pr) if old.pr else upstream.with_subject(old.subject)
        return next((commit for commit in alike if commit.sha in upstream.since_base), None)

    def is_plain(self, commit: Commit) -> bool:
        """Whether the commit's state is known without reading the histories."""
        return self._shortcut is not None and self._shortcut.standing(commit, self.tree) is not None

    @property
    def reached(self) -> dict[CommitId, int]:
        """The time at which a catch-up first reached each commit."""
        return self._replay.reached

    @property
    def picked_by(self) -> dict[CommitId, list[Claim]]:
        """What each of the fork's own commits says in its message."""
        return self._git.record.message_claims

    def cause_in_the_fork(self, conflict: Conflict) -> Commit | None:
        """The commit that wrote the target's side. The fork's own work is a likelier cause than an earlier pick."""
        writers = self.source.repo.commits(sorted(fork_writers(self.source.picker(self.tip), conflict, self.own)))
        return max(writers, key=lambda each: (not self.picked_by.get(each.sha), each.committed), default=None)

    @property
    def relands(self) -> dict[Commit, list[Commit]]:
        """Upstream's relands, each with the versions of the change and the reverts before it, oldest first."""
        return self._histories.relands

    @property
    def relanded_by(self) -> dict[CommitId, Commit]:
        """Upstream's commits that a reland has replaced, each with the one that still holds."""
        return self._histories.relanded_by

    def refused_version_of(self, commit: Commit) -> Entry | None:
        """For a reland, an earlier version of its change that the fork has decided against."""
        if not may_be_reland(commit) or not (steps := self.relands.get(commit)):
            return None
        versions, reverts = versions_and_reverts(steps)
        whole = self.widened()
        refused = (entry for entry in whole.entries if entry.state.is_refused and entry.commit not in reverts)
        return next((e for e in refused if e.commit in versions or commit in whole.follow_ups(e.commit)), None)

    @property
    def reverts(self) -> dict[CommitId, Commit]:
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
        return Ledger(self.fork, self.source, self.target, pulls=self._our_pulls, shared=self._git)

    @cached_property
    def _replay(self) -> Replay:
        return self._git.record.replay(self._our_pulls, self.target)

    @cached_property
    def _standings(self) -> dict[CommitId, Standing]:
        standings = dict(self._replay.standings)
        _add_pulls(standings, self.pulls, self._histories.upstream)
        if self.fork.forge is None and self._about is None:
            _add_branches(standings, self.fork, self.target, self._histories.upstream)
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
        standings, upstream = self._standings, self._histories.upstream
        # A request may outlast the merge that takes its commits out of the gap.
        if commit.sha not in upstream.by_sha and self.source.repo.is_ancestor(commit.sha, self.tip):
            return by_ancestry(commit), ()
        return _standing_with_parts(commit, standings, upstream, self._git.contents)

    def _with_what_it_waits_for(self, entry: Entry) -> Entry:
        """Fills in what a blocked pick still waits for, and updates its reason once some of that has landed."""
        evidence, upstream = entry.evidence, self._histories.upstream
        if entry.state != State.LEFT_OUT or evidence is None or evidence.outcome != PickOutcome.BLOCKED:
            return entry
        # A commit that the gap no longer holds has come in by a merge.
        named = [upstream.named_by(reference) for reference in evidence.needs]
        waiting = [[c for c in commits if self._standing(c)[0].state != State.LANDED] for commits in named]
        waits_for = tuple(dict.fromkeys(c for commits in waiting for c in commits if c != entry.commit))
        if not all(waiting):
            names = ", ".join(dict.fromkeys(commit.name for commit in waits_for))
            why = f"it needs {names}" if waits_for else "what it waited for has landed since"
            evidence = replace(evidence, reason=f"{PickOutcome.BLOCKED}: {why}")
        return replace(entry, evidence=evidence, waits_for=waits_for)


def _standing_with_parts(
    commit: Commit, standings: Mapping[CommitId, Standing], upstream: UpstreamIndex, contents: Contents
) -> tuple[Standing, tuple[Commit, ...]]:
    """Combines the standings of a true merge and of its commits, since a fork may pick either.

    If only some of a merge's commits are left to pick, the result lists those too.
    """
    own = standings.get(commit.sha, Standing())
    merge = upstream.merge_of(commit)
    if merge != commit:
        of_merge = standings.get(merge.sha, Standing())
        follows_merge = own.state == State.PENDING or (
            of_merge.state == State.LANDED and own.state not in (State.LANDED, State.REVERTED)
        )
        return (of_merge if follows_merge else own), ()

    parts = {part: standings.get(part.sha, Standing()) for part in upstream.parts_of(commit)}
    if own.state == State.LANDED or all(standing.state == State.PENDING for standing in parts.values()):
        return own, ()
    landed = [standing for standing in parts.values() if standing.state == State.LANDED]
    # Nobody picks a commit that changes nothing.
    lacking = {
        part: standing for part, standing in parts.items() if standing.state != State.LANDED and contents.paths(part)
    }
    if landed and not lacking:
        last = max(landed, key=lambda standing: standing.since or 0)
        assert last.evidence
        evidence = next((each.evidence for each in landed if each.evidence and not each.evidence.sure), last.evidence)
        return replace(last, evidence=replace(evidence, detail=Detail.EACH_COMMIT)), ()

    wanted = {part: standing for part, standing in lacking.items() if standing.state != State.WONT_PORT}
    if own.state == State.PENDING:
        # Automatic work must not take the merge over what was decided or proposed for one of its commits.
        own = next((standing for standing in (wanted or lacking).values() if standing.state != State.PENDING), own)
    return own, tuple(wanted) if len(wanted) < len(parts) else ()


def _add_pulls(standings: dict[CommitId, Standing], pulls: Iterable[PullRequest], upstream: UpstreamIndex) -> None:
    """Adds what the fork's open and closed PRs propose."""
    for pull in sorted(pulls, key=lambda pull: (pull.is_open, pull.number)):
        if not pull.merged:
            evidence = Evidence(Kind.PULL_REQUEST, pull.head_sha, pull.number)
            # A merge takes all in its way, so it says nothing about a decision, nor once it is closed.
            claims = (
                claim
                for claim in _claims_of(pull, upstream)
                if claim.detail != Detail.MERGE or (pull.is_open and claim.is_pick and claim.sha not in standings)
            )
            _add_proposed(standings, claims, evidence, is_open=pull.is_open)


def _add_branches(standings: dict[CommitId, Standing], fork: Fork, target: Branch, upstream: UpstreamIndex) -> None:
    """Adds what Reactor's branches propose, for a fork without a forge."""
    for tip in fork.tips(fork.own_branches(target)).values():
        text = "\n".join(commit.message for commit in fork.repo.log(tip, f"^{fork.tip(target)}"))
        claims = revision_claims(text, upstream)
        _add_proposed(standings, claims, Evidence(Kind.BRANCH, tip), is_open=True)


def _claims_of(pull: PullRequest, upstream: UpstreamIndex) -> list[Claim]:
    # As a squash would have it, since the last number of a subject is taken for the fork's own.
    claims = claims_in(f"{pull.title} (#{pull.number})", f"{pull.title}\n\n{pull.body}", upstream)
    # A bare number may be one of the fork's own PRs, and there is no commit yet to check that against.
    claims = [claim for claim in claims if claim.sure or not claim.detail]
    # If a person rewrote the text, or upstream its hashes, the branch's name still tells.
    name = pull.head.removeprefix(f"{BRANCH_PREFIX}{pull.base}/")
    number = name.removeprefix("pr-")
    if claims or name == pull.head:
        return claims
    if name != number and number.isascii() and number.isdecimal() and len(number) < 10:
        return [Claim(commit.sha, State.LANDED, Kind.BRANCH) for commit in upstream.with_pr(int(number))]
    sha = upstream.with_sha(name)
    return [Claim(sha, State.LANDED, Kind.BRANCH)] if sha and not revisions_in(pull.body) else []


def _add_proposed(
    standings: dict[CommitId, Standing], claims: Iterable[Claim], evidence: Evidence, *, is_open: bool
) -> None:
    for claim in claims:
        before = standings.get(claim.sha, Standing())
        if claim.is_pick and is_open and before.state != State.LANDED:
            standings[claim.sha] = Standing(State.OPEN, evidence)
        elif claim.is_pick and before.state in (State.PENDING, State.CLOSED, State.LEFT_OUT):
            standings[claim.sha] = Standing(State.CLOSED, evidence)
        elif is_open and before.state.is_up_for_picking:
            # A skip or a decision that is still under review keeps automatic work away meanwhile.
            reason = claim.reason or f"{claim.state} is proposed"
            waiting = replace(
                evidence, reason=reason, outcome=claim.outcome, needs=claim.needs, is_proposed_decision=True
            )
            standings[claim.sha] = Standing(State.LEFT_OUT if claim.state == State.LEFT_OUT else State.OPEN, waiting)
