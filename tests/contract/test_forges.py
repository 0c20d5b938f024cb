"""The same stories on the GitHub test server and on a real Gitea, through the command line.

Gitea spends about a CPU second on each repository and each push, so a story here takes one PR through several steps.
"""

from pathlib import Path

import msgspec
import pytest

from reactor.forge.gitea.repository import _Status as GiteaStatus
from tests.support.gitea import Gitea
from tests.support.hosted import git
from tests.support.sites import GiteaSite, GitHubSite
from tests.support.world import check, lines, program

# One worker starts Gitea for all of them.
pytestmark = pytest.mark.xdist_group("gitea")


@pytest.fixture(scope="module")
def gitea(tmp_path_factory):
    server = Gitea(program("gitea"), tmp_path_factory.mktemp("gitea"))
    yield server
    server.close()


@pytest.fixture(params=["github", "gitea"])
def site(request, world):
    return GiteaSite(world, request.getfixturevalue("gitea")) if request.param == "gitea" else GitHubSite(world)


def test_a_pr_is_opened_once_and_stays_closed_after_a_person_closes_it(world, site):
    site.settings('pull_request.labels = ["backport"]', check("true"))
    pull = world.clean_pull()

    first, second = world.backport(pull), world.backport(pull)

    (seen,) = site.pulls()
    assert (seen.title, seen.draft, seen.labels) == ("[Cherry-pick] 'A fix (#1)'", False, ["backport"])
    assert git(site.path, "rev-parse", f"{seen.head}^{{tree}}") == world.cherry_picked_tree(pull.merge_commit)
    assert (site.own_status(first["commit"]), first["warnings"]) == ("success", [])
    assert (second["commit"], second["pull_request"]) == (first["commit"], {**first["pull_request"], "created": False})
    assert world.states() == {1: "open"}

    site.close(seen.number)
    world.run("poll")

    assert [seen.state for seen in site.pulls()] == ["closed"]
    assert world.states() == {1: "closed"}


def test_a_waiting_pr_that_now_conflicts_loses_auto_merge_and_is_a_draft_until_it_is_resolved(world, site):
    site.settings('pull_request.auto_merge = "squash"', check("true"))
    site.require_check("build")
    pull = world.clean_pull()
    number = world.backport(pull)["pull_request"]["number"]
    assert site.will_auto_merge(number)

    world.fork.commit({"a.txt": lines(l5="the fork's own")})
    site.publish_main()
    world.backport(pull, expect=3)

    (draft,) = site.pulls()
    assert (draft.draft, draft.title) == (True, "[Cherry-pick][CONFLICTS] 'A fix (#1)'")
    assert not site.will_auto_merge(number)

    worktree = Path(world.run("resolve --pr 1 --json").json["worktree"])
    (worktree / "a.txt").write_text(lines(l5="the best of both"))
    world.run("continue")

    (ready,) = site.pulls()
    assert (ready.draft, ready.title) == (False, "[Cherry-pick][RESOLVED] 'A fix (#1)'")
    assert git(site.path, "show", f"{ready.head}:a.txt") + "\n" == lines(l5="the best of both")


def test_the_ledger_sees_a_bundle_land_by_each_merge_method(world, site):
    pulls = world.new_files(7)

    for first, method in ((0, "squash"), (2, "merge"), (4, "rebase")):
        site.merge(world.backport(*pulls[first : first + 2], options="--bundle")["pull_request"]["number"], method)

    assert world.states() == {**dict.fromkeys(range(1, 7), "landed"), 7: "pending"}
    again = world.run("backport --pr 2,4,6 --json").json["results"]
    assert [result["outcome"] for result in again] == ["present"] * 3


def test_auto_merge_with_nothing_to_wait_for_merges_the_tested_tree(world, site):
    site.settings('pull_request.auto_merge = "squash"', check("true"))

    result = world.backport(world.clean_pull())

    assert [seen.state for seen in site.pulls()] == ["merged"]
    assert git(site.path, "rev-parse", "main^{tree}") == result["tree"]


def test_on_gitea_a_skipped_or_cancelled_job_is_neither_green_nor_red():
    def read(status, description):
        fields = {"id": 1, "context": "CI / build (push)", "status": status, "description": description}
        return msgspec.convert(fields, GiteaStatus).read()

    skipped, cancelled = read("success", "Has been skipped"), read("failure", "Has been cancelled")

    assert (skipped.state, cancelled.state, skipped.job) == ("skipped", "pending", "CI / build")


def test_the_forks_ci_gives_the_verdict(world, site):
    site.settings('tests.ci = ["build"]')
    good, bad = (world.backport(pull) for pull in world.new_files(2))
    assert (good["tests"]["verdict"], [seen.draft for seen in site.pulls()]) == ("pending", [True, True])

    site.set_status(good["commit"], "build", "failure")
    site.set_status(good["commit"], "build", "success")
    site.set_status(bad["commit"], "build", "failure")
    world.run("poll")

    passed, failed = site.pulls()
    assert (passed.draft, site.own_status(good["commit"])) == (False, "success")
    assert (failed.draft, site.own_status(bad["commit"])) == (True, "failure")
    assert "https://ci.example.org/1" in failed.body


def test_on_gitea_an_upstream_there_is_asked_what_a_rebased_pr_landed_as(world, gitea):
    site = GiteaSite(world, gitea)
    upstream = gitea.create(private=True)
    world.upstream.branch("topic")
    world.upstream.commits([({"one.txt": "1\n"}, "First"), ({"two.txt": "2\n"}, "Second")], "topic")
    gitea.push(world.upstream.path, upstream, "main", "topic")
    gitea.api("POST", f"/repos/{upstream}/pulls", {"head": "topic", "base": "main", "title": "Count"})
    gitea.merge(upstream, 1, "rebase")

    result = world.run(f"backport --pr 1 --upstream {gitea.url}/{upstream}.git --json").result

    (seen,) = site.pulls()
    assert (len(result["picks"]), seen.title) == (2, "[Cherry-pick] 'Count (#1)'")
    assert f"{gitea.url}/{upstream}/pulls/1" in seen.body


def test_on_gitea_people_and_a_milestone_are_set_after_the_fork_was_renamed(world, gitea):
    site = GiteaSite(world, gitea)
    site.settings(
        "[pull_request]", 'assignees = ["maintainer", "nobody"]', 'reviewers = ["maintainer"]', 'milestone = "3.8"'
    )
    gitea.api("POST", f"{site.root}/milestones", {"title": "3.8"})
    renamed = gitea.api("PATCH", site.root, {"name": "renamed"})["full_name"]

    ran = world.run(f"backport --pr {world.clean_pull().number} --json")

    pull = gitea.api("GET", f"/repos/{renamed}/pulls/1")
    people = [user["login"] for user in pull["assignees"] + pull["requested_reviewers"]]
    assert (people, pull["milestone"]["title"]) == (["maintainer", "maintainer"], "3.8")
    assert ["nobody" in warning for warning in ran.result["warnings"]] == [True]
    assert gitea.bot_token not in ran.text


def test_on_gitea_init_and_doctor_read_a_private_fork(world, gitea):
    GiteaSite(world, gitea)
    (world.clone / ".reactor/config.toml").unlink()

    assert world.run("init --forge gitea --json").json["written"] == [".reactor/config.toml"]
    findings = world.run("doctor --json").json["findings"]

    assert [each["subject"] for each in findings if each["level"] != "ok"] == ["gate"]


def test_on_gitea_the_dashboard_is_kept_and_doctor_names_a_protection_that_is_in_the_way(world, gitea):
    site = GiteaSite(world, gitea)
    site.settings("watch.dashboard = true", "watch.max_drafts = 0")
    world.conflicting_pull()
    site.publish_main()
    gitea.api("POST", f"{site.root}/branch_protections", {"rule_name": "reactor/**"})

    world.run("poll")
    world.run("poll")
    findings = world.run("doctor --json", expect=None, GITEA_TOKEN=gitea.maintainer_token).json["findings"]

    (issue,) = gitea.api("GET", f"{site.root}/issues?type=issues")
    assert "reactor resolve --pr 1" in issue["body"]
    assert [each["level"] for each in findings if each["subject"] == "rules"] == ["warning"] * 3
