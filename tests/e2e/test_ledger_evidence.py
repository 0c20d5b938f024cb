"""The ledger on histories whose messages and changes disagree. It is called directly, on real repositories."""

import textwrap

import pytest

from reactor.errors import UsageError
from reactor.git.repo import Repo
from reactor.ledger.decisions import Decision
from reactor.ledger.ledger import Ledger
from reactor.model import no_progress
from reactor.pick.source import Source
from reactor.remotes.fork import Fork
from reactor.remotes.upstream import Upstream
from reactor.settings.schema import Paths
from tests.support.hosted import Hosted
from tests.support.world import lines

SEAL = "Reactor-Seal: 000000000000"


def twins(first="old", second="old"):
    """Two functions that differ only in their names."""
    body = "    a = 1\n    b = 2\n    c = 3\n    x = {}\n    d = 4\n    e = 5\n    f = 6\n    return x\n"
    return f"def first():\n{body.format(first)}\ndef second():\n{body.format(second)}"


class Pair:
    def __init__(self, folder):
        self.upstream, self.fork = Hosted(folder, "upstream"), Hosted(folder, "fork")
        self.root = self.upstream.commit({"a.txt": lines(), "b.txt": lines(), "twins.py": twins()}, "Start")
        self.upstream.git("push", "-q", self.fork.path, "main")

    def land(self, files, title="A fix", body=""):
        return self.upstream.land(files, title, body).merge_commit

    def edits(self, *numbers):
        """One PR for each of these lines of a.txt."""
        return [self.land({"a.txt": edited(*numbers[: n + 1])}, f"Edit line {at}") for n, at in enumerate(numbers)]

    def merge_upstream(self, files):
        self.fork.git("fetch", "-q", self.upstream.path, "main")
        return self.fork.commit(files, "Merge upstream", merging=self.upstream.tip())

    def ledger(self, target="main", about=None):
        repo = Repo(self.fork.path)
        upstream = Upstream(repo, str(self.upstream.path), "main", None, None)
        source = Source(repo, upstream, Paths(), None, is_fork=False)
        return Ledger(Fork(repo, None, no_progress), source, target, about and [upstream.commit(sha) for sha in about])

    def states(self, target="main"):
        """With a question mark where the evidence is not sure."""
        entries = self.ledger(target).entries
        return " ".join(entry.state + ("?" if entry.evidence and not entry.evidence.sure else "") for entry in entries)


@pytest.fixture
def pair(tmp_path):
    return Pair(tmp_path)


def edited(*numbers, **others):
    return lines(**{f"l{number}": f"edit {number}" for number in numbers}, **others)


def revisions(*shas):
    return "\n".join(f"Reactor Backport Revision: {sha}" for sha in shas)


def skipped(sha, reason):
    return f"Reactor Skipped Revision: {sha}\n  Reason: {reason}"


@pytest.mark.parametrize(
    ("ours", "state"), [(twins(second="new"), "pending"), (twins(first="new") + "own\n", "landed")]
)
def test_an_equal_patch_counts_only_in_the_same_place(pair, ours, state):
    pair.land({"twins.py": twins(first="new")}, "Use the new value in one function")
    pair.fork.commit({"twins.py": ours.replace("new", "old")})
    pair.fork.commit({"twins.py": ours}, "Use the new value in one function")

    assert pair.states() == state


def test_an_equal_patch_in_a_look_alike_is_none_where_the_real_place_conflicts(pair):
    pair.land({"twins.py": twins(first="new")})
    pair.fork.commit({"twins.py": twins(first="ours")})
    pair.fork.commit({"twins.py": twins(first="ours", second="new")})

    assert pair.states() == "pending"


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


def test_a_long_list_that_people_wrote_is_checked_by_its_files(pair):
    pair.edits(*range(1, 7))
    pair.land({"new.txt": "dropped\n"})
    pair.land({"b.txt": edited(1)}, "Conflicts")
    pair.land({"twins.py": twins(first="new")}, "In a file that the fork deleted")
    pair.fork.commit({"b.txt": lines(l1="ours"), "twins.py": None})
    pair.fork.commit({"a.txt": edited(*range(1, 7))}, "[Cherry-pick][BUNDLE] Nine (#1 #2 #3 #4 #5 #6 #7 #8 #9) (#501)")

    assert pair.states().split() == ["landed"] * 6 + ["pending", "landed?", "landed"]


def test_a_person_may_record_picks_in_a_commit_of_their_own(pair):
    shas = pair.edits(5, 15)
    pair.fork.commit({"notes.txt": "We rewrote both.\n"}, f"We have these\n\n{revisions(*shas)}")

    assert pair.states() == "landed landed"


@pytest.mark.parametrize(
    ("message", "files", "state"),
    [
        ("Ours\n\ncommit {sha} upstream.", {"a.txt": lines(l5="adapted")}, "landed"),
        ("Ours\n\ncommit {sha} upstream.", {"other.txt": "x\n"}, "landed?"),
        ("Manual backport of #1", {"a.txt": lines(l5="adapted")}, "landed"),
        ("Manual backport of #1", {"a.txt": lines(l25="the fork's own #1")}, "pending"),
        ("[3.12] Stop the crash on empty input (GH-1) (#77)", {"a.txt": lines(l5="adapted")}, "landed?"),
        ("Stop the crash on empty input", {"b.txt": lines(l5="another crash")}, "pending"),
        ("Ours\n\nChange-Id: I" + "1" * 40, {"a.txt": lines(l5="adapted")}, "landed"),
        ("Big work\n\nIt holds #1 too.", {"a.txt": edited(5), "b.txt": "x\n"}, "landed"),
        ("Big work\n\nIt is like #1.", {"a.txt": edited(25), "b.txt": "x\n"}, "pending"),
    ],
)
def test_an_adapted_pick(pair, message, files, state):
    sha = pair.land({"a.txt": edited(5)}, "Stop the crash on empty input", "Change-Id: I" + "1" * 40)
    pair.fork.commit(files, message.format(sha=sha))

    assert pair.states() == state


def test_a_true_merge_that_is_picked_commit_by_commit(pair):
    pull = pair.upstream.land_series([({f"f{n}": f"{n}\n"}, f"Step {n}") for n in range(3)], "merge")
    first, second, third = pull.commits
    pair.fork.commit({"f1": "1\n"}, f"Step 1\n\n(cherry picked from commit {second})")

    ledger = pair.ledger()
    (entry,) = ledger.entries
    assert (entry.state, [part.sha for part in entry.missing_parts]) == ("pending", [first, third])
    assert ledger.entry(ledger.source.repo.commit(second)).state == "landed"

    pair.fork.commits([({"f0": "adapted\n"}, f"Step 0\n\n{revisions(first)}"), ({"f2": "2\n"}, "Without a word")])
    assert pair.states() == "landed"


@pytest.mark.parametrize(
    ("before", "synced", "states"),
    [
        (lines(l30="ours"), edited(15, l5="again", l30="ours"), "landed landed landed landed landed pending"),
        (lines(l15="ours"), lines(l5="again", l15="both"), "landed landed landed landed? landed pending"),
        (lines(l30="ours"), lines(l5="again", l30="ours"), "landed landed landed pending landed pending"),
    ],
)
def test_a_squashed_sync(pair, before, synced, states):
    pair.land({"a.txt": edited(5), "gone.txt": "x\n"})
    pair.land({"gone.txt": None, "new.txt": "new\n"})
    pair.land({"a.txt": lines(l5="again")})
    pair.land({"a.txt": edited(15, l5="again")})
    pair.land({"b.txt": edited(1)})
    pair.land({"b.txt": edited(1, 9)})
    pair.fork.commit({"a.txt": before})
    pair.fork.commit({"a.txt": synced, "b.txt": edited(1), "new.txt": "new\n"}, "Weekly update")

    assert pair.states() == states


@pytest.mark.parametrize(
    ("ours", "message", "states"),
    [
        ({"a.txt": lines(l5="ours"), "b.txt": "ours\n", "twins.py": "ours\n"}, "Ours", "pending " * 4),
        ({"a.txt": lines(l5="ours"), "b.txt": "ours\n", "twins.py": "4\n"}, "Ours", "pending " * 4),
        ({"b.txt": "ours\n"}, "Ours\n\nUnlike #2.", "pending " * 4),
        ({"a.txt": lines(l5="4"), "b.txt": "3\n", "twins.py": "4\n"}, "Ours", "landed " * 4),
        ({"a.txt": lines(l5="3"), "b.txt": "3\n", "twins.py": "ours\n"}, "Ours", "landed " * 3 + "pending"),
    ],
)
def test_replacing_the_same_lines_as_upstream_is_no_sync(pair, ours, message, states):
    pair.fork.commit(ours, message)
    pair.land({"a.txt": lines(l5="1")})
    pair.land({"b.txt": "2\n"})
    pair.land({"a.txt": lines(l5="3"), "b.txt": "3\n"})
    pair.land({"a.txt": lines(l5="4"), "twins.py": "4\n"})

    assert pair.states() == states.strip()


def test_a_sync_holds_a_commit_that_upstream_undid_within_it(pair):
    pair.land({"b.txt": edited(1)}, "First")
    undone = pair.land({"a.txt": edited(5)}, "Second")
    pair.land({"a.txt": lines(), "c.txt": "c\n"}, "Third")
    pair.land({"d.txt": "d\n"}, "Fourth")
    pair.fork.commit({"b.txt": edited(1), "c.txt": "c\n", "d.txt": "d\n"}, "Weekly update")

    ledger = pair.ledger(about=[undone])
    assert ledger.entry(ledger.source.repo.commit(undone)).state == "landed"


def test_a_fork_that_merges_reverts_and_reapplies(pair):
    first, _ = pair.edits(5, 15)
    pair.merge_upstream({"a.txt": edited(5, 15)})
    pair.land({"c.txt": "c\n"})
    revert = pair.fork.commit({"a.txt": edited(15)}, f'Revert "Edit line 5 (#1)"\n\nThis reverts commit {first}.')
    pair.fork.commit({"a.txt": lines()}, 'Revert "Edit line 15 (#2)" (#501)')
    assert [(entry.commit.pr, entry.state) for entry in pair.ledger().entries] == [
        (1, "reverted"),
        (2, "reverted"),
        (3, "pending"),
    ]

    pair.fork.branch("again")
    title = 'Reapply "Edit line 5 (#1)"'
    again = pair.fork.commit({"a.txt": edited(5)}, f"{title}\n\nThis reverts commit {revert}.", "again")
    pair.fork.commit({"a.txt": edited(5)}, f"{title} (#502)", merging=again)

    ledger = pair.ledger(about=[first])
    assert ledger.entry(ledger.source.repo.commit(first)).state == "landed"
    assert [entry.commit.pr for entry in ledger.entries] == [2, 3]


def test_reverting_a_merge_of_upstream_reverts_all_that_it_brought(pair):
    pair.edits(5, 15)
    pair.fork.commit({"own": "x\n"})
    merge = pair.merge_upstream({"a.txt": edited(5, 15)})
    pair.fork.commit({"a.txt": lines()}, f'Revert "Merge upstream"\n\nThis reverts commit {merge}, reversing')

    assert pair.states() == "reverted reverted"


def test_a_backed_out_pick_that_a_merge_brought_again_has_landed(pair):
    (sha,) = pair.edits(5)
    pick = pair.fork.commit({"a.txt": edited(5)}, f"Early\n\n{revisions(sha)}")
    pair.fork.commit({"a.txt": lines()}, f'Revert "Early"\n\nThis reverts commit {pick}.')
    pair.merge_upstream({"a.txt": edited(5)})

    ledger = pair.ledger(about=[sha])
    assert (ledger.entry(ledger.source.repo.commit(sha)).state, ledger.entries) == ("landed", [])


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


@pytest.mark.parametrize(("subject", "pr"), [("A fix (#1)", 1), ("A fix without a PR", None)])
def test_a_decision_outlives_the_hash_of_its_commit(pair, subject, pr):
    old = pair.upstream.commit({"a.txt": edited(5)}, subject)
    decision = Decision(decision="wont-port", commit=old, pr=pr, reason="Not for us.")
    pair.fork.commit({decision.path: decision.to_toml()}, f"[WontPort] '{subject}' (#501)")
    pair.upstream.git("update-ref", "refs/heads/main", pair.root)
    pair.upstream.commit({"b.txt": "x\n"}, "Put before it")
    new = pair.upstream.commit({"a.txt": edited(5)}, subject)

    ledger = pair.ledger(about=[new])
    assert ledger.entry(ledger.source.repo.commit(new)).evidence.reason == "Not for us."
    assert pair.states() == "pending wont-port"

    pair.fork.commit({decision.path: None})
    assert pair.states() == "pending pending"


def test_a_version_in_quotes_is_named(pair):
    (sha,) = pair.edits(5)
    pair.fork.commit({f".reactor/decisions/{sha}.toml": f'version = "1"\ndecision = "defer"\ncommit = "{sha}"\n'})

    with pytest.raises(UsageError, match="version = 1, without quotes"):
        pair.states()


@pytest.mark.parametrize("by_merge", [False, True])
def test_a_fix_that_changed_nothing_is_pending_again_once_its_bug_lands(pair, by_merge):
    bug = pair.land({"a.txt": lines(l5="bug")})
    fix = pair.land({"a.txt": lines()})
    record = f"{skipped(bug, 'failed: a test')}\n{skipped(fix, 'present: picking it changes nothing')}"
    pair.fork.commit({"own": "x\n"}, f"A bundle\n\n{record}")
    assert pair.states() == "left-out landed"

    pair.fork.commit({"a.txt": lines(l5="bug")}, f"Now\n\n{revisions(bug)}", merging=bug if by_merge else None)
    assert pair.states().split()[-1] == "pending"

    pick = pair.fork.commit({"a.txt": lines()}, f"And its fix\n\n{revisions(fix)}")
    assert pair.ledger().entries[-1].evidence.commit == pick


def test_a_change_that_was_found_present_stays_landed_when_the_fork_edits_it(pair):
    older, fix = pair.edits(25, 5)
    pair.fork.commit({"a.txt": edited(5), "own": "x\n"}, f"A bundle\n\n{skipped(fix, 'present')}")
    pair.fork.commit({"a.txt": lines(l5="ours")})
    pair.fork.commit({"a.txt": edited(25, l5="ours")}, f"Now\n\n{revisions(older)}")

    assert pair.states() == "landed landed"


def test_a_blocked_entry_names_only_what_it_still_waits_for(pair):
    first, second, third = pair.edits(5, 15, 25)
    pair.fork.commit({"own": "x\n"}, f"A bundle\n\n{skipped(third, 'blocked: it needs #1, #2, which were left out')}")

    seen = []
    for files, sha in ((edited(5), first), (edited(5, 15), second)):
        pair.fork.commit({"a.txt": files}, f"Now\n\n{revisions(sha)}")
        entry = pair.ledger().entries[-1]
        seen.append((entry.evidence.reason, [commit.pr for commit in entry.waits_for], entry.may_retry))

    assert seen == [("blocked: it needs #2", [2], True), ("blocked: what it waited for has landed since", [], True)]


def test_the_fixes_that_the_fork_lacks(pair):
    merged = pair.land({"b.txt": edited(1)})
    pair.merge_upstream({"b.txt": edited(1)})
    picked, _ = pair.edits(5, 15)
    fix = pair.land({"f4": "4\n"}, body=f"Fixes: {picked[:12]}")
    pair.land({"f5": "5\n"}, body="Follow-up to #3, which the fork lacks.")
    pair.land({"f6": "6\n"}, body="The crash was introduced by #1.")
    pair.land({"f7": "7\n"}, body=f"Fixes: {merged[:12]}")
    pair.fork.commit({"a.txt": edited(5)}, f"Pick\n\n{revisions(picked)}")

    ledger = pair.ledger()
    lacking = {e.commit.pr: [c.pr for c in ledger.missing_follow_ups(e)] for e in ledger.lacking_follow_ups}
    assert (lacking, [entry.commit.pr for entry in ledger.wanted_fixes]) == ({1: [6, 7], 2: [4]}, [4, 6, 7])

    pair.fork.commit({"f4": "4\n"}, f"Pick\n\n{revisions(fix)}")
    assert [entry.commit.pr for entry in pair.ledger().lacking_follow_ups] == [1]


def test_asking_about_one_commit_gives_the_whole_ledgers_answer(pair):
    shas = [pair.land({f"f{n}": f"{n}\n"}, f"Add file number {n}") for n in range(1, 7)]
    shas.append(pair.land({"f7": "7\n"}, "Mend", "Follow-up to #1"))
    decision = Decision(decision="defer", commit=shas[4])
    pair.fork.commit({"f2": "2\n"}, f"Pick\n\n{revisions(shas[1])}")
    pair.fork.commit({"f3": "3\n"}, "Without a word")
    pick = pair.fork.commit({"f4": "4\n"}, f"Pick\n\n{revisions(shas[3])}")
    pair.fork.commit({"f4": None, decision.path: decision.to_toml()}, f"Undo\n\nThis reverts commit {pick}.")
    pair.fork.commit({"f6": "adapted\n", "f2": "edited since\n", "f4": "ours\n"}, "Add file number 6")
    whole = pair.ledger()
    assert pair.states() == "pending landed landed reverted deferred landed? pending"

    for entry in whole.entries:
        narrow = pair.ledger(about=[entry.commit.sha])
        assert narrow.entry(entry.commit) == entry
        assert narrow.follow_ups(entry.commit) == whole.follow_ups(entry.commit)


@pytest.mark.parametrize(
    ("theirs", "ours", "title"),
    [
        (edited(5), [lines(l5="ours")], "A fix"),
        (edited(5), [lines(l25="ours")], "A fix"),
        (edited(5), [lines(l25="ours")], "A fix (#1)"),
        (edited(5), [lines(l5="ours"), lines(l5="ours", l25="ours")], "Stop the crash on empty input"),
        (edited(5), [lines(l5="ours"), lines(l5="ours", l25="ours")], "Manual backport of #1"),
        (edited(5), [lines(l5="ours"), lines(l5="ours", l25="edit 5")], "Like #1, but in another place"),
        (lines().replace("line 5\n", ""), [lines(l5="ours")], "Keep what #1 drops"),
        (edited(5), [edited(5), lines()], "Switch it off again"),
    ],
)
def test_likeness_without_the_change_is_no_evidence(pair, theirs, ours, title):
    pair.land({"a.txt": theirs}, "A fix" if title.startswith("A fix") else "Stop the crash on empty input")
    pair.fork.commits([*(({"a.txt": text}, "Earlier") for text in ours[:-1]), ({"a.txt": ours[-1]}, title)])

    assert pair.states() == "pending"


@pytest.mark.parametrize("repeated_by", ["upstream", "the fork"])
def test_a_subject_that_is_written_again_and_again_tells_nothing(pair, repeated_by):
    title = "Update the pinned compiler"
    if repeated_by == "upstream":
        pair.land({"pin": "1\n"}, title)
        pair.merge_upstream({"pin": "1\n"})
    else:
        pair.fork.commit({"pin": "1\n"}, title)
    pair.land({"pin": "theirs\n"}, title)
    pair.fork.commit({"pin": "ours\n"}, title)

    assert pair.states() == "pending"


def test_an_equal_patch_in_a_look_alike_method_of_one_class(pair):
    def methods(**values):
        return {"twins.py": "class Twins:\n" + textwrap.indent(twins(**values), "    ")}

    pair.land(methods())
    pair.merge_upstream(methods())
    pair.land(methods(first="new"))
    pair.fork.commits([(methods(first="ours"), "Ours"), (methods(first="ours", second="new"), "The other one")])

    assert pair.states() == "pending"


def test_a_squash_without_a_word_lacks_the_pick_that_conflicted(pair):
    pair.edits(5, 15, 25)
    pair.fork.commit({"a.txt": lines(l15="ours")})
    pair.fork.commit({"a.txt": edited(5, 25, l15="ours")}, "Weekly update")

    assert pair.states() == "landed pending landed"


@pytest.mark.parametrize(("kept", "ending"), [(1, SEAL), (5, SEAL), (10, SEAL), (5, "")])
def test_a_squash_that_lost_the_last_rewrites_of_one_line(pair, kept, ending):
    shas = [pair.upstream.commit({"pin": f"version {n}\n"}, "A fix") for n in range(1, 11)]
    pair.fork.commit({"pin": f"version {kept}\n"}, f"Ten\n\n{revisions(*shas)}\n{ending}")

    assert pair.states().split() == ["landed"] * kept + ["pending"] * (10 - kept)


def test_resolving_one_pick_of_a_squash_says_nothing_of_another(pair):
    shas = pair.edits(5, 15, 25)
    pair.fork.commit({"a.txt": lines(l5="ours", l15="ours too")})
    pair.fork.commit({"a.txt": edited(25, l5="both", l15="ours too")}, f"Three\n\n{revisions(*shas)}\n{SEAL}")

    assert pair.states() == "landed? pending landed"


@pytest.mark.parametrize(
    ("before", "resolved", "state"),
    [
        ({"a.txt": None}, {"b.txt": edited(5)}, "landed"),
        ({"own": "x\n"}, {"b.txt": edited(5)}, "landed"),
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
