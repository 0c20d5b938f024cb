"""The ledger of one target, put together from all the evidence."""

import copy
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

from reactor.errors import UsageError
from reactor.forge.protocol import PullRequest
from reactor.ledger.claims import Claim, claims_in, revision_claims
from reactor.ledger.decisions import decision_claims, has_had_decisions
from reactor.ledger.entry import Entry, Evidence, Kind, Standing
from reactor.ledger.follow_ups import FollowUps
from reactor.ledger.patches import same_patches
from reactor.ledger.replay import Replay
from reactor.ledger.reverts import upstream_reverts
from reactor.ledger.upstream import UpstreamIndex
from reactor.model import Commit
from reactor.pick.source import Source
from reactor.remotes.fork import BRANCH_PREFIX, Fork
from reactor.render.revisions import revisions_in


class Ledger:
    def __init__(self, fork: Fork, source: Source, target: str, about: Sequence[Commit] | None = None) -> None:
        """With `about`, patches are compared for those commits only, and they may lie outside the gap."""
        self.fork = fork
        self.source = source
        self._repo = repo = source.repo
        self._about = about
        self.pulls: list[PullRequest] = []
        self.target = target
        self.tip = self.fork.tip(target)
        self.upstream_tip = self.source.upstream.tip
        self._start = self._configured_base() or self.tip
        #: Selects the commits that the target has and upstream does not.
        self.own = [self.tip, f"^{self.upstream_tip}"]
        with ThreadPoolExecutor(1) as beside:
            history = beside.submit(repo.log, "--topo-order", "--reverse", *self.own)
            theirs = repo.log("--topo-order", "--reverse", self.upstream_tip, f"^{self._start}")
        self._history = history.result()
        self._index = UpstreamIndex(theirs, self.upstream_tip, about or ())
        #: Upstream's first-parent commits since the merge base, oldest first.
        self.gap = self._index.gap

    @cached_property
    def tree(self) -> str:
        return self._repo.commit(self.tip).tree

    @cached_property
    def entries(self) -> list[Entry]:
        return [self.entry(commit) for commit in self.gap]

    def entry(self, commit: Commit) -> Entry:
        standing = self._standings.get(commit.sha, Standing())
        return Entry(commit, standing.state, standing.evidence, standing.since)

    def follow_ups(self, commit: Commit) -> tuple[Commit, ...]:
        """The later upstream commits that fix or revert it, oldest first."""
        return self._follow_ups.of(commit)

    def missing_follow_ups(self, entry: Entry) -> tuple[Commit, ...]:
        """The follow-ups of a landed entry that the target neither has nor refused."""
        if entry.state != "landed":
            return ()
        return tuple(fix for fix in self.follow_ups(entry.commit) if not self.entry(fix).is_settled)

    @cached_property
    def lacking_follow_ups(self) -> list[Entry]:
        """The landed entries that miss a follow-up."""
        return [entry for entry in self.entries if self.missing_follow_ups(entry)]

    @cached_property
    def wanted_fixes(self) -> list[Entry]:
        """The entries that fix or revert something that the target has, and that it lacks. Oldest first."""
        wanted = {fix.sha for entry in self.lacking_follow_ups for fix in self.missing_follow_ups(entry)}
        return [entry for entry in self.entries if entry.commit.sha in wanted]

    @cached_property
    def _follow_ups(self) -> FollowUps:
        project = self.source.upstream.project
        return FollowUps(self._index, project.slug if project else None, self.reverts)

    def widened(self) -> "Ledger":
        """The ledger of the whole gap."""
        return self if self._about is None else self._whole

    @cached_property
    def _whole(self) -> "Ledger":
        return Ledger(self.fork, self.source, self.target)

    def with_pulls(self, pulls: Iterable[PullRequest]) -> "Ledger":
        """This ledger with the fork's own PRs as evidence too. A stranger's PR can say anything."""
        other = copy.copy(self)
        other.pulls = [pull for pull in pulls if pull.head_is_ours and pull.base == self.target]
        outdated = ("entries", "_standings", *(["_replay"] if any(pull.merged for pull in other.pulls) else []))
        for name in outdated:
            other.__dict__.pop(name, None)
        return other

    @cached_property
    def base(self) -> str:
        """The upstream commit that the gap follows."""
        base = self._configured_base() or self._repo.merge_base(self.tip, self.upstream_tip)
        if base is None:
            raise UsageError(
                "unrelated-histories",
                f"{self.target} shares no history with {self.source.upstream.name}. Check --upstream, "
                'or set `base = "<sha>"` to the upstream commit that the fork started from.',
            )
        return base

    @property
    def reached(self) -> dict[str, int]:
        return self._replay.reached

    @cached_property
    def reverts(self) -> dict[str, Commit]:
        """Upstream's commits that upstream itself reverted later, each with its revert."""
        in_gap = {commit.sha for commit in self.gap}
        commits = [*(commit for commit in self._about or () if commit.sha not in in_gap), *self.gap]
        project = self.source.upstream.project
        return upstream_reverts(commits, project.slug if project else None)

    @cached_property
    def picked_by(self) -> dict[str, list[Claim]]:
        """What each of the fork's own commits says in its message."""
        return {commit.sha: claims_in(commit.subject, commit.message, self._index) for commit in self._history}

    def _configured_base(self) -> str | None:
        base = self.source.base
        return self.source.upstream.commit(base).sha if base else None

    @cached_property
    def _replay(self) -> Replay:
        claims = {sha: list(made) for sha, made in self.picked_by.items()}
        merged_in = self._add_merged_pulls(claims)
        inherited = self._inherited()
        picked = {claim.sha for made in claims.values() for claim in made if claim.state == "landed"}
        wanted = self.gap if self._about is None else self._about
        unexplained = [commit for commit in wanted if commit.sha not in picked and commit.sha not in inherited]
        project = self.fork.project

        def play() -> Replay:
            replay = Replay(self._repo, self._index, project.slug if project else None, list(inherited))
            for commit in self._history:
                replay.add(commit, claims[commit.sha], merged_in.get(commit.sha, {}))
            return replay

        if has_had_decisions(self._repo, self.tip, claims):
            for writer, claim in decision_claims(self._repo, self.tip, self.own, self._index):
                claims.get(writer, []).append(claim)
        replay = play()
        # What was backed out may have been picked again, without a word.
        unexplained += [c for c in wanted if replay.standings.get(c.sha, Standing()).state == "reverted"]
        silent = [commit for commit in self._history if not claims[commit.sha]]
        matches = same_patches(self._repo, unexplained, silent, self.own)
        for commit, original in matches.items():
            claims[commit].append(Claim(original, "landed", Kind.PATCH_ID))
        return play() if matches else replay

    def _inherited(self) -> set[str]:
        in_gap = {commit.sha for commit in self.gap}
        outside = (commit.sha for commit in self._about or () if commit.sha not in in_gap)
        inherited = {sha for sha in outside if self._repo.is_ancestor(sha, self.tip)}
        if self._start != self.tip:
            inherited |= in_gap.difference(self._repo.shas("--first-parent", self.upstream_tip, f"^{self.tip}"))
        return inherited

    def _add_merged_pulls(self, claims: dict[str, list[Claim]]) -> dict[str, dict[str, int]]:
        """A squash may have kept none of the revision lines. Then the PR's text speaks for its merge commit."""
        numbers: dict[str, dict[str, int]] = {}
        by_number = {commit.pr: commit.sha for commit in self._history} if self.pulls else {}
        merges = {commit.sha for commit in self._history if len(commit.parents) > 1}
        for pull in self.pulls:
            commit = (pull.merge_commit or by_number.get(pull.number)) if pull.merged else None
            # Where the commits survived they know better: a person may have dropped one before the merge.
            if commit not in claims or commit in merges or any(claim.kind == Kind.TRAILER for claim in claims[commit]):
                continue
            for claim in revision_claims(revisions_in(pull.body), self._index):
                claims[commit].append(
                    Claim(claim.sha, claim.state, Kind.PULL_REQUEST, claim.reason, claim.in_order, claim.outcome)
                )
                numbers.setdefault(commit, {})[claim.sha] = pull.number
        return numbers

    @cached_property
    def _standings(self) -> dict[str, Standing]:
        standings = dict(self._replay.standings)
        for pull in sorted(self.pulls, key=lambda pull: (pull.is_open, pull.number)):
            if not pull.merged:
                evidence = Evidence(Kind.PULL_REQUEST, pull.head_sha, pull.number)
                self._add_proposal(standings, self._claims_of(pull), evidence, is_open=pull.is_open)
        if self.fork.forge is None and self._about is None:
            fork = self.fork
            for tip in fork.tips(fork.own_branches(self.target)).values():
                text = "\n".join(commit.message for commit in self._repo.log(tip, f"^{self.tip}"))
                claims = revision_claims(revisions_in(text), self._index)
                self._add_proposal(standings, claims, Evidence(Kind.BRANCH, tip), is_open=True)
        return standings

    def _claims_of(self, pull: PullRequest) -> list[Claim]:
        claims = claims_in(pull.title, pull.body, self._index)
        # If a person rewrote the text, the branch's name still tells.
        name = pull.head.removeprefix(f"{BRANCH_PREFIX}{self.target}/")
        if not claims and not revisions_in(pull.body) and name != pull.head:
            number = name.removeprefix("pr-")
            shas = [c.sha for c in self._index.with_pr(int(number))] if number.isdecimal() else []
            claims = [Claim(sha, "landed", Kind.BRANCH) for sha in (*shas, self._index.with_sha(name)) if sha]
        return claims

    @staticmethod
    def _add_proposal(
        standings: dict[str, Standing], claims: Iterable[Claim], evidence: Evidence, *, is_open: bool
    ) -> None:
        for claim in claims:
            before = standings.get(claim.sha, Standing())
            is_pick = claim.state == "landed" and not claim.reason
            if is_pick and is_open and before.state != "landed":
                standings[claim.sha] = Standing("open", evidence)
            elif is_pick and before.state in ("pending", "closed", "left-out"):
                standings[claim.sha] = Standing("closed", evidence)
            elif is_open and before.state in ("pending", "left-out"):
                # A skip or a decision that is still under review keeps automatic work away meanwhile.
                reason = claim.reason or f"{claim.state} is proposed"
                waiting = Evidence(evidence.kind, evidence.commit, evidence.pull_request, reason)
                standings[claim.sha] = Standing("left-out" if claim.state == "left-out" else "open", waiting)
