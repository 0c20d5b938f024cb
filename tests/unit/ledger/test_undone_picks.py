"""What has landed is checked against the target's tip, and upstream's reverts count by their net effect."""

import pytest

from reactor.ledger.decisions import Decision
from tests.support.ledgers import edited, revisions, skipped
from tests.support.world import lines

FIX = {"a.txt": edited(5), "new.txt": "new\n", "NEWS": "Fixed.\n"}
UNDONE = {"a.txt": lines(), "new.txt": None, "NEWS": None}


def picked(pair, files=FIX):
    sha = pair.land(files)
    pair.fork.commit(files, f"Pick\n\n{revisions(sha)}")
    return sha


@pytest.mark.parametrize("others", [{}, {f"own{n}": "x\n" for n in range(9)}, {"a.txt": lines(l25="ours")}])
def test_a_pick_that_is_undone_by_hand_is_reverted(pair, others):
    sha = picked(pair)
    undoing = pair.fork.commit(UNDONE | others, "Tidy up")
    pair.fork.commit({"b.txt": edited(1)})

    (entry,) = pair.ledger().entries
    assert (entry.state, entry.evidence.commit, entry.evidence.detail) == ("reverted", undoing, "by-hand")
    assert pair.ledger(about=[sha]).entry(entry.commit) == entry


def test_a_pick_that_is_undone_file_by_file(pair):
    picked(pair)
    undoing = pair.fork.commit({"a.txt": lines()}, "Tidy up")
    assert pair.states() == "landed?"
    assert pair.ledger().entries[0].evidence.reason == f"{undoing[:12]} took out its change to a.txt"

    pair.fork.commits([({"new.txt": None}, "More"), ({"NEWS": None}, "The rest")])
    assert pair.states() == "reverted"

    pair.fork.commit(FIX, "Back again")
    assert pair.states() == "landed"


def test_a_decision_about_an_undone_pick_counts(pair):
    decision = Decision(decision="wont-port", commit=picked(pair))
    pair.fork.commits([(UNDONE, "Tidy up"), ({decision.path: decision.to_toml()}, "Never again")])

    assert pair.states() == "wont-port"


@pytest.mark.parametrize(
    "later",
    [{"a.txt": lines(l5="improved")}, {"new.txt": None, "lib/new.txt": "new\n"}, {"a.txt": None, "c.txt": edited(5)}],
)
def test_later_work_on_a_pick_does_not_undo_it(pair, later):
    picked(pair)
    pair.fork.commit(later)

    assert pair.states() == "landed"


def test_a_pick_is_undone_in_a_file_that_the_fork_has_renamed_since(pair):
    picked(pair, {"twins.py": lines(20, l5="fixed")})
    picked(pair, {"twins.py": lines(20, l5="fixed", l15="fixed")})
    pair.fork.commit({"twins.py": None, "c.py": lines(20, l5="fixed", l15="fixed")})
    # This fills the cache, which must not outlive the next commit.
    assert pair.states() == "landed landed"
    pair.fork.commit({"c.py": lines(20, l5="fixed")})

    assert pair.states() == "landed reverted"


def test_a_release_clears_the_notes_of_a_pick_away(pair):
    picked(pair, {"a.txt": edited(5), "changes/1.bugfix": "Fixed.\n"})
    pair.land({"changes/1.bugfix": None, "NEWS": "2.0: Fixed.\n"})
    pair.fork.commit({"changes/1.bugfix": None, "NEWS": "1.1: Fixed.\n", "a.txt": lines(l5="reformatted")})

    assert pair.states() == "landed pending"


def test_a_pick_that_upstream_undid_stays_landed(pair):
    picked(pair)
    picked(pair, UNDONE)

    assert pair.states() == "landed landed"


def test_a_merged_commit_that_is_undone_by_hand(pair):
    kept, undone = pair.edits(5, 15)
    pair.land({"a.txt": edited(15)}, "Upstream takes the first out")
    pair.fork.commit({"own": "x\n"})
    pair.merge_upstream({"a.txt": edited(15)})
    pair.fork.commit({"a.txt": lines()}, "Tidy up")

    ledger = pair.ledger(about=[kept, undone])
    assert [ledger.entry(ledger.source.repo.commit(sha)).state for sha in (kept, undone)] == ["landed", "reverted"]


def test_a_fix_that_changed_nothing_is_needed_once_its_bug_lands(pair):
    bug = pair.land({"a.txt": edited(5)})
    fix = pair.land({"a.txt": lines()})
    pair.fork.commit({"own": "x\n"}, f"Bundle\n\n{skipped(fix, 'present: picking it changes nothing')}")
    assert pair.states() == "pending landed"

    pair.fork.commit({"a.txt": edited(5)}, f"Pick\n\n{revisions(bug)}")
    assert pair.states() == "landed pending"


def chain(pair, relanded):
    return (
        pair.land({"a.txt": edited(5)}, "Add the feature"),
        pair.land({"a.txt": lines()}, 'Revert "Add the feature (#1)"'),
        pair.land({"a.txt": relanded}, 'Reapply "Add the feature (#1)" (#2)'),
    )


@pytest.mark.parametrize(("relanded", "taken"), [((5,), (0,)), ((5,), (2,)), ((5, 15), (0, 2)), ((5, 15), (2,))])
def test_a_target_with_the_outcome_of_a_revert_and_its_reland_lacks_nothing(pair, relanded, taken):
    shas = chain(pair, edited(*relanded))
    for step in taken:
        pair.fork.commit({"a.txt": edited(*relanded) if step else edited(5)}, f"Pick\n\n{revisions(shas[step])}")

    assert (pair.states(), pair.ledger().wanted_fixes) == ("landed landed landed", [])


def test_a_reland_that_differs_is_advised_without_its_revert(pair):
    first, _, _ = chain(pair, edited(5, 15))
    pair.fork.commit({"a.txt": edited(5)}, f"Pick\n\n{revisions(first)}")

    assert pair.states() == "landed pending pending"
    assert [entry.commit.pr for entry in pair.ledger().wanted_fixes] == [3]


def test_a_reland_that_upstream_reverted_does_not_excuse_the_first_revert(pair):
    first, _, _ = chain(pair, edited(5))
    pair.land({"a.txt": lines()}, 'Revert "Reapply "Add the feature (#1)" (#2) (#3)"')
    pair.fork.commit({"a.txt": edited(5)}, f"Pick\n\n{revisions(first)}")

    assert pair.states().split()[:2] == ["landed", "pending"]
    assert [entry.commit.pr for entry in pair.ledger().wanted_fixes] == [2]


def test_a_revert_that_was_taken_needs_its_reland(pair):
    first, revert, _ = chain(pair, edited(5))
    pair.fork.commits([({"a.txt": edited(5)}, f"Pick\n\n{revisions(first)}"), ({"a.txt": lines()}, revisions(revert))])

    assert [entry.commit.pr for entry in pair.ledger().wanted_fixes] == [3]


def test_a_revert_and_a_reland_of_what_the_fork_has_merged(pair):
    pair.land({"a.txt": edited(5)}, "Add the feature")
    pair.merge_upstream({"a.txt": edited(5)})
    pair.land({"a.txt": lines()}, 'Revert "Add the feature (#1)"')
    pair.land({"a.txt": edited(5)}, 'Reapply "Add the feature (#1)" (#2)')

    assert (pair.states(), pair.ledger().wanted_fixes) == ("landed landed", [])


def test_a_merged_commit_whose_lines_came_back_after_its_revert_is_not_sure(pair):
    sha = pair.land(FIX)
    pair.merge_upstream(FIX)
    pair.fork.commit(UNDONE, f'Revert "A fix (#1)"\n\nThis reverts commit {sha}.')
    assert pair.states() == "reverted"

    pair.fork.commit(FIX | {"own.txt": "x\n"}, "Tidy up")

    assert pair.states() == "reverted?"


@pytest.mark.parametrize("change", [FIX, {"a.txt": lines().replace("line 5\n", "")}, {"a.txt": None}])
def test_one_commit_is_judged_as_in_the_whole_ledger_once_a_silent_sync_of_it_is_undone(pair, change):
    sha = pair.land(change)
    pair.land({"b.txt": edited(1)})
    pair.fork.commit(change | {"b.txt": edited(1)}, "Weekly update")
    pair.fork.commit({path: UNDONE[path] for path in change}, "Tidy up")

    entry = pair.ledger().entries[0]
    assert entry.state == "reverted" and pair.ledger(about=[sha]).entry(entry.commit) == entry


def test_the_forks_own_work_on_the_same_file_leaves_a_pick_plain(pair):
    sha = pair.land(FIX)
    pair.fork.commits([({"a.txt": edited(20)}, "Ours"), ({"a.txt": edited(25)}, "Ours, in another way")])

    ledger = pair.ledger(about=[sha])
    assert ledger.is_plain(ledger.gap[0])
