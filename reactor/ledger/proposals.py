"""What the fork's open and closed PRs, or without a forge its branches, propose for upstream's commits."""

from collections.abc import Iterable

from msgspec.structs import replace

from reactor.forge.protocol import PullRequest
from reactor.ledger.claims import claims_in, revision_claims
from reactor.ledger.entry import Claim, Evidence, Kind, Standing
from reactor.ledger.upstream import UpstreamIndex
from reactor.model import State
from reactor.remotes.fork import BRANCH_PREFIX, Fork
from reactor.render.revisions import revisions_in


def add_pulls(standings: dict[str, Standing], pulls: Iterable[PullRequest], upstream: UpstreamIndex) -> None:
    for pull in sorted(pulls, key=lambda pull: (pull.is_open, pull.number)):
        if not pull.merged:
            evidence = Evidence(Kind.PULL_REQUEST, pull.head_sha, pull.number)
            _add_proposal(standings, _claims_of(pull, upstream), evidence, is_open=pull.is_open)


def add_branches(standings: dict[str, Standing], fork: Fork, target: str, upstream: UpstreamIndex) -> None:
    for tip in fork.tips(fork.own_branches(target)).values():
        text = "\n".join(commit.message for commit in fork.repo.log(tip, f"^{fork.tip(target)}"))
        claims = revision_claims(revisions_in(text), upstream)
        _add_proposal(standings, claims, Evidence(Kind.BRANCH, tip), is_open=True)


def _claims_of(pull: PullRequest, upstream: UpstreamIndex) -> list[Claim]:
    # A bare number may be one of the fork's own PRs, and there is no commit yet to check that against.
    claims = claims_in(pull.title, f"{pull.title}\n\n{pull.body}", upstream)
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


def _add_proposal(
    standings: dict[str, Standing], claims: Iterable[Claim], evidence: Evidence, *, is_open: bool
) -> None:
    for claim in claims:
        before = standings.get(claim.sha, Standing())
        if claim.is_pick and is_open and before.state != State.LANDED:
            standings[claim.sha] = Standing(State.OPEN, evidence)
        elif claim.is_pick and before.state in (State.PENDING, State.CLOSED, State.LEFT_OUT):
            standings[claim.sha] = Standing(State.CLOSED, evidence)
        elif is_open and before.state in (State.PENDING, State.LEFT_OUT):
            # A skip or a decision that is still under review keeps automatic work away meanwhile.
            waiting = replace(evidence, reason=claim.reason or f"{claim.state} is proposed", outcome=claim.outcome)
            standings[claim.sha] = Standing(State.LEFT_OUT if claim.state == State.LEFT_OUT else State.OPEN, waiting)
