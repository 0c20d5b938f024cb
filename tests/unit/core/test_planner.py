"""What a plan makes of a target's history. These read real git, and use no forge."""

from reactor.model import Change
from reactor.plan.planner import plan_picks
from reactor.plan.request import Origin, Policy, Request, Tips
from tests.support.ledgers import edited, revisions
from tests.support.values import settings
from tests.support.world import lines


def planned(pair, sha, asked_on=None):
    ledger = pair.ledger(about=[sha])
    change = Change.of(ledger.source.repo.commit(sha))
    asked_at = Tips(asked_on or ledger.tip)
    request = Request(target="main", policy=Policy.WHOLE, origin=Origin.COMMAND, changes=(change,), asked_at=asked_at)
    return plan_picks(request, ledger, ledger, settings())


def test_a_pick_that_was_undone_in_silence_is_wanted_again(pair):
    (sha,) = pair.edits(5)
    pair.fork.commit({"a.txt": edited(5)}, f"Pick\n\n{revisions(sha)}")
    assert planned(pair, sha).wanted == []

    pair.fork.commit({"a.txt": lines()}, "Tidy up")

    assert planned(pair, sha).wanted == [sha]


def test_but_not_if_that_happened_after_it_was_asked_for(pair):
    (sha,) = pair.edits(5)
    asked_on = pair.fork.tip()
    pair.fork.commit({"a.txt": edited(5)}, f"Pick\n\n{revisions(sha)}")
    undone = pair.fork.commit({"a.txt": lines()}, "Tidy up")
    pair.fork.commit({"x": "1"})

    assert (planned(pair, sha, asked_on).wanted, planned(pair, sha, undone).wanted) == ([], [sha])


def test_a_person_overrides_only_a_refusal_that_was_there_when_they_asked(pair):
    (sha,) = pair.edits(5)
    before = pair.fork.tip()
    after = pair.fork.commit({"x": "1"}, f"Refuse\n\nReactor WontPort Revision: {sha}")

    assert (planned(pair, sha, before).wanted, planned(pair, sha, after).wanted) == ([], [sha])
