"""Goes through the fork's own commits in the order in which they happened, and keeps the score."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from reactor.git.repo import Repo
from reactor.ledger.claims import Claim, claims_in
from reactor.ledger.entry import Evidence, Kind, Standing
from reactor.ledger.reverts import EarlierCommits, looks_like_revert, reverted_shas, reverted_title
from reactor.ledger.upstream import UpstreamIndex
from reactor.model import Commit, State

_OPPOSITE: dict[State, State] = {"landed": "reverted", "reverted": "landed"}


class Replay:
    def __init__(self, repo: Repo, upstream: UpstreamIndex, project: str | None, inherited: Sequence[str]) -> None:
        """`inherited` are upstream's commits that are the target's ancestors."""
        self.standings = {sha: Standing("landed", Evidence(Kind.ANCESTRY, sha)) for sha in inherited}
        # When in-order work first reached each commit.
        self.reached: dict[str, int] = {}
        self._repo = repo
        self._upstream = upstream
        self._earlier = EarlierCommits(project)
        self._effects: dict[str, list[Claim]] = {}

    def add(self, commit: Commit, claims: Sequence[Claim], pulls: Mapping[str, int]) -> None:
        """`pulls` has the fork's PR for each upstream commit that only that PR's text vouches for."""
        if self._is_backout(commit, claims):
            claims = [*self._undoing(commit), *(claim for claim in claims if claim.kind == Kind.DECISION)]
        for claim in claims:
            if claim.in_order:
                self.reached.setdefault(claim.sha, commit.committed)
            before = self.standings.get(claim.sha, Standing())
            if _overrides(claim, before):
                evidence = Evidence(claim.kind, commit.sha, pulls.get(claim.sha), claim.reason, outcome=claim.outcome)
                after = Standing(claim.state, evidence, commit.committed)
                self.standings[claim.sha] = Standing() if claim.state == "pending" else after
        self._effects[commit.sha] = list(claims)
        self._earlier.add(commit)

    def _is_backout(self, commit: Commit, claims: Sequence[Claim]) -> bool:
        """A pick of upstream's own revert is a pick."""
        if not looks_like_revert(commit) or self._upstream.with_subject(commit.subject):
            return False
        picked = (self._upstream.by_sha[claim.sha] for claim in claims if claim.state == "landed")
        return not any(map(looks_like_revert, picked))

    def _undoing(self, revert: Commit) -> list[Claim]:
        undone = [claim for commit in self._earlier.undone_by(revert) for claim in self._effects_with_branch(commit)]
        if not undone:
            undone = [Claim(sha, "landed", Kind.REVERT) for sha in self._named_directly(revert)]
        return [
            replace(claim, state=_OPPOSITE.get(claim.state, "pending"), kind=Kind.REVERT, reason="", in_order=False)
            for claim in undone
        ]

    def _effects_with_branch(self, commit: Commit) -> list[Claim]:
        """Reverting a merge undoes all that it brought in."""
        effects = list(self._effects[commit.sha])
        if len(commit.parents) > 1:
            for sha in self._repo.shas("--reverse", f"{commit.parents[0]}..{commit.sha}"):
                own = [Claim(sha, "landed", Kind.ANCESTRY)] if sha in self._upstream.by_sha else []
                effects += self._effects.get(sha, own)
        return effects

    def _named_directly(self, revert: Commit) -> list[str]:
        """Upstream's commits that a revert names itself: by hash, or by a pick's title that has since changed."""
        title = reverted_title(revert) or ""
        shas = [self._upstream.with_sha(sha) for sha in reverted_shas(revert)]
        shas += [claim.sha for claim in claims_in(title, "", self._upstream)]
        shas += [commit.sha for commit in self._upstream.with_subject(title)]
        return [sha for sha in shas if sha and self.standings.get(sha, Standing()).state == "landed"]


def _overrides(claim: Claim, before: Standing) -> bool:
    if before.state == "landed":
        return claim.state == "reverted"
    if claim.state == "left-out":
        return before.state in ("pending", "left-out")
    return True
