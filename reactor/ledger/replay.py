"""Goes through the fork's own commits in the order in which they happened, and keeps the score."""

from collections.abc import Iterable, Mapping, Sequence

from reactor.git.repo import Repo
from reactor.ledger.claims import claims_in
from reactor.ledger.entry import Claim, Evidence, Kind, Standing
from reactor.ledger.reverts import Revert, looks_like_revert
from reactor.ledger.upstream import UpstreamIndex
from reactor.model import Commit, PickOutcome, State

_OPPOSITE: dict[State, State] = {State.LANDED: State.REVERTED, State.REVERTED: State.LANDED}


class Replay:
    def __init__(
        self, repo: Repo, upstream: UpstreamIndex, reverts: Mapping[str, Revert], inherited: Iterable[Commit]
    ) -> None:
        """`reverts` are the fork's own. `inherited` are upstream's commits that are the target's ancestors."""
        self.standings = {commit.sha: by_ancestry(commit) for commit in inherited}
        # When in-order work first reached each commit.
        self.reached: dict[str, int] = {}
        self._repo = repo
        self._upstream = upstream
        self._reverts = reverts
        self._effects: dict[str, list[Claim]] = {}

    def add(self, commit: Commit, claims: Sequence[Claim]) -> None:
        # Where a later merge of upstream brought the commit, backing out its pick did not take it away.
        effects = [claim for claim in claims if not self._is_inherited(claim.sha)]
        revert = self._reverts.get(commit.sha)
        if revert and not self._picks_a_revert(commit, claims):
            undoing = self._undoing(revert)
            if revert.reapplied_title:
                effects = [*undoing, *self._reapplying(revert), *effects]
            elif revert.title is not None:
                # Such a message may repeat the lines of the pick that it undoes.
                effects = [*undoing, *(claim for claim in effects if claim.kind == Kind.DECISION)]
            else:
                # A squash, of picks and of a revert.
                undone = {claim.sha for claim in undoing}
                effects = [claim for claim in effects if claim.sha not in undone] + undoing
        for claim in effects:
            self._count(commit, claim)
        self._effects[commit.sha] = effects

    def _count(self, commit: Commit, claim: Claim) -> None:
        if claim.in_order:
            self.reached.setdefault(claim.sha, commit.committed)
        if not _overrides(claim, self.standings.get(claim.sha, Standing())):
            return
        evidence = Evidence(
            claim.kind,
            commit.sha,
            pull_request=claim.pull_request,
            reason=claim.reason,
            sure=claim.sure,
            detail=claim.detail,
            outcome=claim.outcome,
        )
        after = Standing(claim.state, evidence, commit.committed)
        self.standings[claim.sha] = Standing() if claim.state == State.PENDING else after

    def _is_inherited(self, sha: str) -> bool:
        evidence = self.standings.get(sha, Standing()).evidence
        return evidence is not None and evidence.kind == Kind.ANCESTRY

    def _picks_a_revert(self, commit: Commit, claims: Sequence[Claim]) -> bool:
        """A pick of upstream's own revert is a pick."""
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
        return [Claim(claim.sha, _OPPOSITE.get(claim.state, State.PENDING), Kind.REVERT) for claim in undone]

    def _reapplying(self, revert: Revert) -> list[Claim]:
        """Whatever the commit of that title brought, and was backed out since."""
        brought = (claim for commit in revert.reapplies for claim in self._effects[commit.sha])
        shas = {claim.sha for claim in brought if claim.state == State.LANDED}
        shas.update(self._titled(revert.reapplied_title or ""))
        return [Claim(sha, State.LANDED, Kind.REVERT) for sha in sorted(shas) if self._state(sha) == State.REVERTED]

    def _effects_with_branch(self, commit: Commit) -> list[Claim]:
        """Reverting a merge undoes all that it brought in."""
        effects = []
        if len(commit.parents) > 1:
            for sha in self._repo.shas("--reverse", "--topo-order", f"{commit.parents[0]}..{commit.sha}"):
                own = [Claim(sha, State.LANDED, Kind.ANCESTRY)] if sha in self._upstream.by_sha else []
                effects += self._effects.get(sha, own)
        effects += self._effects[commit.sha]
        # What it only found there is still there.
        return list({claim.sha: claim for claim in effects if claim.outcome != PickOutcome.PRESENT}.values())

    def _titled(self, title: str) -> list[str]:
        """Upstream's commits that a title stands for: their own, or that of a pick which was retitled since."""
        shas = [claim.sha for claim in claims_in(title, "", self._upstream)]
        namesakes = self._upstream.with_subject(title)
        exact = [commit for commit in namesakes if commit.subject == title]
        return shas + [commit.sha for commit in exact or namesakes]

    def _state(self, sha: str) -> State:
        return self.standings.get(sha, Standing()).state


def by_ancestry(commit: Commit) -> Standing:
    return Standing(State.LANDED, Evidence(Kind.ANCESTRY, commit.sha))


def _overrides(claim: Claim, before: Standing) -> bool:
    if before.state == State.LANDED:
        # A real pick replaces a guess, and the record of a pick that changed nothing.
        is_weak = before.evidence is not None and (not before.evidence.sure or before.evidence.outcome is not None)
        return claim.state == State.REVERTED or (is_weak and claim.is_pick and claim.sure)
    if claim.state == State.LEFT_OUT:
        return before.state in (State.PENDING, State.LEFT_OUT)
    is_only_passed_by = claim.state == State.PENDING and claim.in_order
    return not is_only_passed_by
