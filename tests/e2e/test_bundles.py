"""Catching up in order."""

from reactor import limits
from tests.support.suite import endings, with_suite
from tests.support.world import check, lines, outcomes


def test_a_bundle_has_a_commit_for_each_pick_in_upstreams_order(world):
    first, *_ = world.new_files(3)

    result = world.run("backport --pr 3,1,2 --bundle --json").result

    assert result["branch"] == f"reactor/main/bundle-{first.merge_commit[:12]}"
    subjects = world.fork.git("log", "--reverse", "--format=%s", f"main..{result['branch']}").split("\n")
    assert subjects == [f"[Cherry-pick] 'Add f{n} (#{n})'" for n in (1, 2, 3)]
    assert world.fork.only_pull().title.startswith("[Cherry-pick][BUNDLE] ")


def test_it_goes_on_past_a_conflict_and_neither_repeats_nor_sticks(world):
    conflicting = world.conflicting_pull()
    world.upstream.land({"a.txt": lines(l5="upstream's newer")})
    world.new_files(3)

    result = world.run("cherrypick --num-commits 3 --json", expect=3).result

    assert outcomes(result) == {1: "conflict", 2: "blocked", 3: "clean"}
    message, opened = world.fork.message(result["branch"]), world.fork.only_pull()
    assert "This is a cherry-pick of an upstream PR:" in message and "\nReactor Cherry-pick Revision: " in message
    assert f"\nReactor Skipped Revision: {conflicting.merge_commit}\n  Reason: conflict" in message
    assert "it needs #1, which was left out" in opened.body and not opened.draft
    assert outcomes(world.run("cherrypick --num-commits 1 --json").result) == {4: "clean"}
    world.merge_ready()
    assert world.states() == {1: "left-out", 2: "left-out", 3: "landed", 4: "landed", 5: "pending"}
    assert outcomes(world.run("cherrypick --num-commits 9 --json").result) == {5: "clean"}


def test_what_was_left_out_is_taken_once_it_applies(world):
    world.conflicting_pull()
    world.run("cherrypick", expect=3)
    world.merge_ready()
    assert "nothing is pending" in world.run("cherrypick").out
    world.fork.commit({"a.txt": lines()})

    assert outcomes(world.run("cherrypick --json").result) == {1: "clean"}


def test_what_depends_on_a_deferred_commit_is_left_out(world):
    deferred = world.clean_pull()
    world.upstream.land({"a.txt": lines(l5="fixed again")})
    world.new_files(1)
    world.fork.commit({"own": "x\n"}, f"Wait\n\nReactor Defer Revision: {deferred.merge_commit}")

    result = world.run("cherrypick -n 9 --json", expect=3).result

    assert outcomes(result) == {2: "blocked", 3: "clean"}
    assert result["picks"][0]["reason"] == "it needs #1, which is deferred"


def test_a_pr_that_an_open_bundle_holds_is_not_opened_again(world):
    _, second = world.new_files(2)
    world.run("cherrypick -n 2")

    assert world.backport(second)["pull_request"]["number"] == world.fork.only_pull().number


def test_a_pr_and_its_revert_are_shown_as_a_pair(world):
    world.revert(world.upstream, world.clean_pull().merge_commit, 'Revert "A fix (#1)" (#2)')
    world.new_files(1)

    world.run("cherrypick -n 3")

    opened = world.fork.only_pull()
    assert "a pair: reverted by `#2`" in opened.body and "a pair: reverts `#1`" in opened.body
    assert not opened.draft


def test_a_bundle_of_16_with_one_culprit_takes_at_most_10_runs(make_world):
    culprit = 7
    world = with_suite(make_world, good="pass", known="fail")
    for number in range(1, 17):
        world.upstream.land(endings(good="fail") if number == culprit else {f"f{number}": "x\n"})

    result = world.run("cherrypick -n 16 --json", expect=4).result

    assert outcomes(result) == {number: "failed" if number == culprit else "clean" for number in range(1, 17)}
    assert (result["tests"]["verdict"], result["pull_request"]["draft"]) == ("passed", False)
    assert world.fork.read(result["branch"], "cases/good") == "pass\n"
    assert world.runs() <= 10
    world.merge_ready()
    assert "nothing is pending" in world.run("cherrypick").out


def test_from_frontier_passes_over_old_holes(world):
    _, reached, _ = world.new_files(3)
    world.fork.commit({"f2.txt": "2\n"}, f"A pick\n\nReactor Cherry-pick Revision: {reached.merge_commit}")

    def first(options):
        return world.run(f"cherrypick -n 1 --dry-run --json {options}").result["picks"][0]["pr"]

    assert (first(""), first("--from-frontier")) == (1, 3)


def test_from_frontier_passes_over_holes_although_the_fork_has_reverted_merged_commits(world):
    merged = [world.upstream.land({f"old{n}.txt": "x\n"}).merge_commit for n in (1, 2)]
    world.run("merge")
    world.merge_ready("merge")
    for number, sha in enumerate(merged, 1):
        world.fork.commit({f"old{number}.txt": None}, f"Revert it\n\nThis reverts commit {sha}.")
    _, reached, following = (world.upstream.land({f"f{n}.txt": "x\n"}) for n in (1, 2, 3))
    world.fork.commit({"f2.txt": "x\n"}, f"A pick\n\nReactor Cherry-pick Revision: {reached.merge_commit}")

    result = world.run("cherrypick -n 9 --from-frontier --dry-run --json").result

    assert outcomes(result) == {following.number: "clean"}


def test_a_fix_for_a_left_out_commit_follows_it_although_it_changes_nothing_today(world):
    world.fork.commit({"b.txt": "ours\n"})
    world.upstream.land({"a.txt": lines(l5="a bug"), "b.txt": "theirs\n"}, "A feature")
    world.upstream.land({"a.txt": lines()}, "Mend the feature")

    assert outcomes(world.run("cherrypick -n 9 --json", expect=3).result) == {1: "conflict", 2: "blocked"}
    world.merge_ready()
    landing = f"By hand\n\nReactor Backport Revision: {world.upstream.pulls[1].merge_commit}"
    world.fork.commit({"a.txt": lines(l5="a bug"), "b.txt": "both\n"}, landing)

    result = world.run("cherrypick -n 9 --from-frontier --json").result
    assert (outcomes(result), world.fork.read(result["branch"], "a.txt")) == ({2: "clean"}, lines())


def test_running_again_beside_an_open_bundle_opens_no_empty_pr_and_hides_nothing(world):
    world.clean_pull()
    world.upstream.land({"a.txt": lines(l5="fixed again")})
    world.run("cherrypick")

    again = world.run("cherrypick -n 9", expect=3)

    assert "it needs #1, which is open" in again.out and "--extend" in again.out
    assert (len(world.fork.open_pulls()), world.states()) == (1, {1: "open", 2: "pending"})


def test_extend_adds_to_the_open_bundle_and_leaves_older_holes(world):
    _, reached, *_ = world.new_files(5)
    world.fork.commit({"f2.txt": "2\n"}, f"A pick\n\nReactor Cherry-pick Revision: {reached.merge_commit}")
    world.run("cherrypick --from-frontier")

    result = world.run("cherrypick --extend -n 2 --json").result

    assert (list(outcomes(result)), result["pull_request"]["created"]) == ([3, 4, 5], False)
    assert "3 upstream commits" in world.fork.only_pull().title


def test_all_that_a_pick_needs_is_named_and_a_conflict_of_the_forks_own_is_not_called_a_need(world):
    world.fork.commit({"a.txt": lines(l5="ours"), "b.txt": "ours\n", "lib/core.txt": "ours\n"})
    world.upstream.land({"a.txt": lines(l5="one")})
    world.upstream.land({"b.txt": "two\n"})
    world.upstream.land({"a.txt": lines(l5="three"), "b.txt": "three\n"})
    world.upstream.land({"a.txt": lines(l5="four"), "lib/core.txt": "four\n"})

    ran = world.run("cherrypick -n 9 --dry-run --json", expect=3)

    assert outcomes(ran.result) == {1: "conflict", 2: "conflict", 3: "blocked", 4: "conflict"}
    assert [need["pr"] for need in ran.result["picks"][2]["needs"]] == [1, 2]


def test_no_headline_calls_a_bundle_clean_that_left_something_out(world):
    world.conflicting_pull()
    world.new_files(2)

    headline = world.run("cherrypick -n 3", expect=3).out.split("\n")[0]

    assert headline == "2 of 3 commits → main: 1 left out (1 conflict)"
    assert "clean" not in world.fork.only_pull().body.partition("| Upstream")[0]


def test_nothing_is_taken_past_a_barrier_until_it_lands_or_is_refused(world):
    world.settings('paths.barrier = ["llvm.txt"]')
    world.new_files(1)
    (bump,) = world.conflicts_in("llvm.txt")
    world.new_files(1)

    def catch_up(expect):
        return outcomes(world.run("cherrypick -n 9 --json", expect=expect).result)

    assert catch_up(3) == {1: "clean", 2: "conflict", 3: "blocked"}
    world.merge_ready()
    world.fork.commit({"own": "1\n"}, f"Later\n\nReactor Defer Revision: {bump.merge_commit}")
    assert (catch_up(3), world.fork.open_pulls()) == ({3: "blocked"}, [])
    world.fork.commit({"own": "2\n"}, f"Never\n\nReactor WontPort Revision: {bump.merge_commit}")
    assert catch_up(0) == {3: "clean"}


def test_only_the_pick_whose_failure_remains_is_dropped(make_world):
    world = with_suite(make_world, one="pass", two="pass")
    for files in (endings(one="fail"), {"f": "x\n"}, endings(one="pass"), endings(two="fail")):
        world.upstream.land(files)

    result = world.run("cherrypick -n 4 --json", expect=4).result

    assert outcomes(result) == {1: "clean", 2: "clean", 3: "clean", 4: "failed"}


def test_a_check_without_a_report_convicts_no_pick_that_a_later_one_mends(world):
    world.settings(check("! grep -q broken a.txt b.txt"))
    for files in ({"a.txt": "broken\n"}, {"f": "x\n"}, {"a.txt": "mended\n"}, {"b.txt": "broken\n"}):
        world.upstream.land(files)

    result = world.run("cherrypick -n 4 --json", expect=4).result

    assert outcomes(result) == {1: "clean", 2: "clean", 3: "clean", 4: "failed"}


def test_one_message_past_its_limit_leaves_the_schedules_other_picks_in(world):
    world.settings("watch.bundle = true")
    world.upstream.land({"long": "x\n"}, "Long", "x" * (limits.MESSAGE_BYTES + 1))
    world.new_files(1)

    assert outcomes(world.event("schedule").result) == {1: "error", 2: "clean"}


def test_and_blocked_decides_what_a_commit_holds_up_and_undo_takes_all_back(world):
    world.conflicting_pull()
    world.upstream.land({"a.txt": lines(l5="upstream's newer")})
    world.new_files(1)

    world.run("defer --pr 1 --and-blocked --reason Later")
    world.fork.merge(world.fork.only_pull())
    assert world.states() == {1: "deferred", 2: "deferred", 3: "pending"}
    world.run("defer --pr 1 --and-blocked --undo")
    world.fork.merge(world.fork.only_pull())
    assert set(world.states().values()) == {"pending"}


def test_a_barrier_that_is_deferred_takes_its_open_bundle_out_of_review(world):
    world.settings('paths.barrier = ["pin"]')
    world.upstream.land({"pin": "1\n"})
    world.new_files(2)
    world.run("cherrypick -n 9")
    bundle = world.fork.only_pull()
    world.run("defer --pr 1 --reason later")
    world.fork.merge(world.fork.open_pulls()[-1])

    world.run("poll")

    assert bundle.state == "closed"
