"""Forks that carry a line of patches."""

import subprocess
from pathlib import Path

from tests.support.ci import with_ci
from tests.support.world import check, lines

REBASE = "rebase --from main -t next --json"


def without_our_trailers(message):
    return "\n".join(line for line in message.split("\n") if not line.startswith("Reactor-")).strip()


def commits_of(world, branch, base="next"):
    return world.fork.git("rev-list", "--reverse", f"{base}..{branch}").split()


def outcomes(result):
    return [pick["outcome"] for pick in result["picks"]]


def test_the_forks_commits_go_onto_upstreams_tip_with_their_authors_and_messages(world):
    messages = ["Build on Windows\n\n# Why\nFixes #3\n\nSigned-off-by: A <a@example.org>", "Name: a subject alone"]
    own = [world.fork.commit({f"own{n}": "x\n"}, message) for n, message in enumerate(messages)]
    (last,) = world.new_files(1)

    result = world.run(REBASE).result

    pull = world.fork.only_pull()
    copies = commits_of(world, pull.head)
    assert (world.fork.tip("next"), world.fork.tip("main")) == (last.merge_commit, own[-1])
    assert [without_our_trailers(world.fork.message(copy)) for copy in copies] == messages
    author = ("log", "-1", "--format=%an %ae %ad")
    assert world.fork.git(*author, copies[0]) == world.fork.git(*author, own[0])
    assert "Signed-off-by" in world.fork.git("log", "-1", "--format=%(trailers)", copies[0])
    assert (pull.base, pull.draft, world.run(REBASE).result["commit"]) == ("next", False, result["commit"])


def test_the_prs_command_finishes_the_rebase_and_a_second_one_replaces_the_trailers(world):
    world.fork.commit({"own": "x\n"}, "Build on Windows")
    world.new_files(1)
    world.run(REBASE)
    pull = world.fork.only_pull()
    world.fork.merge(pull, "rebase")
    command = pull.body.partition("```sh\n")[2].partition("```")[0].replace("origin", str(world.fork.path))

    subprocess.run(["sh", "-c", command], cwd=world.clone, env=world.environment, check=True, capture_output=True)

    assert world.fork.tip("main") == world.fork.tip("next")
    world.new_files(1)
    message = world.fork.message(world.run("rebase --from main -t later --json").result["commit"])
    assert message.count("Reactor-Rebased-From") == message.count("Reactor-Seal") == 1


def test_what_upstream_has_taken_is_dropped_and_listed(world):
    picked = world.upstream.land({"a.txt": lines(l5="upstream's")})
    world.fork.commit({"a.txt": lines(l5="adapted")}, f"Early\n\n(cherry picked from commit {picked.merge_commit})")
    world.fork.commit({"shared": "x\n"}, "Sent upstream")
    world.fork.commit({"own": "x\n"}, "Stays")
    world.upstream.land({"shared": "x\n"})
    world.upstream.land({"shared": "changed since\n"})

    result = world.run(REBASE).result

    assert outcomes(result) == ["present", "present", "clean"]
    dropped = world.fork.only_pull().body.partition("### Dropped")[2]
    assert "upstream has it as #1, without any adaptation" in dropped and "Sent upstream" in dropped


def test_a_patch_that_conflicts_or_fails_makes_a_draft_that_names_it(world):
    world.settings(check("! test -e broken"))
    world.conflicts_in("x")
    world.fork.commit({"broken": "x\n"}, "Breaks")
    world.fork.commit({"own": "x\n"})

    result = world.run(REBASE, expect=4).result

    pull = world.fork.only_pull()
    assert {"conflict", "failed"} < set(outcomes(result)) and pull.draft
    assert "**leaves out 2**" in pull.body and "reactor rebase --from main --target next --pause`" in pull.body


def test_one_command_for_each_conflict_and_the_resolutions_outlive_a_new_patch(world):
    world.conflicts_in("x", "y")
    ran = world.run(f"{REBASE} --pause", expect=3)
    while worktree := ran.json["worktree"]:
        for path in ran.json["stop"]["conflicts"]:
            Path(worktree, path).write_text("both\n")
        ran = world.run("continue --json", expect=None)
    world.fork.commit({"own": "x\n"})

    result = world.run(REBASE).result

    assert [world.fork.read(result["commit"], path) for path in ("x", "y", "own")] == ["both\n", "both\n", "x\n"]
    assert not world.fork.only_pull().draft
    world.fork.merge(world.fork.only_pull(), "rebase")
    assert world.run(REBASE).result["outcome"] == "present"


def test_a_rebase_that_was_published_half_way_goes_on_in_another_clone(world):
    world.fork.commit({"own": "x\n"})
    world.conflicts_in("x")
    world.run(f"{REBASE} --pause", expect=3)
    assert world.run("continue --defer later --json", expect=2).json["error"]["code"] == "usage"
    world.run("continue --publish")
    assert world.fork.only_pull().draft and "Unfinished" in world.fork.only_pull().body

    other = world.new_clone("other")
    Path(world.run(f"{REBASE} --pause", expect=3, folder=other).json["worktree"], "x").write_text("both\n")
    world.run("continue", folder=other)

    assert not world.fork.only_pull().draft


def test_a_dry_run_makes_no_branch_and_the_path_rules_do_not_apply(world):
    world.settings('paths.exclude = ["own"]')
    world.fork.commit({"own": "x\n"})
    first, _ = world.new_files(2)

    result = world.run(f"{REBASE} --dry-run --onto {first.merge_commit}").result

    assert (set(outcomes(result)), world.fork.branches()) == ({"clean"}, ["main"])


def test_bad_calls_change_nothing(world):
    world.fork.branch("next", "main")
    (last,) = world.new_files(1)

    calls = ("--from main -t main", "--from typo -t new", f"--from main -t next --onto {last.merge_commit}")
    codes = [world.run(f"rebase {call} --json", expect=2).json["error"]["code"] for call in calls]

    assert (codes, world.fork.branches()) == (["usage", "no-target", "usage"], ["main", "next"])


def test_the_forks_ci_makes_it_ready(make_world):
    world = with_ci(make_world)
    world.fork.commit({"own": "x\n"})
    world.new_files(1)
    assert world.run(REBASE).result["tests"]["verdict"] == "pending"

    world.ci.run_until_quiet()

    assert not world.fork.only_pull().draft


def test_status_lists_what_the_fork_carries_and_where_that_conflicts(world):
    world.settings("")
    (picked,) = world.new_files(1)
    world.backport(picked)
    world.fork.merge(world.fork.only_pull(), "squash")
    own = world.fork.commit({"a.txt": lines(l5="the fork's")}, "Tune for Windows")
    world.upstream.land({"a.txt": lines(l5="upstream's")})

    (target,) = world.run("status --carried --json").json["targets"]

    assert [(each["sha"], each["subject"]) for each in target["carried"]] == [(own, "Tune for Windows")]
    assert target["carried_conflicts"] == [{"path": "a.txt", "count": 1}]
    assert "Tune for Windows" in world.run("status --carried").out
    world.run(f"status --html {world.folder}/page.html")
    assert "The fork carries 1 commit" in (world.folder / "page.html").read_text()


def test_what_only_a_merge_commit_changed_makes_a_draft_that_names_it(world):
    world.fork.commit({"own": "x\n"})
    for name, edit in (("plain", None), ("edited", "hidden")):
        world.git("pull", "-q", str(world.fork.path), "main")
        world.git("fetch", "-q", str(world.upstream.path), world.upstream.land({name: "x\n"}).merge_commit)
        world.git("merge", "-q", "--no-ff", "--no-commit", "FETCH_HEAD")
        if edit:
            (world.clone / edit).write_text("x\n")
            world.git("add", edit)
        world.git("commit", "-qm", "Merge upstream")
        world.git("push", "-q", str(world.fork.path), "HEAD:main")

    (warning,) = world.run(REBASE).result["warnings"]

    pull = world.fork.only_pull()
    assert f"{world.fork.tip('main')[:12]} has edits of its own in hidden," in warning
    assert pull.draft and "has edits of its own in hidden" in pull.body


def test_review_takes_a_carried_pick_for_the_forks_own_commit(world):
    start, (picked, _) = world.root, world.new_files(2)
    world.backport(picked)
    world.merge_ready("rebase")
    world.run(f"{REBASE} --onto {start}")

    found = world.run(f"review {world.fork.open_pulls()[0].number} --json").json

    assert ([pick["same_as_upstream"] for pick in found["picks"]], found["warnings"]) == ([True], [])


def test_a_patch_that_upstream_took_and_reverted_is_carried_as_a_draft(world):
    world.fork.commit({"sent": "x\n"}, "Sent upstream")
    world.revert(world.upstream, world.upstream.land({"sent": "x\n"}).merge_commit)

    result = world.run(REBASE).result

    assert world.fork.read(result["commit"], "sent") == "x\n"
    assert result["pull_request"]["draft"] and "Yet it still applies" in result["warnings"][0]


def test_a_patch_that_was_undone_and_made_again_is_not_lost_because_upstream_has_it(world):
    for content in ("x\n", None, "x\n"):
        world.fork.commit({"sent": content})
    world.upstream.land({"sent": "x\n"})

    assert world.fork.read(world.run(REBASE).result["commit"], "sent") == "x\n"


def test_a_patch_that_both_sides_took_back_is_dropped_with_its_revert(world):
    for content in ("x\n", None):
        world.fork.commit({"sent": content})
        world.upstream.land({"sent": content})
    world.fork.commit({"own": "x\n"})

    result = world.run(REBASE).result

    assert (outcomes(result), result["pull_request"]["draft"]) == (["present", "present", "clean"], False)


def test_a_refused_commit_in_the_new_base_makes_a_draft_until_it_is_backed_out(world):
    world.new_files(2)
    world.run("wont-port --pr 1 --reason Never")
    world.merge_ready()

    result = world.run(REBASE).result
    assert result["pull_request"]["draft"] and "next has #1, which main has deferred" in result["warnings"][0]

    world.run("backout --pr 1 --reason Never --target next")
    world.merge_ready()
    result = world.run(REBASE).result
    assert not result["pull_request"]["draft"] and "f1.txt" not in world.fork.paths(result["commit"])


def test_the_forks_own_edit_inside_an_early_pick_is_carried(world):
    picked = world.upstream.land({"a.txt": lines(l5="upstream's")})
    both = lines(l5="upstream's", l25="for Windows")
    world.fork.commit({"a.txt": both}, f"Early\n\n(cherry picked from commit {picked.merge_commit})")

    assert world.fork.read(world.run(REBASE).result["commit"], "a.txt") == both


def test_a_rebase_whose_branch_was_deleted_fails_no_poll(make_world):
    world = with_ci(make_world)
    world.fork.branch("topic")
    world.fork.commit({"own": "x\n"}, branch="topic")
    world.ci.build(world.run("rebase --from topic -t next --json").result["branch"])
    world.fork.git("branch", "-D", "topic")

    assert "has no branch topic" in world.run("poll").text


def test_a_rebase_with_no_patch_to_carry_opens_no_pr(world):
    world.new_files(1)

    ran = world.run("rebase --from main -t next")

    assert "main has no commit of its own to carry" in ran.out and world.fork.open_pulls() == []
