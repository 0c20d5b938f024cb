"""`reactor status` as a command and as a comment, on a fork with a forge."""

import re
import shlex

from tests.support.world import lines


def blockers(world):
    numbers = {pull.merge_commit: number for number, pull in world.upstream.pulls.items()}
    found = world.status("--blockers")["blockers"]
    return [(blocker["pr"], [numbers[sha] for sha in blocker["blocks"]]) for blocker in found]


def chain(world):
    """#1 conflicts; #2 builds on it and #3 on #2; #4 stands alone."""
    world.conflicting_pull()
    world.upstream.land({"a.txt": lines(l5="second"), "new.txt": "one\n"})
    world.upstream.land({"new.txt": "two\n"})
    world.new_files(1)


def test_a_commit_that_the_fork_passed_over_is_named_with_the_first_pick_it_holds_up(world):
    world.clean_pull()
    (taken,) = world.new_files(1)
    world.fork.commit({"f2.txt": "2\n"}, f"Pick\n\nReactor Cherry-pick Revision: {taken.merge_commit}")
    first = world.upstream.land({"a.txt": lines(l5="again")})
    world.upstream.land({"a.txt": lines(l5="once more")})

    (blocker,) = world.status("--blockers")["blockers"]
    shown = world.run("status --blockers --upstream triton-lang/triton --remote origin").out

    assert (blocker["pr"], len(blocker["blocks"]), blocker["passed_over"]) == (1, 2, True)
    assert blocker["first_blocked"] == {"pr": 3, "sha": first.merge_commit}
    assert "passed over by an earlier catch-up; the first pick that it holds up is #3" in shown
    assert "reactor backport --pr 1 -t main --with-deps --upstream triton-lang/triton --remote origin" in shown


def test_after_a_catch_up_that_left_commits_out_no_headline_says_that_all_is_well(world):
    chain(world)
    world.run("cherrypick --num-commits 4", expect=3)
    assert blockers(world) == [(1, [2, 3])]
    assert "reactor resolve --pr 1 -t main --bundle" in world.run("status --blockers").out
    world.fork.merge(world.fork.only_pull())

    status = world.status()
    terminal = world.run("status --html ../page.html").out
    world.say("/reactor status")

    assert (status["lag_days"], status["waiting"], status["oldest_waiting"]["pr"]) == (0, 3, 1)
    for text in (terminal, world.replies()[-1], (world.folder / "page.html").read_text()):
        assert "3 commits wait" in text and "the oldest from 20" in text
        assert not re.search(r"\b0 days behind|up to date", text)


def test_conflict_markers_that_were_merged_are_named_everywhere(world):
    world.backport(world.conflicting_pull(), expect=3)
    world.fork.merge(world.fork.only_pull())

    terminal = world.run("status --html ../page.html").out
    world.say("/reactor status")

    assert world.status()["entries"][0]["markers"] == ["a.txt"]
    for text in (terminal, world.replies()[-1], (world.folder / "page.html").read_text()):
        assert re.search(r"#1.* was merged with conflict markers.*a\.txt", text)


def test_a_comment_says_what_upstream_did_with_a_pick_since(world):
    (regretted,) = world.new_files(1)
    world.backport(regretted)
    world.merge_ready()
    revert = world.revert(world.upstream, regretted.merge_commit)

    world.say("/reactor status\n/reactor status 1")

    assert "fixed or reverted upstream since: `#1`." in world.replies()[-1]
    assert f"| `{revert[:12]}` reverts it (missing) |" in world.replies()[-1]


def test_follow_ups_keeps_what_has_landed_and_lacks_a_fix(world):
    buggy, mended, untaken = world.new_files(3)
    fixes = [
        world.upstream.land({f"f{pull.number}.txt": "mended\n"}, "Mend it", f"Fixes: {pull.merge_commit[:12]}")
        for pull in (buggy, mended, untaken)
    ]
    world.backport(buggy, mended, fixes[1], options="--bundle")
    world.merge_ready()

    (entry,) = world.status("--follow-ups")["entries"]
    assert (entry["pr"], entry["evidence"]["sure"]) == (1, True)
    assert entry["follow_ups"] == [{"pr": 4, "sha": fixes[0].merge_commit}]
    assert "fixed 1 landed commit: #1" in world.run("status").out

    command = shlex.split(world.run("status --follow-ups").out.splitlines()[-1].removeprefix("Next: "))
    world.run(shlex.join(command[1:]))
    world.merge_ready()
    assert "No follow-up is missing" in world.run("status --follow-ups").out


def test_a_fork_that_lacks_nothing_gets_a_page_too(world):
    page = world.folder / "status.html"

    world.run(f"status --html {page}")

    assert "All of upstream's commits are in the history" in page.read_text()
