"""Upstream's true merges, which a fork may pick whole or commit by commit."""

from collections.abc import Mapping

from msgspec.structs import replace

from reactor.ledger.contents import Contents
from reactor.ledger.entry import Standing
from reactor.ledger.upstream import UpstreamIndex
from reactor.model import Commit, State


def with_parts(
    commit: Commit, standings: Mapping[str, Standing], upstream: UpstreamIndex, contents: Contents
) -> tuple[Standing, tuple[Commit, ...]]:
    """A commit's standing, given that of its merge or of its own commits; and those to pick, if only some are left."""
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
        is_sure = all(standing.evidence and standing.evidence.sure for standing in landed)
        return replace(last, evidence=replace(last.evidence, sure=is_sure, detail="each-commit")), ()

    wanted = {part: standing for part, standing in lacking.items() if standing.state != State.WONT_PORT}
    if own.state == State.PENDING:
        # Automatic work must not take the merge over what was decided or proposed for one of its commits.
        own = next((standing for standing in (wanted or lacking).values() if standing.state != State.PENDING), own)
    return own, tuple(wanted) if len(wanted) < len(parts) else ()
