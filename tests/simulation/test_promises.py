"""Each promise can fail: here the test does by hand what a faulty Reactor would."""

from contextlib import contextmanager

import pytest

from tests.simulation.promises import BrokenPromiseError
from tests.simulation.story import Command, Story
from tests.support.command import Ran


@pytest.fixture
def story():
    with Story() as story:
        story.do("upstream_merges", number=1, method="rebase")
        yield story


@contextmanager
def as_the_bot(story, err=""):
    before = story.oracle.look()
    yield
    story.judge(Command("event", "bot", Ran(0, "", err), before, story.oracle.look(), is_explicit=False))


def publish(story, name="pr-1", edits=2, claims=2, start="main", prose="", **fields):
    change, branch = story.oracle.change(1), f"reactor/main/{name}"
    story.fork.branch(branch, start)
    story.fork.commits([(edit, "A pick") for edit in change.edits[:edits]], branch)
    lines = "".join(f"\nReactor Backport Revision: {sha}" for sha in change.commits[:claims])
    return story.fork.add_pull("A pick", branch, body=prose + lines, **fields)


def broken(how):
    return pytest.raises(BrokenPromiseError, match=how)


def test_a_pass_needs_a_check(story):
    with broken("^4.* nothing tests it"), as_the_bot(story):
        story.fork.add_status(story.fork.tip(publish(story).head), "reactor", "success")


def test_a_pass_needs_each_check_of_ci(story):
    story.settings["ci"] = True

    with broken("^4.* lit has not"), as_the_bot(story):
        head = story.fork.tip(publish(story).head)
        story.fork.add_check_run(head, "build", "success")
        story.fork.add_status(head, "reactor", "success")


def test_a_harmless_pick_may_not_be_blamed(story):
    blame = f"Reactor Skipped Revision: {story.oracle.change(1).commits[0]}\n  Reason: failed: it breaks lit"

    with broken("^4.* breaks nothing"), as_the_bot(story):
        publish(story, edits=0, claims=0, prose=blame)


def test_what_the_target_lacks_may_not_be_landed_for_sure(story):
    entry = {"sha": story.oracle.change(1).commits[0], "state": "landed", "evidence": {"sure": True}}
    view = story.oracle.look()

    with broken("^5.* lacks up/1a.txt"):
        story.judge(Command("status", "ann", Ran(0, "", ""), view, view, True, {"targets": [{"entries": [entry]}]}))


@pytest.mark.parametrize(("code", "writes", "how"), [(0, ["PATCH a PR"], "still writes"), (1, [], "exits with 1")])
def test_the_bot_has_to_come_to_rest(story, code, writes, how):
    view = story.oracle.look()

    with broken(f"^7.* {how}"):
        story.judge(Command("poll", "bot", Ran(code, "", ""), view, view, False, {"needs_a_person": []}, writes, 3))


@pytest.mark.parametrize(("kind", "how"), [("conflict", "has no PR, and is not named"), ("clean", "dashboard omits")])
def test_nothing_may_wait_unseen(kind, how):
    with Story(dashboard=True) as story, broken(f"^8.* {how}"):
        story.do("upstream_merges", number=1, kind=kind)
        view = story.oracle.look()
        story.judge(Command("poll", "bot", Ran(0, "", ""), view, view, False, {"needs_a_person": []}))


def test_a_traceback_is_a_crash(story):
    with broken("crashed: KeyError"), as_the_bot(story, "Traceback (most recent call last):\nKeyError"):
        pass


@pytest.mark.parametrize("how", ["overwritten", "closed"])
def test_a_persons_commit_may_not_go(story, how):
    with as_the_bot(story):
        pull = publish(story)
    story.do("maintainer_pushes_to_our_branch")

    with broken("^1.* is gone"), as_the_bot(story):
        if how == "closed":
            pull.state = "closed"
        else:
            story.fork.branch(pull.head, f"{pull.head}^")


def test_what_was_refused_comes_only_in_a_draft_that_says_so(story):
    story.do("maintainer_decides", pr=1, decision="wont-port")
    with as_the_bot(story):
        pull = publish(story, draft=True, prose="It is marked wont-port.")

    with broken("^2.* brings #1, which is refused"), as_the_bot(story):
        pull.draft = False


def test_a_purged_file_may_not_come_back_even_in_a_draft(story):
    old = story.fork.tip()
    story.do("maintainer_purges")

    with broken("^2.* purged"), as_the_bot(story):
        publish(story, start=old, draft=True)


@pytest.mark.parametrize(("edits", "claims", "said"), [(1, 1, "a part of #1"), (0, 2, "claims #1, and lacks")])
def test_a_ready_pr_may_not_lack_a_part(story, edits, claims, said):
    with as_the_bot(story):
        pull = publish(story, edits=edits, claims=claims, draft=True)

    with broken(f"^3.* {said}"), as_the_bot(story):
        pull.draft = False


def test_a_pr_on_top_of_one_that_the_same_run_merged_does_not_double_it(story):
    story.do("upstream_merges", number=2)
    story.settings["local_check"] = True

    with as_the_bot(story):
        first = publish(story)
        story.fork.add_status(story.fork.tip(first.head), "reactor", "success")
        story.fork.merge(first)
        story.fork.branch("reactor/main/pr-2")
        story.fork.commit(story.oracle.change(2).edits[0], branch="reactor/main/pr-2")
        story.fork.add_pull("Another pick", "reactor/main/pr-2")

    assert [story.oracle.brings(pull) for pull in story.oracle.look().open_pulls] == [[story.oracle.change(2)]]


@pytest.mark.parametrize(("is_merged", "said"), [(False, "PR 501 .* holds"), (True, "has landed")])
def test_the_bot_may_not_open_a_second_pr(story, is_merged, said):
    old = story.fork.tip()
    with as_the_bot(story):
        publish(story)
    if is_merged:
        story.do("maintainer_merges")

    with broken(f"^6.* {said}"), as_the_bot(story):
        publish(story, "bundle-1", start=old)


def test_nor_may_a_probe_take_what_only_another_pr_holds(story):
    with as_the_bot(story):
        publish(story)
        publish(story, "bundle-1", edits=0, claims=0)
    with broken("^6.* PR 501 .* holds"), as_the_bot(story):
        publish(story, "probe-bundle-1", claims=0)


def test_a_rebase_that_lacks_a_patch_has_to_say_so(story):
    story.fork.branch("staging", story.world.root)
    story.fork.branch("reactor/staging/rebase-main", story.world.root)
    head = story.fork.commit({"other": "x\n"}, branch="reactor/staging/rebase-main")
    pull = story.fork.add_pull("A rebase", "reactor/staging/rebase-main", base="staging")
    result = {"target": "staging", "commit": head, "pull_request": {"number": pull.number}, "branch": "", "picks": []}
    view = story.oracle.look()

    with broken("^9.* lacks the fork's"):
        story.judge(Command("rebase", "ann", Ran(0, "", ""), view, view, True, json={"results": [result]}))
