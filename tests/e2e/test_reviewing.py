"""What a reviewer is shown, in the PR and by `reactor review`."""

from pathlib import Path

import pytest

from tests.support.pausing import go_on, pause
from tests.support.world import lines


def review(world, number=501, **more):
    return world.run(f"review {number} --json", **more).json


def test_a_bundle_opens_with_what_needs_eyes_and_whose_work_it_is(world):
    world.fork.commit({".reactor/config.toml": 'paths.barrier = ["llvm.txt"]'})
    world.new_files(1)
    world.conflicts_in("x", "y", "z")
    world.upstream.land({"llvm.txt": "2\n"}, "Bump LLVM for @everyone")
    go_on(world, pause(world), "--publish", 0, GIT_COMMITTER_NAME="Ann")
    other = world.new_clone("other")
    go_on(world, pause(world, "cherrypick --extend", folder=other), folder=other, GIT_COMMITTER_NAME="Bob")
    world.run("continue --skip --reason 'We rewrite it first.'", 3, folder=other)

    pull = world.fork.only_pull()
    shown, _, folded = pull.body.partition("<details>")
    assert shown.index("**Barrier:**") < shown.index("### Needs your eyes: 3") < shown.index("### Left out: 1")
    assert "Add x: **resolved** by hand, by `Ann`" in shown and "Add y: **resolved** by hand, by `Bob`" in shown
    assert "-+theirs\n+-ours\n++both in x" in shown and "We rewrite it first." in shown and "`@everyone`" in shown
    assert f"/commit/{world.fork.git('rev-parse', f'{pull.head}^')})" in shown
    assert "Add f1" not in shown and "Add f1" in folded

    found = review(world, folder=world.new_clone("reviewer"))
    assert [(each["pr"], each["same_as_upstream"], each["resolved_by"]) for each in found["picks"]] == [
        (1, True, None),
        (2, False, "hand"),
        (3, False, "hand"),
        (5, True, None),
    ]
    assert "++both in y" in found["picks"][2]["diff"] and found["picks"][0]["diff"] == ""
    assert ([each["pr"] for each in found["left_out"]], found["warnings"]) == ([4], [])
    assert "Resolved by hand (Bob)" in world.run("review 501").out


def test_a_rerun_keeps_the_links_to_the_commits_that_the_branch_has(world):
    world.fork.commit({"a.txt": lines(l4="the fork's own")})
    world.backport(pull := world.clean_pull(), GIT_COMMITTER_DATE="1800000000 +0000")
    world.github.calls.clear()

    world.backport(pull)

    assert world.github.writes() == [] and review(world)["picks"][0]["resolved_by"] == "reactor"


def test_review_believes_the_branch_and_not_the_text(world):
    world.new_files(2)
    world.clean_pull()
    result = world.run("cherrypick -n 3 --json").result
    message = world.fork.message(result["branch"])
    world.fork.branch(result["branch"], f"{result['branch']}~2")
    world.fork.commit({"a.txt": lines(l5="fixed", l9="smuggled")}, message, result["branch"])
    world.fork.commit({"extra": "x\n"}, "Tidy up", result["branch"])

    found = review(world)

    assert [(each["pr"], each["same_as_upstream"]) for each in found["picks"]] == [(1, True), (3, False), (None, False)]
    assert "++smuggled" in found["picks"][1]["diff"] and "++x" in found["picks"][2]["diff"]
    assert "claims" in found["warnings"][0] and "has changed" in found["warnings"][1]


@pytest.mark.parametrize("method", ["squash", "merge", "rebase"])
def test_a_merged_pr_can_be_reviewed_after_its_branch_is_gone(world, method):
    world.new_files(2)
    branch = world.run("cherrypick -n 2 --json").result["branch"]
    world.merge_ready(method)
    world.fork.git("branch", "-D", branch)

    assert [each["pr"] for each in review(world, folder=world.new_clone("other", "-q"))["picks"]] == [1, 2]
    assert review(world, 999, expect=2)["error"]["code"] == "pr-not-found"


def test_a_later_fix_is_named_unless_the_pr_has_it(world):
    first = world.clean_pull()
    fix = world.upstream.land({"b.txt": "mended\n"}, "Mend it", "Fixes a regression from #1.")

    alone = world.run(f"backport --pr {first.number}").out
    together = world.backport(first, fix, options="--bundle")

    assert "upstream later fixed it in #2" in alone and "later fixed [#1]" in world.fork.pulls[501].body
    assert "later fixed" not in together["text"]["body"]


def test_the_brief_for_a_person_is_short_and_starts_with_the_cause(world):
    world.conflicting_pull()
    world.upstream.land({"a.txt": lines(l5="newer still"), "long": "line\n" * 3000})

    brief = Path(pause(world, "backport --pr 2").json["stop"]["brief"]).read_text()

    assert brief.index("Tune the fork") < brief.index("A fix (#1)") < brief.index("<<<<<<<")
    assert brief.count("\n") < 70 and "confident" not in brief and "You may" not in brief


def test_no_risky_pick_of_the_largest_bundle_is_cut(world):
    count = 500
    world.settings('paths.warn = ["risky/*"]')
    world.fork.commit({f"taken/{n}": "ours\n" for n in range(0, count, 5)})
    folders = ("taken", "risky", "risky", "risky", "plain")
    world.upstream.commits([({f"{folders[n % 5]}/{n}": "x\n"}, f"{'Long ' * 30}(#{1000 + n})") for n in range(count)])

    body = world.run("cherrypick -n 500 --dry-run --json", 3).result["text"]["body"]

    shown = body.partition("<details>")[0]
    assert len(body) <= 65_536 and [n for n in range(count) if n % 5 != 4 and f"#{1000 + n}" not in shown] == []


def test_the_review_of_a_merge_shows_its_resolution_and_no_file_that_git_merged(world):
    world.new_files(1)
    world.conflicts_in("x")
    go_on(world, pause(world, "merge"), expect=0)

    (merge,) = review(world, folder=world.new_clone("reviewer"))["picks"]

    assert (merge["pr"], merge["same_as_upstream"], merge["resolved_by"]) == (2, False, "hand")
    assert "++both in x" in merge["diff"] and "f1.txt" not in merge["diff"]


def test_the_review_of_a_merge_names_the_refused_commit_that_it_keeps_out(world):
    world.new_files(3)
    world.run("wont-port --pr 2 --reason 'Not for us.'")
    world.merge_ready()
    world.run("merge")

    found = review(world, 502, folder=world.new_clone("reviewer"))

    assert ([each["resolved_by"] for each in found["picks"]], found["warnings"]) == ([None], [])
    assert [each["pr"] for each in found["left_out"]] == [2]
