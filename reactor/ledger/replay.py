"""Gathers the claims of the fork's own commits, and applies them in the order in which they happened."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from reactor.forge.protocol import PullRequest
from reactor.git.repo import Repo
from reactor.ledger.claims import IndirectNames, claims_in, merge_claims, revision_claims
from reactor.ledger.contents import Contents
from reactor.ledger.decisions import decision_claims, has_had_decisions
from reactor.ledger.entry import Claim, Detail, Evidence, Kind, Standing
from reactor.ledger.histories import Histories
from reactor.ledger.parts import ForkFiles
from reactor.ledger.reverts import Revert, looks_like_revert, reverts_among
from reactor.ledger.search import unnamed_picks
from reactor.ledger.tip import TipCheck, Today
from reactor.ledger.upstream import UpstreamIndex
from reactor.ledger.verify import Verifier, files_of, needs_verifying
from reactor.model import Branch, Commit, CommitId, PickOutcome, State
from reactor.render.revisions import Trailer, revisions_in

#: For each of the fork's own commits, what it does with upstream's.
Claims = dict[CommitId, list[Claim]]

_OPPOSITE: dict[State, State] = {State.LANDED: State.REVERTED, State.REVERTED: State.LANDED}


class ForkRecord:
    """What the target's history says of upstream's commits: its messages, checked against its changes."""

    def __init__(self, histories: Histories, contents: Contents, project: str | None) -> None:
        """`project` is the fork's OWNER/NAME, where known."""
        self._histories = histories
        self._repo = histories.repo
        self._contents = contents
        self._upstream = histories.upstream
        self._own = {commit.sha: commit for commit in histories.own}
        self._reverts = reverts_among(histories.own, project)
        self._inherited = histories.inherited(self._reverts.values())
        self._upstream.add(self._inherited)
        self._indirect = IndirectNames(self._repo, self._upstream, histories.upstream_tip)
        #: What each of the fork's own commits says in its message.
        self.message_claims = self._read_messages()
        files = ForkFiles(contents, histories.own)
        self._verifier = Verifier(contents, files, histories)
        picks = {sha for sha, claims in self.message_claims.items() if any(claim.is_pick for claim in claims)}
        self._tip = TipCheck(histories, contents, files, picks)
        self._replays: dict[tuple[Claim, ...], Replay] = {}

    def replay(self, pulls: Sequence[PullRequest], target: Branch) -> "Replay":
        """Works out every state. Of the fork's `pulls`, the merged ones count where a squash lost their text."""
        from_pulls = self._claims_of_pulls(pulls, target)
        key = tuple(claim for claims in from_pulls.values() for claim in claims)
        if key not in self._replays:
            claims = {sha: _last_of_each(*said, *from_pulls.get(sha, ())) for sha, said in self.message_claims.items()}
            self._replays[key] = self._replay_with_all_evidence(claims)
            self._contents.save()
        return self._replays[key]

    def markers(self, original: Commit, standing: Standing) -> tuple[str, ...]:
        """The files in which a pick that was merged with its conflicts still has its markers."""
        if not self._tip.may_have_markers(standing) or standing.evidence is None or standing.evidence.commit is None:
            return ()
        said = self.message_claims[standing.evidence.commit]
        return self._tip.markers(original, standing, is_alone=sum(claim.is_pick for claim in said) <= 1)

    def _read_messages(self) -> Claims:
        upstream = self._upstream
        said = {sha: claims_in(commit.subject, commit.message, upstream) for sha, commit in self._own.items()}
        # Only these can name a hash that upstream does not have.
        unclear = [
            commit
            for sha, commit in self._own.items()
            if not any(claim.kind in (Kind.TRAILER, Kind.CHERRY_PICK) for claim in said[sha])
            or any(not upstream.with_sha(revision.sha) for revision in revisions_in(commit.message))
        ]
        self._indirect.load(unclear)
        for commit in unclear:
            said[commit.sha] = _last_of_each(*said[commit.sha], *self._indirect.claims(commit))
        return said

    def _claims_of_pulls(self, pulls: Sequence[PullRequest], target: Branch) -> Claims:
        merged = [pull for pull in pulls if pull.merged]
        if not merged:
            return {}
        by_number = {commit.pr: sha for sha, commit in self._own.items()}
        picked_as = {source.sha: sha for sha, commit in self._own.items() for source in self._indirect.sources(commit)}
        found: Claims = {}
        for pull in merged:
            # A branch that was cut from another has that one's squashes too.
            is_direct = pull.base == target or pull.merge_commit in self._own
            if is_direct:
                # The target may have been rewritten since.
                sha = pull.merge_commit if pull.merge_commit in self._own else by_number.get(pull.number)
            else:
                sha = picked_as.get(pull.merge_commit) if pull.merge_commit else None
            # Where the commits survived they know better: a person may have dropped one before the merge.
            if sha is None or sha not in self._own or len(self._own[sha].parents) > 1:
                continue
            if any(claim.kind == Kind.TRAILER for claim in self.message_claims[sha]):
                continue
            claims = merge_claims(pull.title, pull.body, self._upstream) or list(
                revision_claims(pull.body, self._upstream)
            )
            if not is_direct:
                claims = [
                    replace(claim, in_order=False, detail=Detail.SECOND_HAND) for claim in claims if claim.is_pick
                ]
            found[sha] = [replace(claim, kind=Kind.PULL_REQUEST, pull_request=pull.number) for claim in claims]
        return found

    def _replay_with_all_evidence(self, claims: Claims) -> "Replay":
        """Goes from the cheap evidence to the costly, each time for the commits that are still unexplained."""
        _without_earlier_merges(claims)
        doubted = [commit for sha, commit in self._own.items() if needs_verifying(commit, claims[sha])]
        picks = (
            self._upstream.by_sha[claim.sha] for commit in doubted for claim in claims[commit.sha] if claim.is_pick
        )
        self._contents.load_paths([*doubted, *picks])
        for commit in doubted:
            claims[commit.sha] = self._verifier.verified(commit, claims[commit.sha])
        self._add_decisions(claims)
        replay = self._play(claims)
        if findings := unnamed_picks(self._histories, claims, replay.standings, self._contents, self._verifier):
            for commit, claim in findings:
                claims[commit.sha].append(claim)
            replay = self._play(claims)
        if changes := list(self._tip.changes_since_landing(replay.standings)):
            undone = {sha for original, today in changes if (sha := _take_back(claims, original, replay, today))}
            replay = self._play(claims) if undone else replay
            for original, today in changes:
                if original.sha not in undone:
                    replay.standings[original.sha] = _as_of_today(replay.standings[original.sha], today)
        for original in self._inherited:
            standing = replay.standings.get(original.sha, Standing())
            if standing.state == State.REVERTED and self._tip.has_again(original):
                replay.standings[original.sha] = _doubted(standing, "its lines are back, and no message says why")
        self._settle_relanded(replay.standings)
        self._refuse_earlier_versions(replay.standings)
        return replay

    def _settle_relanded(self, standings: dict[CommitId, Standing]) -> None:
        """Where the target has the outcome of a chain of reverts and relands, it lacks none of the steps to it."""
        for reland, steps in self._histories.relands.items():
            known = standings.get(reland.sha, Standing())
            still_holds = reland.sha not in self._histories.reverts
            if known.state.is_up_for_picking and still_holds and self._tip.has_all(reland):
                # The target has kept the first version, which is older than the gap unless it is among the steps.
                kept = by_ancestry(self._repo.commit(self._histories.tip))
                known = standings.get(steps[0].sha, Standing()) if len(steps) % 2 == 0 else kept
            if known.state != State.LANDED or known.evidence is None:
                continue
            reason = f"the target has the change as upstream relanded it in {reland.name}"
            evidence = Evidence(Kind.REVERT, known.evidence.commit, reason=reason, outcome=PickOutcome.PRESENT)
            for step in (each for each in (*steps, reland) if each.sha in self._upstream.since_base):
                if standings.get(step.sha, Standing()).state.is_up_for_picking:
                    standings[step.sha] = Standing(State.LANDED, evidence, known.since)

    def _refuse_earlier_versions(self, standings: dict[CommitId, Standing]) -> None:
        """Where the fork has refused a reland, a pick of an earlier version would bring the change after all."""
        relands = self._histories.relands
        for reland, steps in relands.items():
            known = standings.get(reland.sha, Standing())
            if not (known.state.is_refused and known.evidence):
                continue
            evidence = replace(known.evidence, detail=Detail.WITH_RELAND, reason=f"so is its reland, {reland.name}")
            for version in (each for each in steps if each in relands or not looks_like_revert(each)):
                is_waiting = standings.get(version.sha, Standing()).state.is_up_for_picking
                if is_waiting and version.sha in self._upstream.since_base:
                    standings[version.sha] = replace(known, evidence=evidence)

    def _play(self, claims: Claims) -> "Replay":
        replay = Replay(self._repo, self._upstream, self._reverts, self._inherited)
        for sha, commit in self._own.items():
            replay.add(commit, claims[sha])
        return replay

    def _add_decisions(self, claims: Claims) -> None:
        histories = self._histories
        if has_had_decisions(self._repo, histories.tip, claims):
            for writer, claim in decision_claims(
                self._repo, histories.tip, self._own, histories.own_range, self._indirect
            ):
                claims.get(writer, []).append(claim)


def _without_earlier_merges(claims: Claims) -> None:
    """A squashed merge names only its end. It begins where the one before it ended."""
    merged: set[CommitId] = set()
    for sha, made in claims.items():
        claims[sha] = [claim for claim in made if claim.detail != Detail.MERGE or claim.sha not in merged]
        merged.update(claim.sha for claim in made if claim.detail == Detail.MERGE)


def _take_back(claims: Claims, original: Commit, replay: "Replay", today: Today) -> CommitId | None:
    """If the target no longer has the commit, changes the claims to say so, and gives its hash."""
    evidence = replay.standings[original.sha].evidence
    if today.undone_by is None or evidence is None or evidence.commit is None:
        return None
    # A fix changes nothing while the fork lacks the bug, and is needed once the bug lands.
    changed_nothing = evidence.outcome == PickOutcome.PRESENT
    if not (today.is_all_undone or changed_nothing):
        return None
    if changed_nothing or (evidence.kind == Kind.PATCH_ID and evidence.detail != Detail.SYNC):
        made = claims[evidence.commit]
        made[:] = (replace(claim, state=State.PENDING) if claim.sha == original.sha else claim for claim in made)
    else:
        claims[today.undone_by].append(Claim(original.sha, State.REVERTED, Kind.REVERT, detail=Detail.BY_HAND))
    return original.sha


def _as_of_today(standing: Standing, today: Today) -> Standing:
    assert standing.evidence
    if today.undone_by:
        return _doubted(standing, f"{today.undone_by[:12]} took out its change to {files_of(today.undone)}")
    if standing.evidence.lacking and not today.lacking:
        return replace(standing, evidence=replace(standing.evidence, sure=True, reason="", lacking=()))
    return standing


def _doubted(standing: Standing, reason: str) -> Standing:
    return replace(standing, evidence=standing.evidence and replace(standing.evidence, sure=False, reason=reason))


def _last_of_each(*claims: Claim) -> list[Claim]:
    return list({claim.sha: claim for claim in claims}.values())


class Replay:
    """The state of each upstream commit after the fork's commits that were added so far."""

    def __init__(
        self, repo: Repo, upstream: UpstreamIndex, reverts: Mapping[CommitId, Revert], inherited: Iterable[Commit]
    ) -> None:
        """`reverts` are the fork's own. `inherited` are upstream's commits that are the target's ancestors."""
        self.standings = {commit.sha: by_ancestry(commit) for commit in inherited}
        # When in-order work first reached each commit.
        self.reached: dict[CommitId, int] = {}
        self.inherited = set(self.standings)
        self._repo = repo
        self._upstream = upstream
        self._reverts = reverts
        self._effects: dict[CommitId, list[Claim]] = {}
        # The fork's last word on each commit before a merge brought it, where that was a decision against it.
        self._decisions: dict[CommitId, tuple[Commit, Claim]] = {}

    def add(self, commit: Commit, claims: Sequence[Claim]) -> None:
        claims = [claim for claim in claims if claim.detail != Detail.MERGE or claim.sha not in self.inherited]
        # Where a later merge of upstream brought the commit, backing out its pick did not take it away.
        effects = [claim for claim in claims if claim.detail == Detail.BY_HAND or not self._is_inherited(claim.sha)]
        for claim in (each for each in claims if self._is_inherited(each.sha) and each.detail != Detail.BY_HAND):
            self._decisions.pop(claim.sha, None)
            if claim.state.is_decided:
                self._decisions[claim.sha] = commit, claim
        revert = self._reverts.get(commit.sha)
        if (
            revert
            and not any(claim.detail == Detail.MERGE for claim in claims)
            and not self._picks_a_revert(commit, claims)
        ):
            undoing = self._undoing(revert)
            if revert.reapplied_title:
                effects = [*undoing, *self._reapplying(revert), *effects]
            elif revert.title is not None:
                # Such a message may repeat the lines of the pick that it undoes.
                effects = [*undoing, *(claim for claim in effects if claim.kind in (Kind.DECISION, Kind.REVERT))]
            else:
                # A squash, of picks and of a revert.
                undone = {claim.sha for claim in undoing}
                effects = [claim for claim in effects if claim.sha not in undone] + undoing
        for sha in filter(None, map(self._upstream.with_sha, Trailer.LACKS.values_in(commit.message))):
            # A pick can be made again. What a merge brought can only count as backed out.
            state = State.REVERTED if self._is_inherited(sha) else State.PENDING
            effects.append(Claim(sha, state, Kind.REVERT, detail=Detail.PROBE))
        for claim in effects:
            self._count(commit, claim)
        self._effects[commit.sha] = effects

    def _count(self, commit: Commit, claim: Claim) -> None:
        if claim.in_order:
            self.reached.setdefault(claim.sha, commit.committed)
        if not _overrides(claim, self.standings.get(claim.sha, Standing())):
            return
        if claim.state == State.REVERTED:
            commit, claim = self._decisions.pop(claim.sha, (commit, claim))
        evidence = Evidence(
            claim.kind,
            commit.sha,
            pull_request=claim.pull_request,
            reason=claim.reason,
            sure=claim.sure,
            lacking=claim.lacking,
            detail=claim.detail,
            outcome=claim.outcome,
            needs=claim.needs,
        )
        after = Standing(claim.state, evidence, commit.committed)
        # With its decision taken back, what a merge kept out is still not there, and no merge will bring it.
        if claim.state == State.PENDING and claim.sha in self.inherited:
            after = replace(after, state=State.REVERTED)
        self.standings[claim.sha] = Standing() if after.state == State.PENDING else after

    def _is_inherited(self, sha: CommitId) -> bool:
        evidence = self.standings.get(sha, Standing()).evidence
        return evidence is not None and evidence.kind == Kind.ANCESTRY

    def _picks_a_revert(self, commit: Commit, claims: Sequence[Claim]) -> bool:
        """Whether the commit picks one of upstream's own reverts, and so is a pick and not a back-out."""
        if Trailer.REVERTS.values_in(commit.message):
            return False
        upstream = self._upstream
        namesakes = upstream.with_subject(commit.subject)
        picked = (upstream.by_sha[claim.sha] for claim in claims if claim.state == State.LANDED)
        return any(other.subject == commit.subject for other in namesakes) or any(map(looks_like_revert, picked))

    def _undoing(self, revert: Revert) -> list[Claim]:
        undone = [claim for commit in revert.undoes for claim in self._effects_with_branch(commit)]
        if not undone and not revert.reapplied_title:
            shas = list(filter(None, map(self._upstream.with_sha, revert.hashes)))
            if not shas and not revert.undoes:
                shas = self._titled(revert.title or "")
            undone = [Claim(sha, State.LANDED, Kind.REVERT) for sha in shas if self._state(sha) == State.LANDED]
        # A skip or a decision that a later one has replaced is no longer there to be undone.
        undone = [claim for claim in undone if claim.state in (*_OPPOSITE, self._state(claim.sha))]
        if any(claim.is_pick for claim in undone):
            # A bundle's last pick only carries its decisions, which are no less meant once it is backed out.
            undone = [claim for claim in undone if not claim.state.is_decided]
        reason = "".join(Trailer.REASON.values_in(revert.commit.message)[:1])
        return [Claim(claim.sha, _OPPOSITE.get(claim.state, State.PENDING), Kind.REVERT, reason) for claim in undone]

    def _reapplying(self, revert: Revert) -> list[Claim]:
        """Lands again whatever the commit with the reapplied title brought, if it was backed out since."""
        brought = (claim for commit in revert.reapplies for claim in self._effects[commit.sha])
        shas = {claim.sha for claim in brought if claim.state == State.LANDED}
        shas.update(self._titled(revert.reapplied_title or ""))
        return [Claim(sha, State.LANDED, Kind.REVERT) for sha in sorted(shas) if self._state(sha) == State.REVERTED]

    def _effects_with_branch(self, commit: Commit) -> list[Claim]:
        """What a commit did, which for a merge includes all that its branch did."""
        effects = []
        if len(commit.parents) > 1:
            for sha in self._repo.shas("--reverse", "--topo-order", f"{commit.parents[0]}..{commit.sha}"):
                own = [Claim(sha, State.LANDED, Kind.ANCESTRY)] if sha in self._upstream.by_sha else []
                effects += self._effects.get(sha, own)
        effects += self._effects[commit.sha]
        # What it only found there is still there, and what it brought only to take it out again was never there.
        effects = [claim for claim in effects if claim.outcome != PickOutcome.PRESENT]
        first, last = {claim.sha: claim for claim in reversed(effects)}, {claim.sha: claim for claim in effects}
        is_squashed_merge = bool(Trailer.MERGES.values_in(commit.message))
        return [
            claim
            for sha, claim in last.items()
            if claim.state != State.REVERTED
            or not (first[sha].state == State.LANDED or claim.detail == Detail.MERGE or is_squashed_merge)
        ]

    def _titled(self, title: str) -> list[CommitId]:
        """Upstream's commits that a title stands for: their own, or that of a pick which was retitled since."""
        shas = [claim.sha for claim in claims_in(title, "", self._upstream)]
        namesakes = self._upstream.with_subject(title)
        exact = [commit for commit in namesakes if commit.subject == title]
        return shas + [commit.sha for commit in exact or namesakes]

    def _state(self, sha: CommitId) -> State:
        return self.standings.get(sha, Standing()).state


def by_ancestry(commit: Commit) -> Standing:
    return Standing(State.LANDED, Evidence(Kind.ANCESTRY, commit.sha))


def _overrides(claim: Claim, before: Standing) -> bool:
    """Whether a new claim replaces what was known before it."""
    if claim.detail == Detail.PROBE:
        return True
    if before.state == State.LANDED:
        # A real pick replaces a guess, and the record of a pick that changed nothing.
        is_weak = before.evidence is not None and (not before.evidence.sure or before.evidence.outcome is not None)
        return claim.state == State.REVERTED or (is_weak and claim.is_pick and claim.sure)
    if claim.state == State.LEFT_OUT or (claim.state == State.REVERTED and claim.detail == Detail.MERGE):
        return before.state.is_up_for_picking
    is_only_passed_by = claim.state == State.PENDING and claim.in_order
    return not is_only_passed_by
