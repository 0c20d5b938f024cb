"""Schedules and dispatches: the queue, its limits, and its upkeep."""

import pytest

from tests.support.pausing import go_on, pause
from tests.support.suite import endings, with_suite
from tests.support.world import check, lines


def opened(world):
    return {pull.head.removeprefix("reactor/main/"): pull.draft for pull in world.fork.open_pulls()}


@pytest.mark.parametrize("name", ["schedule", "repository_dispatch", "workflow_dispatch"])
def test_each_trigger_takes_all_that_upstream_has_merged(world, name):
    world.new_files(2)
    outputs, summary = world.folder / "outputs", world.folder / "summary"

    world.event(name, GITHUB_OUTPUT=str(outputs), GITHUB_STEP_SUMMARY=str(summary))

    assert opened(world) == {"pr-1": False, "pr-2": False}
    assert "pull-requests=[501, 502]\n" in outputs.read_text() and "/pull/502" in summary.read_text()


@pytest.mark.parametrize(
    ("name", "payload"),
    [
        ("repository_dispatch", {"client_payload": {"pr": 2}}),
        ("workflow_dispatch", {"inputs": {"pr": "#2", "target": ""}}),
    ],
)
def test_a_dispatch_may_name_prs(world, name, payload):
    world.new_files(2)

    world.event(name, payload)

    assert list(opened(world)) == ["pr-2"]


def test_watch_selects_by_age_path_and_title(world):
    old = world.upstream.land({"lib/1": "x\n"}, "Fix, too old")
    for path, title in (("lib/2", "FIX wanted"), ("lib/3", "A feature"), ("4", "Fix elsewhere")):
        world.upstream.land({path: "x\n"}, title)
    world.settings(f'[watch]\nsince = "{old.merge_commit}"\npaths = ["lib/**"]\ntitle = "(?i)fix"')

    world.event("schedule")

    assert list(opened(world)) == ["pr-2"]


def test_a_rebase_merged_pr_is_one_backport(world):
    world.upstream.land_series([({"one": "1\n"}, "First"), ({"two": "2\n"}, "Second")], "rebase")

    assert len(world.event("schedule").result["picks"]) == 2


def test_drafts_are_counted_apart_and_a_quiet_run_is_cheap(world):
    world.settings("[watch]\nmax_open = 2\nmax_drafts = 1")
    world.conflicting_pull("a.txt")
    world.conflicting_pull("b.txt")
    world.new_files(3)

    world.event("schedule")
    assert opened(world) == {"pr-1": True, "pr-3": False, "pr-4": False}
    world.github.calls.clear()
    assert world.event("schedule").json["results"] == []
    assert len(world.github.calls) <= 3 and world.github.writes() == []

    world.merge_ready()
    world.event("schedule")
    assert opened(world) == {"pr-1": True, "pr-5": False}
    assert world.fork.branches() == ["main", "reactor/main/pr-1", "reactor/main/pr-5"]


def test_red_picks_neither_pass_the_limit_nor_jam_the_queue(make_world):
    world = with_suite(make_world, "[watch]\nmax_open = 1\nmax_drafts = 1", good="pass")
    world.upstream.land(endings(one="fail"))
    world.upstream.land(endings(two="fail"))
    world.new_files(1)

    world.event("schedule")

    assert opened(world) == {"pr-1": True, "pr-3": False}


def test_a_pick_waits_for_its_prerequisites_open_pr(world):
    world.clean_pull()
    world.upstream.land({"a.txt": lines(l5="fixed again")})

    for expected in ("pr-1", "pr-2"):
        world.event("schedule")
        assert opened(world) == {expected: False}
        world.merge_ready()


def test_when_the_target_moves_drafts_are_picked_again_and_arrived_prs_closed(world):
    world.conflicting_pull()
    world.new_files(1)
    world.event("schedule")
    assert opened(world) == {"pr-1": True, "pr-2": False}
    world.fork.commit({"a.txt": lines(), "f2.txt": "2\n"})

    world.event("schedule")

    assert opened(world) == {"pr-1": False}
    assert "has this change by now" in world.replies()[0]


def test_a_conflict_draft_is_pushed_again_only_if_its_conflict_has_changed(world):
    world.conflicting_pull()
    pushed = world.event("schedule").result
    world.fork.commit({"elsewhere": "x\n"})
    world.github.calls.clear()
    assert (world.event("schedule").json["results"], world.github.writes()) == ([], [])

    world.fork.commit({"a.txt": lines(l5="the fork's own", l25="far from the conflict")})
    world.event("schedule")
    assert world.fork.tip(pushed["branch"]) == pushed["commit"]

    world.fork.commit({"a.txt": lines(l5="the fork's newest")})
    world.event("schedule")
    assert "the fork's newest" in world.fork.read(pushed["branch"], "a.txt")


def test_a_watch_of_bundles_opens_one_at_a_time(world):
    world.settings("[watch]\nbundle = true\nbundle_size = 2")
    world.new_files(3)

    assert len(world.event("schedule").result["picks"]) == 2
    assert world.event("schedule").json["results"] == []
    world.merge_ready()
    assert [pick["pr"] for pick in world.event("schedule").result["picks"]] == [3]


def test_a_dry_run_writes_nothing(world):
    world.new_files(1)

    assert world.event("schedule", command="event --json --dry-run").result["outcome"] == "clean"
    assert (world.fork.branches(), world.github.writes()) == (["main"], [])


def test_an_event_that_is_not_handled_is_a_bad_call(world):
    assert "does not handle" in world.event("pull_request_target", expect=2).err
    assert "GITHUB_EVENT_NAME" in world.run("event", expect=2).err


def test_a_deleted_branch_in_targets_is_an_error_that_stops_no_other_target(world):
    world.settings('targets = ["release/gone", "main"]')
    world.clean_pull()

    polled = world.run("poll --json", expect=2)

    assert (polled.json["error"]["code"], world.states("-t main")) == ("no-target", {1: "open"})
    assert "has no branch release/gone" in polled.text


def test_a_poll_of_a_branch_that_does_not_exist_polls_no_other(world):
    world.clean_pull()

    assert "has no branch mian" in world.run("poll --target mian", expect=2).text
    assert world.fork.open_pulls() == []


def test_a_target_whose_name_looks_like_a_decision_keeps_its_limit(world):
    world.fork.branch("decision-tree")
    world.settings('targets = ["decision-tree"]\nwatch.max_open = 1')
    world.new_files(3)

    for _ in range(2):
        world.run("poll")

    assert world.fork.only_pull().head == "reactor/decision-tree/pr-1"


def test_a_fix_for_what_the_fork_has_is_taken_past_the_filters_if_asked(world):
    (feature,) = world.new_files(1)
    world.fork.commit({"f1.txt": "1\n"}, f"Take it\n\nReactor Backport Revision: {feature.merge_commit}")
    world.upstream.land({"f1.txt": "mended\n"}, "Mend it", f"Fixes: {feature.merge_commit[:12]}")
    world.new_files(1)
    world.settings('watch.paths = ["lib/**"]')
    assert world.run("poll --json").json["results"] == []

    world.settings('watch.paths = ["lib/**"]\nwatch.follow_ups = true')
    world.run("poll")

    assert list(opened(world)) == ["pr-2"]


def labelled(world, files, title):
    return world.fork.land(files, title, labels=["backport release"])


def test_two_stacked_prs_of_one_push_arrive_together(world):
    world.fork.branch("release")
    before = world.fork.tip()
    labelled(world, {"a.txt": lines(l5="first")}, "First")
    labelled(world, {"a.txt": lines(l5="second")}, "Second")

    world.event("push", {"ref": "refs/heads/main", "before": before, "after": world.fork.tip()})

    pull = world.fork.only_pull()
    assert (pull.base, pull.draft, world.fork.read(pull.head, "a.txt")) == ("release", False, lines(l5="second"))


def test_a_label_that_no_push_told_of_is_acted_on_once(world):
    for branch in ("release", "next"):
        world.fork.branch(branch)
    world.fork.land({"a.txt": lines(l5="fixed")}, "A fix [skip ci]", branch="next", labels=["backport release"])

    world.event("schedule")
    pull = world.fork.only_pull()
    assert pull.base == "release" and "[skip ci]" not in world.fork.message(pull.head)
    pull.state = "closed"
    assert world.event("schedule").json["results"] == []


def test_a_push_of_many_commits_costs_a_few_calls(world):
    before = world.fork.tip()
    after = world.fork.commits([({"n": f"{n}\n"}, f"Change {n}") for n in range(300)])
    world.github.calls.clear()

    world.event("push", {"ref": "refs/heads/main", "before": before, "after": after})

    assert len(world.github.calls) <= 2


def test_a_bundle_that_only_records_a_conflict_does_not_hold_the_next_one_up(world):
    world.settings("watch.bundle = true", 'pull_request.auto_merge = "squash"', check("true"))
    world.conflicts_in("x")
    world.run("poll")
    record = world.fork.only_pull()
    world.new_files(1)

    world.run("poll")

    assert (world.states(), world.fork.open_pulls()) == ({1: "left-out", 2: "landed"}, [record])
    assert world.run("poll --json").json["results"] == []


@pytest.mark.parametrize("waits", ["for a person", "for a required check", "with a resolution by hand"])
def test_a_ready_pr_whose_pick_upstream_reverts_becomes_a_draft_with_no_push(world, waits):
    world.fork.required_check_pending = True
    world.settings('pull_request.auto_merge = "squash"' if "check" in waits else "", check("true"))
    if "hand" in waits:
        picked = world.conflicting_pull()
        go_on(world, pause(world, "backport --pr 1"), expect=0)
    else:
        world.backport(picked := world.clean_pull())
    pull = world.fork.only_pull()
    head = world.fork.tip(pull.head)
    world.upstream.land({"a.txt": lines()}, "Take it back", f"This reverts commit {picked.merge_commit}.")

    world.run("poll")

    assert (pull.draft, pull.auto_merge, world.fork.tip(pull.head)) == (True, None, head)
    assert "Upstream reverted #1" in "".join([pull.body, *world.replies()])
    pull.draft = False
    assert world.run("poll --json").json["results"] == [] and not pull.draft


@pytest.mark.parametrize("is_pruned", [False, True])
@pytest.mark.parametrize("command", ["poll", "cherrypick -n 1"])
def test_a_pr_whose_commit_upstream_has_purged_does_not_merge(world, command, is_pruned):
    world.fork.commit({".reactor/config.toml": f'pull_request.auto_merge = "squash"\n{check("true")}'})
    world.fork.required_check_pending = True
    world.upstream.commit({"leak": "x\n"})
    world.run(command)
    world.upstream.branch("main", world.root)
    if is_pruned:
        world.upstream.git("gc", "--quiet", "--prune=now")
    folder = world.new_clone("other")

    world.run("poll", folder=folder)

    (pull,) = world.fork.pulls.values()
    assert (pull.draft and not pull.auto_merge) if is_pruned else pull.state == "closed"
    assert ("cannot be picked again" if is_pruned else "rewritten its history") in world.replies()[0]
    world.github.calls.clear()
    world.run("poll", folder=folder)
    assert world.github.writes() == []


def test_a_forced_pick_is_neither_closed_nor_pushed_again_for_the_claim_that_it_overrides(world):
    pull = world.clean_pull()
    world.fork.commit({}, f"Port it\n\nReactor Backport Revision: {pull.merge_commit}")
    forced = world.backport(pull, options="--force")
    world.fork.commit({"elsewhere": "x\n"})

    world.run("poll")

    assert (world.fork.only_pull().state, world.fork.tip(forced["branch"])) == ("open", forced["commit"])


def test_a_draft_that_would_turn_ready_waits_for_a_place(world):
    world.settings("watch.max_open = 1")
    world.conflicting_pull()
    world.new_files(1)
    world.run("poll")
    world.fork.commit({"a.txt": lines()}, "Give the tuning up")

    world.run("poll")
    assert opened(world) == {"pr-1": True, "pr-2": False}

    world.merge_ready()
    world.run("poll")
    assert opened(world) == {"pr-1": False}
