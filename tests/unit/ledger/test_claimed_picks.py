"""The picks that a message claims are checked against what its commit changed."""

import pytest

from tests.support.ledgers import SEAL, edited, revisions, twins
from tests.support.world import lines


@pytest.mark.parametrize(
    "message",
    [
        "[Cherry-pick][BUNDLE] Backport 3 upstream commits (#1 #2 #3) (#501)",
        "Three (#501)\n\n{lines}\n<!-- reactor {{}} -->",
        'Three (#501)\n\n{lines}\n{seal}\n\n* Revert "Edit line 15"\n\nThis reverts commit 1234567.',
        "Picks\n\n(cherry picked from commit {0})\n(cherry picked from commit {1})\n(cherry picked from commit {2})",
    ],
)
def test_a_pick_that_was_dropped_from_a_squash_has_not_landed(pair, message):
    shas = pair.edits(5, 15, 25)
    pair.fork.commit({"a.txt": edited(5, 25)}, message.format(*shas, lines=revisions(*shas), seal=SEAL))

    assert pair.states() == "landed pending landed"


def test_a_dropped_pick_is_found_in_a_large_bundle_and_where_it_would_conflict(pair):
    numbers = range(2, 22, 2)
    shas = pair.edits(*numbers)
    pair.fork.commit({"a.txt": lines(l8="ours")})
    pair.fork.commit({"a.txt": edited(*set(numbers) - {8}, l8="ours")}, f"Ten\n\n{revisions(*shas)}\n{SEAL}")

    assert pair.states().split() == ["landed"] * 3 + ["pending"] + ["landed"] * 6


@pytest.mark.parametrize(("text", "states"), [(lines(), "landed landed landed"), (edited(5), "landed pending landed")])
def test_picks_that_undo_each_other_in_a_squash(pair, text, states):
    shas = [*pair.edits(5), pair.land({"a.txt": lines()}, "Take it back"), pair.land({"c.txt": "c\n"})]
    pair.fork.commit({"a.txt": text, "c.txt": "c\n"}, f"Three\n\n{revisions(*shas)}\n{SEAL}")

    assert pair.states() == states


def test_a_pick_and_its_rewrite_that_were_both_dropped(pair):
    shas = [pair.land({"c.txt": lines(9)}), pair.land({"c.txt": "rewritten\n"}), pair.land({"d.txt": "d\n"})]
    pair.fork.commit({"d.txt": "d\n"}, f"Three\n\n{revisions(*shas)}\n{SEAL}")

    assert pair.states() == "pending pending landed"


def test_a_long_list_that_people_wrote_is_checked_like_any_other(pair):
    pair.edits(*range(1, 7))
    pair.land({"new.txt": "dropped\n"})
    pair.land({"b.txt": edited(1)}, "Conflicts")
    pair.land({"twins.py": twins(first="new")}, "In a file that the fork deleted")
    pair.fork.commit({"b.txt": lines(l1="ours"), "twins.py": None})
    pair.fork.commit({"a.txt": edited(*range(1, 7))}, "[Cherry-pick][BUNDLE] Nine (#1 #2 #3 #4 #5 #6 #7 #8 #9) (#501)")

    assert pair.states().split() == ["landed"] * 6 + ["pending"] * 3


def test_a_person_may_record_picks_in_a_commit_of_their_own(pair):
    shas = pair.edits(5, 15)
    pair.fork.commit({"notes.txt": "We rewrote both.\n"}, f"We have these\n\n{revisions(*shas)}")

    assert pair.states() == "landed landed"


@pytest.mark.parametrize("named", ["the squash", "a commit that the clone lacks"])
def test_a_squashed_bundle_goes_on_to_a_release_branch(pair, named):
    *shas, refused = pair.edits(5, 15, 25)
    pair.fork.branch("release")
    text = f"Two (#501)\n{revisions(*shas)}\nReactor WontPort Revision: {refused}"
    squash = pair.fork.commit({"a.txt": edited(5, 15)}, text)
    quoted = "" if named == "the squash" else "> " + text.replace("\n", "\n> ")
    line = revisions(squash if named == "the squash" else "1" * 40)
    pair.fork.commit({"a.txt": edited(5, 15)}, f"[Cherry-pick] 'Two (#501)'\n\n{quoted}\n{line}", "release")

    assert pair.states("release") == "landed landed pending"


@pytest.mark.parametrize(("kept", "ending"), [(1, SEAL), (5, SEAL), (10, SEAL), (5, "")])
def test_a_squash_that_lost_the_last_rewrites_of_one_line(pair, kept, ending):
    shas = [pair.upstream.commit({"pin": f"version {n}\n"}, "A fix") for n in range(1, 11)]
    pair.fork.commit({"pin": f"version {kept}\n"}, f"Ten\n\n{revisions(*shas)}\n{ending}")

    assert pair.states().split() == ["landed"] * kept + ["pending"] * (10 - kept)


def test_resolving_one_pick_of_a_squash_says_nothing_of_another(pair):
    shas = pair.edits(5, 15, 25)
    pair.fork.commit({"a.txt": lines(l5="ours", l15="ours too")})
    pair.fork.commit({"a.txt": edited(25, l5="both", l15="ours too")}, f"Three\n\n{revisions(*shas)}\n{SEAL}")

    assert pair.states() == "landed pending landed"


@pytest.mark.parametrize(
    ("before", "resolved", "state"),
    [
        ({"a.txt": None}, {"b.txt": edited(5)}, "landed"),
        ({"own": "x\n"}, {"b.txt": edited(5)}, "landed?"),
        ({"a.txt": lines(l5="ours")}, {"a.txt": lines(l5="both")}, "landed"),
        ({"a.txt": None}, {"b.txt": lines(l5="in our words")}, "landed?"),
        ({"a.txt": lines(l5="ours")}, {}, "landed?"),
        ({"own": "x\n"}, {"b.txt": lines(l5="something else")}, "pending"),
    ],
)
def test_a_draft_that_a_person_finished(pair, before, resolved, state):
    (sha,) = pair.edits(5)
    pair.fork.commit(before)
    pair.fork.commit(resolved, f"[Cherry-pick] 'Edit line 5 (#1)' (#501)\n\n{revisions(sha)}\n{SEAL}")

    assert pair.states() == state


@pytest.mark.parametrize("message", ["Weekly update", "Six\n\n{lines}\n{seal}"])
@pytest.mark.parametrize("kept", [(0, 1, 2, 3, 4, 5), (0, 1, 5), (0, 3, 4, 5)])
def test_a_squash_of_changes_that_add_no_lines(pair, message, kept):
    changes = [
        {"first": "1\n"},
        {"a.txt": ("100755", lines())},
        {"b.txt": lines().replace("line 5\n", "")},
        {"twins.py": None},
        {"picture": b"\0\1"},
        {"last": "2\n"},
    ]
    shas = [pair.land(files) for files in changes]
    files = {path: content for n in kept for path, content in changes[n].items()}
    pair.fork.commit(files, message.format(lines=revisions(*shas), seal=SEAL))

    assert pair.states().split() == ["landed" if n in kept else "pending" for n in range(6)]


def test_a_squash_of_a_pick_its_revert_and_other_work(pair):
    (sha,) = pair.edits(5)
    messages = f'* Edit line 5 (#1)\n\n(cherry picked from commit {sha})\n\n* Revert "Edit line 5 (#1)"\n\n* Ours'
    pair.fork.commit({"a.txt": lines(l25="ours")}, f"Some work (#501)\n\n{messages}")

    assert pair.states() == "pending"


@pytest.mark.parametrize("others", [0, 12])
@pytest.mark.parametrize("kept", [{"NEWS": "Fixed.\n"}, {"NEWS": "Fixed.\n", "a.txt": edited(25)}])
def test_a_pick_that_lost_its_fix_and_kept_the_rest_is_not_sure(pair, others, kept):
    shas = [pair.land({"a.txt": edited(5, 25), "NEWS": "Fixed.\n"}), *pair.new_files(others)]
    files = {f"f{n}.txt": f"{n}\n" for n in range(2, 2 + others)}
    squash = pair.fork.commit(kept | files, f"Picks\n\n{revisions(*shas)}\n{SEAL}")

    assert pair.states().split() == ["landed?"] + ["landed"] * others
    assert pair.ledger().entries[0].evidence.reason == f"{squash[:12]} lacks its change to a.txt"

    pair.fork.commit({"a.txt": edited(5, 25)}, "The rest of it")
    assert set(pair.states().split()) == {"landed"}


def test_a_dropped_fix_is_missed_in_a_file_that_the_fork_renamed(pair):
    sha = pair.land({"twins.py": twins(first="new"), "NEWS": "Fixed.\n"})
    pair.fork.commit({"twins.py": None, "lib/pair.py": twins()}, "Move it")
    pair.fork.commit({"NEWS": "Fixed.\n"}, f"Pick\n\n{revisions(sha)}\n{SEAL}")

    assert pair.states() == "landed?"


def test_a_file_that_the_fork_has_removed_needs_no_change(pair):
    sha = pair.land({"a.txt": edited(5), "b.txt": edited(5)})
    pair.fork.commit({"b.txt": None})
    pair.fork.commit({"a.txt": edited(5)}, f"Pick\n\n{revisions(sha)}\n{SEAL}")

    assert pair.states() == "landed"


def test_a_bundle_that_lists_a_pick_and_holds_nothing_of_it(pair):
    pair.edits(5)
    pair.land({"b.txt": edited(5)})
    pair.fork.commit({"b.txt": lines(l5="ours")})
    pair.fork.commit({"a.txt": edited(5)}, "[Cherry-pick][BUNDLE] Cherry-pick 2 upstream(#1 #2) (#501)")

    assert pair.states() == "landed pending"


@pytest.mark.parametrize("message", ["Ours\n\nOriginal Commit: {sha}", "[Cherry-pick] Edit line 5 (#1) (#501)"])
def test_an_adapted_pick_that_names_upstreams_commit_is_sure(pair, message):
    (sha,) = pair.edits(5)
    pair.fork.commit({"a.txt": lines(l5="ours")})
    pair.fork.commit({"a.txt": lines(l5="both")}, message.format(sha=sha))

    assert pair.states() == "landed"


def test_a_persons_revision_line_settles_a_doubt(pair):
    sha = pair.land({"a.txt": edited(5), "NEWS": "Fixed.\n"})
    pair.fork.commit({"NEWS": "Fixed.\n"}, f"Pick\n\n{revisions(sha)}\n{SEAL}")
    pair.fork.commit({}, f"We do not need the rest\n\n{revisions(sha)}")

    assert pair.states() == "landed"


def test_a_change_of_mode_that_a_squash_lacks_has_not_landed(pair):
    for path in ("a.txt", "b.txt"):
        pair.land({path: ("100755", lines())})
    files = {"a.txt": ("100755", edited(1)), "b.txt": edited(1)}
    pair.fork.commit(files, "[Cherry-pick][BUNDLE] Backport 2 upstream commits (#1 #2) (#501)")

    assert pair.states() == "landed pending"


def test_the_log_that_a_squashed_merge_writes_claims_its_commits(pair):
    shas = pair.edits(5, 15, 25)
    log = "".join(f"\n\ncommit {sha}\nAuthor: A <a@example.org>\n\n    Edit" for sha in shas)
    pair.fork.commit({"a.txt": edited(5, 25)}, f"Squashed commit of the following:{log}")

    assert (pair.states(), pair.ledger().entries[0].evidence.detail) == ("landed pending landed", "squashed")


def test_picks_are_known_by_their_quotes_where_the_clone_lacks_the_commits_that_upstream_replaced(pair):
    pair.land({"c.txt": "c\n"}, "Add c")
    pair.land({"a.txt": edited(5)}, "Edit a")
    pair.fork.commit({"a.txt": lines(l5="ours")})
    picks = (
        f"Upstream commit message:\n```\n> {subject}\n```\n\n{revisions(digit * 40)}\n"
        for subject, digit in (("Add c (#1)", "1"), ("Edit a (#2)", "2"))
    )
    pair.fork.commit({"c.txt": "c\n", "a.txt": lines(l5="both")}, f"Two\n\n{''.join(picks)}{SEAL}")

    assert pair.states() == "landed landed"
