"""What the target's history says of upstream's commits: its messages, checked against its changes."""

from collections.abc import Sequence

from msgspec.structs import replace

from reactor.forge.protocol import PullRequest
from reactor.ledger.claims import claims_in, revision_claims
from reactor.ledger.contents import Contents
from reactor.ledger.decisions import decision_claims, has_had_decisions
from reactor.ledger.entry import Claim, Kind, Standing
from reactor.ledger.histories import Histories
from reactor.ledger.indirect import SECOND_HAND, IndirectNames
from reactor.ledger.patches import with_the_same_files
from reactor.ledger.replay import Replay
from reactor.ledger.reverts import reverts_among
from reactor.ledger.tip import TipCheck
from reactor.ledger.unnamed import unnamed_picks
from reactor.ledger.verification import needs_verifying, verified
from reactor.model import Commit, PickOutcome, State
from reactor.render.revisions import revisions_in

#: For each of the fork's own commits, what it does with upstream's.
Claims = dict[str, list[Claim]]


class Record:
    def __init__(self, histories: Histories, contents: Contents, project: str | None) -> None:
        """`project` is the fork's OWNER/NAME, where known."""
        histories.read_ahead()
        self._histories = histories
        self._repo = histories.repo
        self._contents = contents
        self._upstream = histories.upstream
        histories.read_past_ahead()
        self._own = {commit.sha: commit for commit in histories.own}
        if self._upstream.gap:
            # Most of these name nothing, and will be compared with upstream's commits by their files.
            contents.load_paths_ahead(c for c in histories.own if len(c.parents) == 1 and "\nReactor " not in c.message)
        self._reverts = reverts_among(histories.own, project)
        self._inherited = histories.inherited(self._reverts.values())
        self._upstream.add(self._inherited)
        self._indirect = IndirectNames(self._repo, self._upstream, histories.upstream_tip)
        #: What each of the fork's own commits says in its message.
        self.said = self._read_messages()
        self._tip = TipCheck(histories, contents)
        self._replays: dict[tuple[Claim, ...], Replay] = {}

    def replay(self, pulls: Sequence[PullRequest], target: str) -> Replay:
        """`pulls` are the fork's own PRs. The merged ones speak where a squash kept none of their revision lines."""
        from_pulls = self._claims_of_pulls(pulls, target)
        key = tuple(claim for claims in from_pulls.values() for claim in claims)
        if key not in self._replays:
            claims = {sha: _last_of_each(*said, *from_pulls.get(sha, ())) for sha, said in self.said.items()}
            self._replays[key] = self._weigh(claims)
            self._contents.save()
        return self._replays[key]

    def markers(self, original: Commit, standing: Standing) -> tuple[str, ...]:
        """The files in which a pick that was merged with its conflicts still has its markers."""
        if not self._tip.may_have_markers(standing) or standing.evidence is None:
            return ()
        said = self.said[standing.evidence.commit or ""]
        return self._tip.markers(original, standing, is_alone=sum(claim.is_pick for claim in said) <= 1)

    def _read_messages(self) -> Claims:
        upstream = self._upstream
        said = {sha: claims_in(commit.subject, commit.message, upstream) for sha, commit in self._own.items()}
        # Only these can name a hash that upstream does not have.
        unclear = [
            commit
            for sha, commit in self._own.items()
            if not any(claim.kind in (Kind.TRAILER, Kind.CHERRY_PICK) for claim in said[sha])
            or (len(said[sha]) > 1 and any(not upstream.with_sha(r.sha) for r in revisions_in(commit.message)))
        ]
        self._indirect.load(unclear)
        for commit in unclear:
            said[commit.sha] = _last_of_each(*said[commit.sha], *self._indirect.claims(commit))
        return said

    def _claims_of_pulls(self, pulls: Sequence[PullRequest], target: str) -> Claims:
        merged = [pull for pull in pulls if pull.merged]
        if not merged:
            return {}
        by_number = {commit.pr: sha for sha, commit in self._own.items()}
        picked_as = {source.sha: sha for sha, commit in self._own.items() for source in self._indirect.sources(commit)}
        found: Claims = {}
        for pull in merged:
            is_direct = pull.base == target
            if is_direct:
                sha = pull.merge_commit or by_number.get(pull.number) or ""
            else:
                sha = picked_as.get(pull.merge_commit or "", "")
            # Where the commits survived they know better: a person may have dropped one before the merge.
            if sha not in self._own or len(self._own[sha].parents) > 1:
                continue
            if any(claim.kind == Kind.TRAILER for claim in self.said[sha]):
                continue
            claims = list(revision_claims(revisions_in(pull.body), self._upstream))
            if not is_direct:
                claims = [replace(claim, in_order=False, detail=SECOND_HAND) for claim in claims if claim.is_pick]
            found[sha] = [replace(claim, kind=Kind.PULL_REQUEST, pull_request=pull.number) for claim in claims]
        return found

    def _weigh(self, claims: Claims) -> Replay:
        """Goes from the cheap evidence to the costly, each time for the commits that are still unexplained."""
        claimed = {claim.sha for made in claims.values() for claim in made if claim.state == State.LANDED}
        unclaimed = [commit for commit in self._upstream.gap if commit.sha not in claimed]
        doubted = [commit for sha, commit in self._own.items() if needs_verifying(commit, claims[sha])]
        self._read_ahead(claims, unclaimed=unclaimed, doubted=doubted)
        for commit in doubted:
            claims[commit.sha] = verified(commit, claims[commit.sha], self._upstream, self._contents)
        self._add_decisions(claims)
        replay = self._play(claims)
        if stale := self._tip.needed_again(replay.standings):
            _reopen(claims, stale)
            replay = self._play(claims)
        if findings := unnamed_picks(self._histories, claims, replay.standings, self._contents):
            for commit, claim in findings:
                claims[commit.sha].append(claim)
            replay = self._play(claims)
            for sha in self._tip.undone_since(findings, replay.standings):
                del replay.standings[sha]
        for original in self._inherited:
            standing = replay.standings.get(original.sha, Standing())
            if standing.state == State.REVERTED and standing.evidence and self._tip.is_back(original):
                replay.standings[original.sha] = replace(standing, evidence=replace(standing.evidence, sure=False))
        return replay

    def _play(self, claims: Claims) -> Replay:
        replay = Replay(self._repo, self._upstream, self._reverts, self._inherited)
        for sha, commit in self._own.items():
            replay.add(commit, claims[sha])
        return replay

    def _read_ahead(self, claims: Claims, *, unclaimed: Sequence[Commit], doubted: Sequence[Commit]) -> None:
        """Sets git to work on what the later steps will ask."""
        contents, by_sha = self._contents, self._upstream.by_sha
        picks = (by_sha[claim.sha] for commit in doubted for claim in claims[commit.sha] if claim.is_pick)
        contents.load_paths_ahead(unclaimed)
        contents.load_paths_ahead([*doubted, *picks])
        self._histories.read_follow_ups_ahead()
        silent = [commit for sha, commit in self._own.items() if len(commit.parents) == 1 and not claims[sha]]
        if unclaimed and silent:
            contents.load_paths_ahead(silent)
            contents.load_patch_ids_ahead(with_the_same_files(unclaimed, silent, contents))

    def _add_decisions(self, claims: Claims) -> None:
        histories = self._histories
        if has_had_decisions(self._repo, histories.tip, claims):
            for writer, claim in decision_claims(
                self._repo, histories.tip, self._own, histories.own_range, self._indirect
            ):
                claims.get(writer, []).append(claim)


def _reopen(claims: Claims, shas: set[str]) -> None:
    """Withdraws the records that found these commits present."""
    for made in claims.values():
        for position, claim in enumerate(made):
            if claim.sha in shas and claim.outcome == PickOutcome.PRESENT:
                made[position] = replace(claim, state=State.PENDING)


def _last_of_each(*claims: Claim) -> list[Claim]:
    return list({claim.sha: claim for claim in claims}.values())
