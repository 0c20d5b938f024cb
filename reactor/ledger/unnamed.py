"""Searches the fork's commits for the picks that no message claims. This is the costly evidence, so it comes last."""

from collections.abc import Iterable, Mapping, Sequence

from reactor.ledger.contents import Contents
from reactor.ledger.entry import Claim, Standing
from reactor.ledger.histories import Histories
from reactor.ledger.patches import Finding, mentioned_patches, same_change_ids, same_patches, same_subjects
from reactor.ledger.syncs import squashed_syncs
from reactor.ledger.upstream import UpstreamIndex
from reactor.model import Commit, State


def unnamed_picks(
    histories: Histories,
    claims: Mapping[str, Sequence[Claim]],
    standings: Mapping[str, Standing],
    contents: Contents,
) -> list[Finding]:
    """Goes from the surest search to the weakest, each among the commits that are still unexplained."""
    upstream = histories.upstream
    ordinary = [commit for commit in histories.own if len(commit.parents) == 1]
    search = _Search(upstream, standings, silent=[commit for commit in ordinary if not claims[commit.sha]])
    if not search.unexplained or not ordinary:
        return []
    contents.load_paths_ahead([*search.unexplained, *search.silent])
    search.add(same_patches(search.unexplained, search.silent, contents))
    search.add(same_change_ids(search.unexplained, search.silent))
    unexplained = {commit.sha for commit in search.unexplained}
    search.add(
        squashed_syncs([commit for commit in upstream.gap if commit.sha in unexplained], search.silent, contents)
    )
    search.add(same_subjects(search.unexplained, search.silent, upstream, contents, is_routine=histories.is_routine))
    search.add(mentioned_patches(search.unexplained, ordinary, upstream, contents))
    return [
        (commit, claim)
        for commit, claim in search.findings
        if not any(made.sha == claim.sha and made.is_pick for made in claims[commit.sha])
    ]


class _Search:
    def __init__(self, upstream: UpstreamIndex, standings: Mapping[str, Standing], silent: list[Commit]) -> None:
        self._upstream = upstream
        self._standings = standings
        #: Upstream's commits that have not landed, and the fork's that claim nothing.
        self.unexplained = [c for c in upstream.by_sha.values() if len(c.parents) < 2 or upstream.merge_of(c) == c]
        self.silent = silent
        self.findings: list[Finding] = []
        self._explain(sha for sha, standing in standings.items() if standing.state == State.LANDED)

    def add(self, findings: Iterable[Finding]) -> None:
        new = list(findings)
        self.findings += new
        speaking = {commit.sha for commit, _ in new}
        self.silent = [commit for commit in self.silent if commit.sha not in speaking]
        # What was backed out may have been picked once more, later.
        shas = (claim.sha for _, claim in new)
        self._explain(sha for sha in shas if self._standings.get(sha, Standing()).state != State.REVERTED)

    def _explain(self, shas: Iterable[str]) -> None:
        originals = [self._upstream.by_sha[sha] for sha in shas]
        explained = {commit.sha for original in originals for commit in (original, *self._upstream.parts_of(original))}
        self.unexplained = [commit for commit in self.unexplained if commit.sha not in explained]
