"""Follows a hash that is not one of upstream's commits today: upstream rewrote it, or it is another backport."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from reactor.git.repo import Repo
from reactor.ledger.claims import claims_in, revision_claim, revision_claims, split_tags
from reactor.ledger.conventions import named_picks
from reactor.ledger.entry import Claim
from reactor.ledger.lookup import among_ancestors, known_commits
from reactor.ledger.upstream import UpstreamIndex, without_numbers
from reactor.model import Commit, pr_in_subject
from reactor.render.revisions import Verb, revisions_in

SECOND_HAND = "second-hand"
_QUOTE_MARKS = re.compile(r"^(?:> ?){1,9}", re.MULTILINE)
# From main to a release branch, and on to older ones.
_LONGEST_CHAIN = 4


class IndirectNames:
    def __init__(self, repo: Repo, upstream: UpstreamIndex, upstream_tip: str) -> None:
        self._repo = repo
        self._upstream = upstream
        self._upstream_tip = upstream_tip
        self._commits: dict[str, Commit] = {}
        self._asked: set[str] = set()
        self._successors: dict[str, str] = {}
        self._sources: dict[str, list[str]] = {}

    def load(self, commits: Iterable[Commit]) -> None:
        """Reads all that these commits name, with a few git calls in place of one for each."""
        for _ in range(_LONGEST_CHAIN):
            hashes = set()
            for commit in commits:
                hashes.update(self._picked_hashes(commit))
                hashes.update(revision.sha for revision in revisions_in(commit.message))
            commits = self._look_up(hashes)

    def sources(self, commit: Commit) -> list[Commit]:
        """The commits that it is a pick of, and that are not upstream's."""
        return [self._commits[sha] for sha in self._picked_hashes(commit) if sha in self._commits]

    def claims(self, commit: Commit) -> list[Claim]:
        """What a loaded commit says through hashes that upstream does not have."""
        claims = self._second_hand(commit, _LONGEST_CHAIN)
        revisions = revisions_in(commit.message)
        in_order = any(revision.verb == Verb.CHERRY_PICK for revision in revisions)
        for revision in revisions:
            if self._upstream.with_sha(revision.sha):
                continue
            if revision.verb in (Verb.DEFER, Verb.WONT_PORT, Verb.UNDO):
                sha = self.decided(revision.sha, pr=None, writer=commit if len(revisions) == 1 else None)
            else:
                sha = self._same_commit(revision.sha)
            if sha:
                claims.append(replace(revision_claim(revision, sha, in_order=in_order), detail="rewritten"))
        return claims

    def decided(self, sha: str, *, pr: int | None, writer: Commit | None) -> str | None:
        """The commit that a decision is about today. `writer` is the commit that recorded it, under its subject."""
        if found := self._upstream.with_sha(sha) or self._successors.get(sha):
            return found
        self._look_up({sha})
        old = self._commits.get(sha)
        subject = old.subject if old else _quoted_title(writer.subject) if writer else ""
        in_pr = self._upstream.with_pr(pr or pr_in_subject(subject) or 0)
        candidates = (
            in_pr if len(in_pr) == 1 else [c for c in self._upstream.with_subject(subject) if c.subject == subject]
        )
        if len(candidates) != 1 or (old and among_ancestors(self._repo, [old], self._upstream_tip)):
            return None
        self._successors[sha] = candidates[0].sha
        return candidates[0].sha

    def _same_commit(self, sha: str) -> str | None:
        old = self._commits.get(sha)
        if old is None:
            return None
        same = [
            new
            for new in self._upstream.with_subject(old.subject)
            if new.subject == old.subject and (new.pr or new.author_date == old.author_date)
        ]
        return same[0].sha if len(same) == 1 else None

    def _second_hand(self, commit: Commit, steps: int) -> list[Claim]:
        """A pick of a backport brings what that backport picked, and not what it skipped or decided."""
        claims: list[Claim] = []
        for sha in self._picked_hashes(commit) if steps else ():
            if source := self._commits.get(sha):
                for held in (*self._branch_of(source), source):
                    claims += claims_in(held.subject, held.message, self._upstream) or self._second_hand(
                        held, steps - 1
                    )
            elif not self._upstream.with_sha(sha):
                # The clone lacks it, but Reactor quotes the message of what it picks.
                claims += revision_claims(revisions_in(_QUOTE_MARKS.sub("", commit.message)), self._upstream)
        picks = {claim.sha: claim for claim in claims if claim.is_pick}
        return [replace(claim, in_order=False, detail=SECOND_HAND) for claim in picks.values()]

    def _branch_of(self, source: Commit) -> Sequence[Commit]:
        if len(source.parents) < 2 or "Merge pull request" not in source.subject:
            return ()
        return self._repo.log("--reverse", source.parents[1], f"^{source.parents[0]}")

    def _picked_hashes(self, commit: Commit) -> list[str]:
        if commit.sha not in self._sources:
            if revisions := revisions_in(commit.message):
                hashes = [revision.sha for revision in revisions if revision.is_pick]
            elif "picked from" in commit.message:
                hashes = [name.sha for _, name in named_picks(commit.message, self._upstream.project) if name.sha]
            else:
                hashes = []
            self._sources[commit.sha] = list(dict.fromkeys(hashes))
        return self._sources[commit.sha]

    def _look_up(self, hashes: set[str]) -> list[Commit]:
        wanted = {sha for sha in hashes - self._asked if re.fullmatch("[0-9a-f]{7,40}", sha)}
        self._asked |= wanted
        found = known_commits(self._repo, {sha for sha in wanted if not self._upstream.with_sha(sha)})
        self._commits |= found
        return list(found.values())


def _quoted_title(subject: str) -> str:
    """Upstream's subject, out of `[WontPort] 'Its subject (#7)' (#501)`."""
    _, title = split_tags(without_numbers(subject))
    return title.partition("'")[2].removesuffix("'") if title.endswith("'") else ""
