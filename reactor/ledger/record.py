"""What the target's history says of upstream's commits: its messages, checked against its changes."""

import re
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from reactor.forge.protocol import PullRequest
from reactor.ledger.claims import claims_in, revision_claims
from reactor.ledger.contents import Contents, Presence
from reactor.ledger.decisions import decision_claims, has_had_decisions
from reactor.ledger.entry import Claim, Kind, Standing
from reactor.ledger.histories import Histories
from reactor.ledger.indirect import SECOND_HAND, IndirectNames
from reactor.ledger.patches import Finding, mentioned_patches, same_change_ids, same_patches, same_subjects
from reactor.ledger.replay import Replay
from reactor.ledger.reverts import reverts_among
from reactor.ledger.syncs import squashed_syncs
from reactor.ledger.verification import needs_verifying, verified
from reactor.model import Commit, PickOutcome
from reactor.render.revisions import revisions_in

#: For each of the fork's own commits, what it does with upstream's.
Claims = dict[str, list[Claim]]

_SIGNS_OF_A_CONFLICT = ("[CONFLICTS]", "Unresolved conflicts:", "conflicts remain", "Conflicts:\n")
_OPENING_MARKER = re.compile(rb"<{7,}(?: |$)")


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
        self._replays: dict[tuple[Claim, ...], Replay] = {}

    def replay(self, pulls: Sequence[PullRequest], target: str) -> Replay:
        """`pulls` are the fork's own PRs. The merged ones speak where a squash kept none of their revision lines."""
        from_pulls = self._claims_of_pulls(pulls, target)
        key = tuple(claim for claims in from_pulls.values() for claim in claims)
        if key not in self._replays:
            claims = {
                sha: list({c.sha: c for c in (*said, *from_pulls.get(sha, ()))}.values())
                for sha, said in self.said.items()
            }
            self._replays[key] = self._weigh(claims)
            self._contents.save()
        return self._replays[key]

    def markers(self, original: Commit, standing: Standing) -> tuple[str, ...]:
        """The files in which a pick that was merged with its conflicts still has its markers."""
        evidence = standing.evidence
        landing = self._own.get(evidence.commit or "") if evidence and standing.state == "landed" else None
        if not evidence or not landing:
            return ()
        if not evidence.pull_request and not any(sign in landing.message for sign in _SIGNS_OF_A_CONFLICT):
            return ()
        changed = self._contents.paths(landing)
        # A file that the fork renamed is not among upstream's, so only a squash of several picks is narrowed.
        paths = changed if len(self.said[landing.sha]) <= 1 else self._contents.taken_paths(original)
        brought = self._contents.fork_lines(landing, paths)
        brought.subtract(self._contents.upstream_lines(original, paths))
        opened = {(path, line) for (path, line), count in brought.items() if count > 0 and _OPENING_MARKER.match(line)}
        return tuple(
            sorted({path for path, line in opened if self._contents.has_line(self._histories.tip, path, line)})
        )

    def _read_messages(self) -> Claims:
        upstream = self._upstream
        said = {sha: claims_in(commit.subject, commit.message, upstream) for sha, commit in self._own.items()}
        unclear = [
            commit
            for sha, commit in self._own.items()
            if not any(claim.kind in (Kind.TRAILER, Kind.CHERRY_PICK) for claim in said[sha])
            or (len(said[sha]) > 1 and any(not upstream.with_sha(r.sha) for r in revisions_in(commit.message)))
        ]
        self._indirect.load(unclear)
        for commit in unclear:
            claims = (*said[commit.sha], *self._indirect.claims(commit))
            said[commit.sha] = list({claim.sha: claim for claim in claims}.values())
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
        claimed = {claim.sha for made in claims.values() for claim in made if claim.state == "landed"}
        self._contents.load_paths_ahead(commit for commit in self._upstream.gap if commit.sha not in claimed)
        self._verify(claims)
        self._add_decisions(claims)
        replay = self._play(claims)
        if self._reopen_stale_records(claims, replay.standings):
            replay = self._play(claims)
        if self._add_unnamed_picks(claims, replay.standings):
            replay = self._play(claims)
        self._doubt_old_reverts(replay.standings)
        return replay

    def _doubt_old_reverts(self, standings: dict[str, Standing]) -> None:
        """A fork that merges may bring a change back by hand, and never say so."""
        for commit in self._inherited:
            standing = standings.get(commit.sha, Standing())
            if standing.state != "reverted" or standing.evidence is None:
                continue
            if self._contents.seems_to_hold(self._histories.tip, commit) and self._on_tip(commit) != Presence.ABSENT:
                standings[commit.sha] = replace(standing, evidence=replace(standing.evidence, sure=False))

    def _on_tip(self, original: Commit) -> Presence:
        return self._contents.presence(self._repo.tree_of(self._histories.tip), original)

    def _play(self, claims: Claims) -> Replay:
        replay = Replay(self._repo, self._upstream, self._reverts, self._inherited)
        for sha, commit in self._own.items():
            replay.add(commit, claims[sha])
        return replay

    def _verify(self, claims: Claims) -> None:
        doubted = [commit for sha, commit in self._own.items() if needs_verifying(commit, claims[sha])]
        picks = (
            self._upstream.by_sha[claim.sha] for commit in doubted for claim in claims[commit.sha] if claim.is_pick
        )
        self._contents.load_paths_ahead([*doubted, *picks])
        for commit in doubted:
            claims[commit.sha] = verified(commit, claims[commit.sha], self._upstream, self._contents)

    def _add_decisions(self, claims: Claims) -> None:
        histories = self._histories
        if has_had_decisions(self._repo, histories.tip, claims):
            for writer, claim in decision_claims(
                self._repo, histories.tip, self._own, histories.own_range, self._indirect
            ):
                claims.get(writer, []).append(claim)

    def _reopen_stale_records(self, claims: Claims, standings: Mapping[str, Standing]) -> bool:
        """A fix changes nothing while the fork lacks the bug. It is needed again once the bug lands."""
        found_there = {
            sha: standing.evidence.commit
            for sha, standing in standings.items()
            if standing.evidence and standing.evidence.commit and standing.evidence.outcome == PickOutcome.PRESENT
        }
        if not found_there:
            return False
        self._contents.load_paths_ahead(self._upstream.by_sha[sha] for sha in found_there)
        stale = [sha for sha, recorder in found_there.items() if self._is_needed_again(sha, recorder, standings)]
        for own, made in claims.items() if stale else ():
            claims[own] = [
                replace(claim, state="pending")
                if claim.sha in stale and claim.outcome == PickOutcome.PRESENT
                else claim
                for claim in made
            ]
        return bool(stale)

    def _is_needed_again(self, sha: str, recorder: str, standings: Mapping[str, Standing]) -> bool:
        contents, upstream, tip = self._contents, self._upstream, self._histories.tip
        original = upstream.by_sha[sha]
        paths = contents.taken_paths(original).keys()
        if contents.are_same(paths, recorder, tip):
            return False
        order = {own: position for position, own in enumerate(self._own)}
        # What landed in its files since, with the commit of the fork that brought each.
        since = {
            upstream.by_sha[other]: standing.evidence.commit
            for other, standing in standings.items()
            if standing.state == "landed"
            and standing.evidence
            and order.get(standing.evidence.commit or "", -1) > order[recorder]
        }
        contents.load_paths_ahead(since)
        since = {other: own for other, own in since.items() if not paths.isdisjoint(contents.taken_paths(other))}
        older = [own for other, own in since.items() if own and upstream.position(other) < upstream.position(original)]
        on_tip = self._on_tip(original)
        if older:
            then = self._own[max(older, key=order.__getitem__)]
            return on_tip != Presence.PRESENT and contents.presence(then.tree, original) != Presence.PRESENT
        # The bug may have come by a merge. But a newer commit may also undo the fix on purpose.
        return not since and on_tip == Presence.ABSENT

    def _add_unnamed_picks(self, claims: Claims, standings: Mapping[str, Standing]) -> bool:
        upstream, contents = self._upstream, self._contents
        landed = {sha for sha, standing in standings.items() if standing.state == "landed"}
        landed.update(part.sha for sha in tuple(landed) for part in upstream.parts_of(upstream.by_sha[sha]))
        # What was backed out may have been picked again, without a word.
        unexplained = [
            commit
            for commit in upstream.by_sha.values()
            if commit.sha not in landed and (len(commit.parents) < 2 or upstream.merge_of(commit) == commit)
        ]
        ordinary = [commit for commit in self._own.values() if len(commit.parents) == 1]
        silent = [commit for commit in ordinary if not claims[commit.sha]]
        if not unexplained or not ordinary:
            return False
        contents.load_paths_ahead([*unexplained, *silent])

        def note(findings: Iterable[Finding]) -> None:
            found = set()
            for commit, claim in list(findings):
                if not any(made.sha == claim.sha and made.is_pick for made in claims[commit.sha]):
                    claims[commit.sha].append(claim)
                # An earlier pick of a commit that was backed out says nothing about a later one.
                if standings.get(claim.sha, Standing()).state != "reverted":
                    found.add(claim.sha)
                    found.update(part.sha for part in upstream.parts_of(upstream.by_sha[claim.sha]))
            unexplained[:] = [commit for commit in unexplained if commit.sha not in found]
            silent[:] = [commit for commit in silent if not claims[commit.sha]]

        before = sum(map(len, claims.values()))
        note(same_patches(unexplained, silent, contents))
        note(same_change_ids(unexplained, silent))
        in_gap = [c for c in unexplained if upstream.position(c) >= 0 and upstream.merge_of(c) == c]
        note(squashed_syncs(in_gap, silent, contents))
        note(same_subjects(unexplained, silent, upstream, contents))
        note(mentioned_patches(unexplained, ordinary, upstream, contents))
        return sum(map(len, claims.values())) > before
