"""The fork's own CI as the judge, and PRs that merge by themselves."""

import pytest

from tests.support.ci import BROKEN, PROJECT, with_ci
from tests.support.world import check, outcomes

AUTO_MERGE = 'pull_request.auto_merge = "squash"'


def helper(number):
    return {f"helper{number}.c": f"int helper{number}(void) {{ return {number}; }}\n"}


def test_a_green_pick_waits_and_then_merges_at_the_head_that_was_built(make_world):
    world = with_ci(make_world, AUTO_MERGE)
    result = world.backport(world.upstream.land(helper(1)))
    pull = world.fork.only_pull()
    assert (result["tests"]["verdict"], pull.draft, world.fork.statuses[result["commit"]]) == (
        "pending",
        True,
        "pending",
    )
    assert world.run("poll --json").json["results"] == []

    world.ci.build(pull.head)
    after = world.run("poll --json", folder=world.clone).result

    assert (after["tests"]["verdict"], after["commit"]) == ("passed", result["commit"])
    assert (pull.head_sha, pull.merge_commit) == (result["commit"], world.fork.tip())


@pytest.mark.parametrize(("policy", "state"), [("draft", "open"), ("stop", "closed")])
def test_a_red_pick_links_the_failed_check(make_world, policy, state):
    world = with_ci(make_world, f'on_test_failure = "{policy}"', "tests.ci_draft = false")
    result = world.backport(world.upstream.land(BROKEN))
    pull = world.fork.only_pull()
    assert not pull.draft

    world.ci.run_until_quiet()

    assert (pull.state, pull.draft, world.fork.statuses[result["commit"]]) == (state, True, "failure")
    assert f"(https://ci.example.org/{result['commit']})" in pull.body


def test_a_red_bundle_of_16_ends_green_without_its_culprit_in_7_builds(make_world):
    world = with_ci(make_world)
    for number in range(1, 17):
        world.upstream.land(BROKEN if number == 11 else helper(number))
    world.run("cherrypick -n 16")

    world.ci.run_until_quiet()

    pull = world.fork.only_pull()
    assert len(world.ci.builds) <= 7
    assert (pull.draft, world.fork.statuses[world.fork.tip(pull.head)]) == (False, "success")
    assert world.fork.git("rev-list", "--count", f"main..{pull.head}") == "15"
    world.merge_ready()
    assert [pr for pr, state in world.states().items() if state != "landed"] == [11]


def test_a_build_that_failed_by_chance_convicts_nobody(make_world):
    world = with_ci(make_world)
    for number in (1, 2):
        world.upstream.land(helper(number))
    first = world.run("cherrypick -n 2 --json", GIT_COMMITTER_DATE="4000000000 +0000").result
    world.fork.add_check_run(first["commit"], "build", "failure")
    world.event("workflow_run")

    world.ci.run_until_quiet()

    pull = world.fork.only_pull()
    assert (pull.draft, world.fork.git("rev-list", "--count", f"main..{pull.head}")) == (False, "2")


def test_a_waiting_pr_is_not_pushed_again_and_is_no_draft_to_the_queue(make_world):
    world = with_ci(make_world, "watch.max_drafts = 1")
    waiting = world.backport(pull := world.upstream.land(helper(1)))
    world.conflicts_in("x")

    world.run("poll")
    world.backport(pull)

    assert world.fork.tip(waiting["branch"]) == waiting["commit"]
    assert [each.head for each in world.fork.open_pulls()] == ["reactor/main/pr-1", "reactor/main/pr-2"]


def test_a_pass_on_an_older_base_is_built_again_before_it_merges(make_world):
    world = with_ci(make_world, AUTO_MERGE)
    world.backport(world.upstream.land(helper(1)))
    world.fork.commit({"ours.c": helper(1)["helper1.c"]})

    world.ci.run_until_quiet()

    pull = world.fork.only_pull()
    assert (len(world.ci.builds), pull.draft, pull.auto_merge) == (2, True, None)


def test_green_prs_take_turns_with_two_builds_each_and_a_red_one_holds_nobody_up(make_world):
    world = with_ci(make_world, AUTO_MERGE)
    for files in (helper(1), BROKEN, helper(3), helper(4)):
        world.upstream.land(files)
    world.run("poll")

    world.ci.run_until_quiet()

    merged = [pull for pull in world.fork.pulls.values() if pull.merge_commit]
    assert (len(merged), len(world.ci.builds), world.fork.only_pull().head) == (3, 6, "reactor/main/pr-2")
    for pull in merged:
        trees = world.fork.git("rev-parse", f"{pull.merge_commit}^{{tree}}", f"{pull.head_sha}^{{tree}}").split()
        assert trees[0] == trees[1] and pull.head_sha in world.ci.builds
    assert world.run("poll --json").json["results"] == []


def test_a_pr_that_was_red_with_its_base_is_built_again_once_the_target_is_green(make_world):
    world = with_ci(make_world)
    world.fork.commit(BROKEN)
    world.ci.build("main")
    world.backport(world.upstream.land(helper(1)))
    world.ci.run_until_quiet()

    world.fork.commit(PROJECT)
    world.ci.build("main")
    world.run("poll")
    world.ci.run_until_quiet()

    assert (len(world.ci.builds), world.fork.only_pull().draft) == (2, False)


def test_ci_that_never_reports_ends_as_not_tested(make_world):
    world = with_ci(make_world, "tests.ci_timeout = 60")
    world.backport(world.upstream.land(helper(1)), GIT_COMMITTER_DATE="1700000000 +0000")

    tests = world.run("poll --json").result["tests"]

    assert (tests["verdict"], "ci_timeout" in tests["reason"]) == ("not-tested", True)


def test_an_edited_marker_cannot_let_ci_overrule_a_local_failure(make_world):
    world = with_ci(make_world, check("! test -e helper1.c"))
    world.backport(world.upstream.land(helper(1)), expect=4)
    pull = world.fork.only_pull()
    pull.body = pull.body.replace('<!-- reactor {"', '<!-- reactor {"ci": "pending", "')

    world.ci.run_until_quiet()

    assert (pull.draft, world.fork.statuses[world.fork.tip(pull.head)]) == (True, "failure")


def test_a_resolution_by_hand_gets_its_verdict_from_ci_too(make_world):
    world = with_ci(make_world)
    world.conflicts_in("x")
    worktree = world.run("resolve --pr 1 --json").json["worktree"]
    (world.folder / worktree / "x").write_text("both\n")
    result = world.run("continue --json").result
    assert result["tests"]["verdict"] == "pending"

    world.ci.run_until_quiet()

    assert (world.fork.only_pull().draft, world.ci.builds) == (False, [result["commit"]])


def test_a_red_build_goes_back_to_the_resolver_for_its_rounds_and_no_more(make_world):
    count = "echo $REACTOR_ROUND >> $ASKED; echo round $REACTOR_ROUND > twice.c"
    world = with_ci(
        make_world, f"resolver = {{ command = '{count}', rounds = 2, repair = true, pass_env = ['ASKED'] }}"
    )
    world.environment["ASKED"] = str(asked := world.folder / "asked")
    world.backport(world.upstream.land(BROKEN))

    world.ci.run_until_quiet()
    world.fork.commit({"moved": "the target moves\n"})
    world.run("poll")
    world.ci.run_until_quiet()

    assert asked.read_text().split() == ["1", "2"]
    assert world.fork.read(world.fork.only_pull().head, "twice.c") == "round 2\n"


@pytest.fixture
def merging_world(world):
    """Each of two upstream PRs passes alone, and together they fail."""
    world.settings(AUTO_MERGE, check("! test -e f1.txt -a -e f2.txt"))
    world.new_files(2)
    return world


def test_of_two_green_prs_one_merges_and_the_other_is_tested_again(merging_world):
    world = merging_world
    world.fork.required_check_pending = True
    world.run("poll")
    first, second = world.fork.open_pulls()
    assert (first.auto_merge, second.auto_merge) == ("squash", None)

    before = world.fork.tip()
    world.event("push", {"ref": "refs/heads/main", "before": before, "after": world.fork.merge(first)})

    assert (second.draft, second.auto_merge) == (True, None)


def test_a_pr_whose_auto_merge_never_happens_gives_way(merging_world):
    world = merging_world
    world.fork.required_check_pending = True
    world.run("poll")
    first, second = world.fork.open_pulls()
    first.updated = "2020-01-01T00:00:00Z"

    world.run("poll")

    assert (first.auto_merge, second.auto_merge) == (None, "squash")
    assert "merge it by hand" in world.replies()[0] and world.run("poll --json").json["results"] == []


def test_after_a_merge_at_once_the_next_pick_is_tested_on_the_new_tip(merging_world):
    results = merging_world.run("backport --pr 1,2 --json", expect=4).json["results"]

    assert [each["tests"]["verdict"] for each in results] == ["passed", "failed"]
    assert "f2.txt" not in merging_world.fork.paths("main")


def test_a_decision_that_merges_meanwhile_closes_the_picks_pr_or_takes_it_out_of_its_bundle(merging_world):
    world = merging_world
    world.fork.required_check_pending = True
    world.new_files(2)
    world.run("backport --pr 1")
    world.run("backport --pr 3,4 --bundle")
    single, bundle = world.fork.open_pulls()
    refusals = "\n".join(f"Reactor WontPort Revision: {world.upstream.pulls[n].merge_commit}" for n in (1, 3))
    world.fork.commit({"own": "x\n"}, f"Never\n\n{refusals}")

    result = world.event("workflow_run").result

    assert (single.state, bundle.state, outcomes(result)) == ("closed", "open", {4: "clean"})


def test_skipping_the_tests_does_not_hand_a_local_failure_to_ci(make_world):
    world = with_ci(make_world, AUTO_MERGE, check("! test -e helper1.c"))
    pull = world.upstream.land(helper(1))
    red = world.backport(pull, expect=4)

    world.backport(pull, options="--skip-tests")
    world.ci.run_until_quiet()

    assert (world.fork.only_pull().draft, world.fork.statuses[red["commit"]]) == (True, "failure")


def test_a_resolution_that_ci_failed_can_be_mended(make_world):
    world = with_ci(make_world)
    world.conflicts_in("x.c")
    for text in ("broken\n", "int x;\n"):
        worktree = world.run("resolve --pr 1 --json").json["worktree"]
        (world.folder / worktree / "x.c").write_text(text)
        world.run("continue")
        world.ci.run_until_quiet()

    assert (world.fork.only_pull().draft, len(world.ci.builds)) == (False, 2)


def test_a_check_that_fails_only_on_the_whole_is_not_bisected_for_ever(make_world):
    world = with_ci(make_world)
    world.new_files(1)
    world.run("cherrypick")
    pull = world.fork.only_pull()

    for number in range(6):
        if (head := world.fork.tip(pull.head)) not in world.fork.check_runs:
            world.fork.add_check_run(head, "build", "success" if "Probe" in world.fork.message(head) else "failure")
        last = world.run("poll --json", GIT_COMMITTER_DATE=f"400000000{number} +0000")

    assert (last.json["results"], pull.draft, "failed this twice" in pull.body) == ([], True, True)


def test_a_persons_commit_ends_auto_merge_once(merging_world):
    world = merging_world
    world.fork.required_check_pending = True
    world.run("backport --pr 1")
    pull = world.fork.only_pull()
    world.fork.commit({"mine": "x\n"}, "A person's fix", branch=pull.head)

    world.event("status")
    assert pull.auto_merge is None
    pull.auto_merge = "squash"
    world.event("status")
    assert pull.auto_merge == "squash"


def test_a_pick_that_a_resolver_empties_does_not_land_unseen(make_world):
    keep_ours = "git checkout --ours -- $REACTOR_CONFLICTS && git add $REACTOR_CONFLICTS"
    world = with_ci(make_world, AUTO_MERGE, f"resolver.command = '{keep_ours}'")
    world.conflicts_in("x")
    world.upstream.land(helper(2))
    world.run("cherrypick -n 2")

    world.ci.run_until_quiet()

    pull = world.fork.only_pull()
    assert (pull.state, pull.draft, world.fork.statuses[world.fork.tip(pull.head)]) == ("open", True, "success")
    assert "Check that main needs nothing of" in pull.body


def test_a_check_that_only_the_base_had_is_waited_for_while_the_heads_suites_run(make_world):
    world = with_ci(make_world)
    world.fork.add_check_run(world.fork.tip(), "build-arm", "success")
    head = world.ci.build(world.backport(*world.new_files(1))["branch"])
    never_runs = {"status": "queued", "latest_check_runs_count": 0}
    world.fork.check_suites[head] = [never_runs, running := {"status": "in_progress", "latest_check_runs_count": 1}]
    world.run("poll")
    assert world.fork.statuses[head] == "pending"

    running["status"] = "completed"
    world.run("poll")

    assert (world.fork.statuses[head], world.fork.only_pull().draft) == ("success", False)


def test_ci_that_starts_again_on_a_ready_pr_does_not_make_it_a_draft(make_world):
    world = with_ci(make_world)
    head = world.ci.build(world.backport(*world.new_files(1))["branch"])
    world.run("poll")
    again = world.fork.add_check_run(head, "build", None)

    world.run("poll")
    assert not world.fork.only_pull().draft
    again |= {"status": "completed", "conclusion": "success"}
    world.run("poll")

    assert (world.fork.statuses[head], world.fork.only_pull().draft) == ("success", False)


def test_after_update_branch_reactor_says_once_that_it_has_let_go(make_world):
    world = with_ci(make_world)
    branch = world.backport(*world.new_files(1))["branch"]
    world.fork.commit({"moved": "1"}, "Merge main", branch=branch, merging=world.fork.commit({"moved": "1"}))

    world.run("poll")
    world.run("poll")

    assert ["let go" in reply for reply in world.replies()] == [True]


def test_where_ci_was_green_yesterday_and_fails_everything_now_no_pick_is_blamed(make_world):
    world = with_ci(make_world)
    world.new_files(2)
    world.run("cherrypick -n 2")

    for _ in range(5):
        world.fork.add_check_run(world.fork.tip(world.fork.only_pull().head), "build", "failure")
        world.run("poll")

    pull = world.fork.only_pull()
    assert pull.draft and "none of them is blamed" in pull.body and "Skipped Revision" not in pull.body


@pytest.mark.parametrize("command", ["backport --pr 1", "cherrypick -n 1", "merge"])
def test_the_bot_finishes_a_pr_that_a_person_took_from_another_branch_of_upstream(make_world, command):
    world = with_ci(make_world)
    world.upstream.branch("release")
    world.upstream.land(helper(1), branch="release")
    world.run(f"{command} --upstream-branch release")

    world.ci.run_until_quiet()

    pull = world.fork.only_pull()
    assert (pull.draft, world.replies()) == (False, []) and "passed" in pull.body


def test_a_new_clone_gives_the_verdict_on_a_forced_pick_from_off_upstreams_branch(make_world):
    world = with_ci(make_world)
    world.upstream.branch("release")
    sha = world.upstream.commit(helper(1), branch="release")
    world.fork.commit({}, f"Port it\n\nReactor Backport Revision: {sha}")
    world.ci.build(world.run(f"backport --commit-hash {sha} --force --json").result["branch"])

    result = world.run(f"poll --json --config {world.clone}/.reactor/config.toml", folder=world.new_clone("new")).result

    assert (result["tests"]["verdict"], result["pull_request"]["draft"]) == ("passed", False)


@pytest.mark.parametrize(
    ("run", "verdict"), [("true", "passed"), ("exit 1", "not-tested")], ids=["green", "always red"]
)
def test_a_local_check_still_counts_once_ci_is_green(make_world, run, verdict):
    world = with_ci(make_world, check(run, name="local"))
    world.backport(world.upstream.land(helper(1)))
    world.ci.build(world.fork.only_pull().head)

    tests = world.run("poll --json", folder=world.clone).result["tests"]

    assert (tests["verdict"], world.fork.only_pull().draft) == (verdict, verdict != "passed")
    assert "local" in [each["name"] for each in tests["checks"]]
