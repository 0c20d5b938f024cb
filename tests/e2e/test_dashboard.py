"""The bot names all that needs a person: on its dashboard, in `poll`, and in the step summary."""

import re
import shlex
from pathlib import Path

import pytest

from tests.support.workflow import Workflow
from tests.support.world import check, lines

DASHBOARD = "watch.dashboard = true"


def dashboard(world):
    (issue,) = (each for each in world.fork.written_issues.values() if each.author == "bot")
    return issue


def concerns(ran):
    def numbers(commits):
        return [each["pr"] for each in commits]

    return [(each["kind"], *numbers(each["commits"]), numbers(each["holds_up"])) for each in ran.json["needs_a_person"]]


def test_the_most_urgent_comes_first_and_no_waiting_commit_is_omitted(world):
    world.settings(DASHBOARD, "watch.max_drafts = 1", 'paths.barrier = ["llvm.txt"]')
    landed = world.clean_pull()
    world.backport(landed)
    world.merge_ready()
    world.upstream.land({"a.txt": lines()}, f'Revert "A fix (#{landed.number})"')
    world.fork.commit({"c": "ours\n", "d": "ours\n", "llvm.txt": "ours\n"}, author="Dana <dana@example.org>")
    for files in ({"c": "1\n"}, {"d": "1\n"}, {"d": "2\n"}, {"llvm.txt": "2\n"}, {"e": "1\n"}):
        world.upstream.land(files, "Ask @everyone, and fix #7")

    ran = world.run("poll --json", GITHUB_STEP_SUMMARY=str(world.folder / "summary"))

    assert concerns(ran) == [
        ("reverted", 2, []),
        ("barrier", 6, [7]),
        ("blocker", 4, [5]),
        ("conflict", 3, []),
        ("review", 2, []),
    ]
    body = dashboard(world).body
    assert body.startswith("`main` keeps pace with upstream, but 6 commits wait")
    assert "The fork's side is by `Dana`" in body and "reactor resolve --pr 4 -t main" in body
    assert not re.search("@|#[0-9]", re.sub("`[^`]*`", "", body))
    assert body.rpartition("\n<!--")[0] in (world.folder / "summary").read_text()
    assert "reactor resolve --pr 6 -t main" in ran.err and "Nothing to do" not in world.run("poll").text


def a_back_out_that_conflicts(world):
    world.backport(world.clean_pull())
    world.merge_ready()
    world.fork.commit({"a.txt": lines(l5="tuned since")})
    world.run("backout --pr 1 --reason 'Too slow.'", expect=3)


def a_rebase_that_is_half_way(world):
    world.fork.commit({"own": "x\n"})
    world.conflicts_in("x")
    world.run("rebase --from main -t next --pause", expect=3)
    world.run("continue --publish")


def a_merge_that_conflicts(world):
    world.run(f"merge --to {world.conflicting_pull().merge_commit}", expect=3)


def a_forced_pick_that_conflicts(world):
    pull = world.conflicting_pull()
    world.fork.commit({}, f"Port it\n\nReactor Backport Revision: {pull.merge_commit}")
    world.backport(pull, options="--force", expect=3)


@pytest.mark.parametrize(
    "story",
    [a_back_out_that_conflicts, a_rebase_that_is_half_way, a_merge_that_conflicts, a_forced_pick_that_conflicts],
)
def test_the_command_for_a_draft_finishes_that_very_pr(world, story):
    story(world)
    (draft,) = world.fork.open_pulls()
    world.settings("watch.max_open = 0", "watch.max_drafts = 0")
    concerns = world.run("poll --json").json["needs_a_person"]
    (command,) = (each["command"] for each in concerns if each["pull_request"] == draft.number)

    # Setting the worktree up is all that `resolve` is asked for, so it alone exits with 0 at a stop.
    status = 0 if command.startswith("reactor resolve ") else 3
    stopped = world.run(f"{command.removeprefix('reactor ')} --json", expect=status).json
    for path in stopped["stop"]["conflicts"]:
        Path(stopped["worktree"], path).write_text("both\n")
    world.run("continue")

    assert [(pull.number, pull.draft) for pull in world.fork.open_pulls()] == [(draft.number, False)]


def test_the_command_for_a_red_back_out_tests_it_again(world):
    world.backport(*world.new_files(1))
    world.merge_ready()
    world.settings(check("test -e f1.txt"))
    world.run("backout --pr 1 --reason 'Too slow.'", expect=4)

    (concern,) = world.run("poll --json").json["needs_a_person"]

    assert concern["command"] == "reactor backout --pr 1 --reason 'Too slow.' --retest -t main"


def test_the_command_for_a_red_forced_pick_still_forces_it(world):
    (pull,) = world.new_files(1)
    world.fork.commit({}, f"Port it\n\nReactor Backport Revision: {pull.merge_commit}")
    world.settings(check("test ! -e f1.txt"))
    world.backport(pull, options="--force", expect=4)

    (concern,) = world.run("poll --json").json["needs_a_person"]

    assert concern["command"] == "reactor backport --pr 1 --force --retest -t main"


def test_a_pr_that_holds_no_waiting_commit_is_named_by_its_title(world):
    world.settings(DASHBOARD)
    world.fork.commit({"own": "x\n"})
    world.run("rebase --from main -t next")

    title = world.fork.only_pull().title

    assert title in world.run("poll").out
    assert f"`{title}`" in dashboard(world).body


def test_a_command_on_it_works(world):
    world.settings(DASHBOARD, "watch.max_drafts = 0")
    world.conflicting_pull()

    (concern,) = world.run("poll --json").json["needs_a_person"]

    assert world.run(f"{shlex.join(shlex.split(concern['command'])[1:])} --json").json["stop"]["pr"] == 1


def test_it_is_edited_only_when_its_subject_has_changed(world):
    world.settings(DASHBOARD)
    world.conflicting_pull()
    world.run("poll")
    world.fork.commit({"elsewhere": "x\n"})
    dashboard(world).state = "closed"
    world.github.calls.clear()

    world.run("poll")
    assert world.github.writes() == []

    world.new_files(1)
    world.run("poll")
    assert dashboard(world).state == "open" and "`#2`" in dashboard(world).body


def test_a_strangers_issue_with_the_mark_is_not_taken(world):
    world.settings(DASHBOARD)
    theirs = world.fork.add_issue("Backport dashboard", "<!-- reactor dashboard [] -->", "stranger")

    world.run("poll")

    assert theirs.body == "<!-- reactor dashboard [] -->" and "up to date" in dashboard(world).body


def test_without_issues_the_run_says_so_once_and_goes_on(world):
    world.settings('targets = ["main", "release"]', DASHBOARD)
    world.fork.branch("release")
    world.fork.has_issues = False
    world.clean_pull()

    assert world.run("poll").text.count("issues are switched off") == 1
    assert len(world.fork.open_pulls()) == 2


def test_a_run_for_one_target_keeps_the_others(world):
    world.settings(DASHBOARD)
    world.fork.branch("release")
    world.run("poll -t main")
    world.run("poll -t release")
    both = dashboard(world).body

    world.run("poll -t main")

    assert dashboard(world).body == both and "`main` is up" in both and "`release` is up" in both


def test_neither_a_dry_run_nor_the_default_settings_write_one(world):
    world.run("poll")
    world.settings(DASHBOARD)
    world.run("poll --dry-run")

    assert world.fork.written_issues == {}


def test_in_phases_the_last_job_that_runs_writes_it(world):
    world.fork.commit({".reactor/config.toml": f"{DASHBOARD}\nwatch.max_drafts = 0\n"})
    world.conflicting_pull()
    assert Workflow(world).plan["publish"] is False and "`#1`" in dashboard(world).body

    world.new_files(1)
    Workflow(world).finish()

    assert f"[PR {world.fork.only_pull().number}]" in dashboard(world).body


@pytest.mark.parametrize("setting", ['on_test_failure = "stop"', "watch.max_drafts = 0"])
def test_a_red_pick_with_no_pr_is_named_and_no_machine_tests_it_again(world, setting):
    settings = "\n".join([setting, DASHBOARD, check(f"echo >> {world.folder}/runs; test ! -e f1.txt")])
    world.fork.commit({".reactor/config.toml": settings})
    world.new_files(1)
    world.run("poll")
    runs = (world.folder / "runs").read_text()

    again = world.run("poll --json", folder=world.new_clone("other"), REACTOR_CACHE_DIR=str(world.folder / "new"))

    assert concerns(again) == [("red", 1, [])] and again.json["results"] == []
    assert (world.folder / "runs").read_text() == runs and world.fork.branches() == ["main"]
    world.fork.commit({"elsewhere": "x\n"})
    assert len(world.run("poll --json").json["results"]) == 1


def test_a_resolver_that_failed_is_asked_again_only_for_another_conflict(world):
    world.settings('on_conflict = "stop"', f'resolver.command = "echo >> {world.folder}/asked; false"')
    world.conflicting_pull()
    world.run("poll")
    world.fork.commit({"elsewhere": "x\n"})
    assert concerns(world.run("poll --json")) == [("conflict", 1, [])]
    assert (world.folder / "asked").read_text() == "\n"

    world.fork.commit({"a.txt": lines(l5="the fork's newest")})
    world.run("poll")

    assert (world.folder / "asked").read_text() == "\n\n"


def test_max_age_counts_what_is_watched_and_undecided(world):
    first, _ = world.new_files(2)
    assert [each["pr"] for each in world.run("status --max-age 30 --json", 5).json["targets"][0]["overdue"]] == [1, 2]
    world.run("status --max-age 100000")

    world.settings(f'watch.since = "{first.merge_commit}"')
    assert "Waiting for more than 30 days: #2\n" in world.run("status --max-age 30", 5).out
    world.run("defer --pr 2 --reason Later")
    world.merge_ready()
    world.run("status --max-age 30")


def test_merged_markers_come_first_and_a_persons_draft_is_stuck(world):
    world.backport(world.conflicting_pull(), expect=3)
    world.fork.merge(world.fork.only_pull(), "squash")
    world.backport(*world.new_files(1))
    world.fork.only_pull().draft = True

    assert concerns(world.run("poll --json")) == [("markers", 1, []), ("stuck", 2, [])]
    assert "conflict markers in a.txt" in world.run("status --all").out


def test_the_command_for_a_pick_that_needs_a_refused_one_adapts_it(world):
    world.upstream.land({"a.txt": lines(l5="one")})
    world.upstream.land({"a.txt": lines(l5="two")})
    world.run("wont-port --pr 1 --reason 'Not for us.'")
    world.merge_ready()
    world.settings("watch.max_drafts = 0")

    ran = world.run("poll --json")

    assert [each["command"] for each in ran.json["needs_a_person"]] == ["reactor resolve --pr 2 -t main"]
    assert "reactor resolve --pr 2 -t main" in world.run("status --blockers").out
