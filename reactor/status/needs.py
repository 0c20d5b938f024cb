"""What on a target needs a person, the most urgent first, and the one command to run next."""

from collections.abc import Iterator

from msgspec import Struct

from reactor.model import State
from reactor.render.text import one_line, plural, some
from reactor.status.query import Status

_MOST_DOUBTS = 3
# About as many picks as one PR can hold and still be reviewed.
_NEXT_BUNDLE = 20


class ActionItem(Struct, frozen=True):
    text: str
    command: str | None = None


def needs_of(status: Status) -> Iterator[ActionItem]:
    ledger, advice = status.ledger, status.advice
    entries = [row.entry for row in reversed(status.rows)]
    for entry in entries:
        if entry.markers:
            yield ActionItem(
                f"{entry.commit.name} was merged with conflict markers in {some(map(one_line, entry.markers))}."
            )
    takeable = set(status.fixes_to_take)
    fixed = []
    for commit, fixes in reversed(status.missing_follow_ups):
        if (revert := ledger.reverts.get(commit.sha)) in fixes and revert:
            command = advice.take([revert], "--with-deps") if revert in takeable else None
            yield ActionItem(f"{commit.name} has landed, and upstream reverted it in {revert.name}.", command)
            takeable.discard(revert)
        else:
            fixed.append(commit.name)
    if fixed:
        fixes = tuple(fix for fix in status.fixes_to_take if fix in takeable)
        text = f"Upstream has since fixed {plural(len(fixed), 'landed commit')}: {some(fixed, 3)}. See --follow-ups."
        yield ActionItem(text, advice.take(fixes, "--with-deps") if fixes else None)
    if stuck := [entry for entry in entries[::-1] if entry.state == State.LEFT_OUT and not entry.waits_for]:
        names = some((entry.commit.name for entry in stuck), 3)
        yield ActionItem(f"A bundle left out {plural(len(stuck), 'commit')}: {names}.", advice.resolve(stuck[0]))
    if pulls := status.pulls_to_review:
        names = some((f"#{pull.number}{' (a draft)' * pull.draft}" for pull in pulls), 5)
        yield ActionItem(f"Review {'this PR' if len(pulls) == 1 else 'these PRs'}: {names}.")
    doubts = [(entry, entry.evidence) for entry in entries if entry.evidence and entry.is_in_doubt]
    for entry, evidence in doubts[:_MOST_DOUBTS]:
        yield ActionItem(f"It is not sure that {entry.commit.name} is {entry.state}: {one_line(evidence.reason)}.")
    if len(doubts) > _MOST_DOUBTS:
        yield ActionItem(f"Nor is the state of {plural(len(doubts) - _MOST_DOUBTS, 'older commit')} sure. See --all.")


def next_command(status: Status) -> str | None:
    """The command that gets the most urgent of the listed commits moving, if any can."""
    ledger, advice = status.ledger, status.advice
    if status.blockers:
        return advice.unblock(status.blockers[0], ledger)
    if status.fixes_to_take:
        return advice.take(status.fixes_to_take, "--with-deps")
    waiting = [row.entry for row in status.rows if row.entry.state == State.PENDING and not row.superseded]
    if status.query.is_narrowed:
        return advice.take([entry.commit for entry in waiting[:_NEXT_BUNDLE]], "--with-deps") if waiting else None
    ahead = [c for c in ledger.gap[status.overview.frontier_position :] if ledger.entry(c).state == State.PENDING]
    if ahead:
        return advice.catch_up(min(len(ahead), _NEXT_BUNDLE))
    if waiting:
        return advice.take([entry.commit for entry in waiting[:_NEXT_BUNDLE]], "--with-deps")
    return next((need.command for need in needs_of(status) if need.command), None)
