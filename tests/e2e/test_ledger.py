"""What became of each upstream commit, read from histories in the forms that real forks have."""

import pytest

from tests.support.world import lines

PICK = "[beta] [Cherry-pick] 'Add f1 (#1)' (#900)"
LINE = "Reactor Backport Revision: {a}"
BUNDLE = "[beta] [Cherry-pick][BUNDLE] Cherry-pick 3 upstream PRs"


def states_after(world, *messages):
    """The messages say what they like; the files that their commits change prove nothing."""
    shas = dict(zip("abc", (pull.merge_commit for pull in world.new_files(3)), strict=True))
    shas |= {"short": shas["a"][:10], "damaged": shas["a"][:8] + "0" * 32}
    for number, message in enumerate(messages):
        shas["last"] = world.fork.commit({f"own{number}": "x\n"}, message.format(**shas))
    return " ".join(world.states().values())


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        ([f"A squash\n\n{LINE}\n\nMore text"], "landed pending pending"),
        (["Short\n\nReactor Cherry-pick Revision: {short}"], "landed pending pending"),
        (["Damaged\n\nReactor Backport Revision: {damaged}"], "landed pending pending"),
        (["Picked\n\n(cherry picked from commit {b})"], "pending landed pending"),
        (
            [f"Three\n\n{LINE}\nReactor Defer Revision: {{b}}\nReactor WontPort Revision: {{c}}"],
            "landed deferred wont-port",
        ),
        ([f"{BUNDLE} (#1 #3) (#2)"], "landed pending landed"),
        (
            [f"{BUNDLE} (#900)\n\nPicked (1):\n- #1 needs #3\n\nDeferred (1):\n- #2 (after #3)"],
            "landed deferred pending",
        ),
        (
            [f"{BUNDLE}\n\n### Picked (2)\n#7 x: y; #1 z\n### Deferred (1)\n- **T1** (why): #2 w\n### Notes\n- #3 v"],
            "landed deferred pending",
        ),
        ([f"{BUNDLE} (#1 and 1 more)\n\n- #2 Add f2, unlike #3"], "landed landed pending"),
        ([f"{BUNDLE} (#1 and 1 more)\n\n- #2 Add f2\n\nLater:\n- #3 Add f3"], "landed pending pending"),
        ([f"{BUNDLE} (#1 {'#777 ' * 50}#2"], "landed pending pending"),
        (
            [
                f"{BUNDLE}\n\n- [1] PR #1 'Add f1' — CLEAN\n- [2] PR #2 'Add f2' — DEFERRED\n\n"
                "Reactor-Bundle: 2\nReactor Cherry-pick Revision: {b}"
            ],
            "landed deferred pending",
        ),
        (["Our own work (#1)\n\nLike #2, see {c}.\n> Reactor Backport Revision: {c}"], "pending pending pending"),
        ([f"{PICK}\n\n{LINE}", "Undo it\n\nThis reverts commit {last}."], "reverted pending pending"),
        ([f"{PICK}\n\n{LINE}", f'Back out "{PICK}" (#901)'], "reverted pending pending"),
        ([f"{PICK}\n\n{LINE}\n\nDifferential Revision: D12", "Revert D12: cut ti"], "reverted pending pending"),
        ([f"{PICK}\n\n{LINE}", f'Revert "{PICK}"', f'Revert "Revert "{PICK}""'], "landed pending pending"),
        ([f"{PICK}\n\n{LINE}", f'Back out "{PICK}"', f"Again\n\n{LINE}"], "landed pending pending"),
        (["Wait\n\nReactor Defer Revision: {a}", f"Now\n\n{LINE}"], "landed pending pending"),
    ],
)
def test_the_forms_of_a_forks_messages(world, messages, expected):
    assert states_after(world, *messages) == expected


def test_a_pick_that_left_no_word_is_found_by_its_patch(world):
    world.new_files(2)
    commit = world.fork.commit({"f2.txt": "2\n"}, "Reworded")

    first, second = (entry["evidence"] for entry in world.status()["entries"])

    assert (first, second) == (None, {"kind": "patch-id", "commit": commit, "sure": True})


def test_a_fork_that_merges_upstream(world):
    _, second, third = world.new_files(3)
    world.fork.commit({"own": "x\n"})
    world.fork.git("fetch", "-q", world.upstream.path, "main")
    world.fork.commit({"f1.txt": "1\n", "f2.txt": "2\n"}, "Merge upstream", merging=second.merge_commit)

    status = world.status()

    assert (status["pin"], [entry["sha"] for entry in status["entries"]]) == (second.merge_commit, [third.merge_commit])
    assert world.status("--pr 1")["entries"][0]["evidence"]["kind"] == "ancestry"
    assert world.backport(second)["outcome"] == "present"


def test_a_fork_that_rebases_on_upstream(world):
    first, _ = world.new_files(2)
    world.fork.commit({"own": "x\n"})
    assert world.states() == {1: "pending", 2: "pending"}
    world.upstream.git("push", "-qf", world.fork.path, f"{first.merge_commit}:refs/heads/main")
    world.fork.commit({"own": "x\n"})

    assert world.states() == {2: "pending"}


def test_unrelated_histories_need_the_base_setting(world):
    world.new_files(2)
    world.fork.git("update-ref", "refs/heads/main", world.fork.git("commit-tree", "-m", "Import", "main^{tree}"))
    assert "base = " in world.run("status", expect=2).err

    world.settings(f'base = "{world.root}"')

    assert world.states() == {1: "pending", 2: "pending"}


def test_only_the_forks_own_prs_count(world):
    first, second = world.new_files(2)
    world.backport(first)
    body = f"Reactor Backport Revision: {second.merge_commit}"
    world.fork.add_pull("Mine", "reactor/main/pr-2", body=body, head_repository="stranger/fork")

    assert world.states() == {1: "open", 2: "pending"}


@pytest.mark.parametrize(("method", "keep"), [("squash", "body"), ("squash", "nothing"), ("merge", ""), ("rebase", "")])
def test_a_pick_has_landed_however_its_pr_was_merged(world, method, keep):
    world.new_files(2)
    world.run("backport --pr 1,2 --bundle")
    world.merge_ready(method, keep)

    assert world.states() == {1: "landed", 2: "landed"}


def test_the_pin_stops_at_a_hole_and_the_frontier_does_not(world):
    shas = [pull.merge_commit for pull in world.new_files(4)]
    world.upstream.commits([({"late": f"{hour}\n"}, "Later") for hour in range(48)])
    world.fork.commit({"own": "x\n"}, "Two\n\n" + "\n".join(f"Reactor Cherry-pick Revision: {shas[n]}" for n in (0, 2)))

    status = world.status()

    assert (status["pin"], status["frontier"], status["lag_days"]) == (shas[0], shas[2], 2)
    assert status["counts"] == {"landed": 2, "pending": 50}


def test_the_forecast_and_the_filters(world):
    world.conflicting_pull()
    world.upstream.land({"lib/new.txt": "x\n"}, author="Kim Example <kim@example.org>")
    world.upstream.land({"b.txt": lines(l1="held")})
    world.fork.commit({"b.txt": lines(l1="held", l20="and more")})

    assert [entry["forecast"] for entry in world.status("--forecast")["entries"]] == ["conflict", "clean", "empty"]
    assert list(world.states("--path lib/")) == list(world.states("--author kim")) == [2]
    assert world.states("--state landed") == {}
    assert "main: 3 pending" in world.run("sync-gap").out
    assert "no state" in world.run("status --state lost", expect=2).err


def test_a_damaged_cache_is_a_miss(world):
    world.new_files(1)
    world.fork.commit({"f1.txt": "1\n"}, "Reworded")
    world.status()
    caches = list((world.clone / ".git/reactor/cache").iterdir())
    for cache in caches:
        cache.write_text("[")

    assert caches and world.states() == {1: "landed"}
