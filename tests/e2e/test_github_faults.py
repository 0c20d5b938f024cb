"""Credentials, permissions, signing, and a GitHub that misbehaves."""

import base64
import json
import subprocess

from tests.support.github_server import TOKEN, Fault, GitHub
from tests.support.world import FORK, UPSTREAM, lines, program


def reject_pushes(world, saying, *, once=False):
    hook = world.fork.path / "hooks/pre-receive"
    hook.parent.mkdir()
    hook.write_text(f"#!/bin/sh\necho '{saying}' >&2\n{f'rm {hook}' if once else ''}\nexit 1\n")
    hook.chmod(0o755)


def test_the_token_is_in_no_argument_file_log_or_comment(world):
    world.clean_pull()
    reject_pushes(world, f"no, not with {TOKEN}")
    trace = world.folder / "trace"

    ran = world.say("/backport 1", expect=1, GITHUB_TOKEN=f"{TOKEN}\n", GIT_TRACE=str(trace))

    assert "no, not with ***" in world.replies()[0]
    assert "git push" in trace.read_text()
    stored = [path.read_text(errors="ignore") for path in world.clone.rglob("*") if path.is_file()]
    for secret in (TOKEN, base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()):
        assert not any(secret in text for text in (ran.text, trace.read_text(), *world.replies(), *stored))


def test_a_workflow_file_that_the_token_may_not_push_is_named(world):
    reject_pushes(world, "refusing to allow a GitHub App to create or update workflow `ci.yml`")

    message = world.backport(world.upstream.land({".github/workflows/ci.yml": "x\n"}), expect=1)["error"]["message"]

    assert "`workflows` permission" in message and "paths.exclude" in message
    assert world.fork.pulls == {}


def test_a_workflow_that_the_target_changed_meanwhile_is_not_blamed_on_the_pick(world):
    reject_pushes(world, "refusing to allow a GitHub App to create or update workflow `ci.yml`")

    message = world.backport(world.clean_pull(), expect=1)["error"]["message"]

    assert "The fork changed one meanwhile" in message and "paths.exclude" not in message


def test_a_push_that_timed_out_over_workflows_and_a_pr_that_came_too_quickly_are_tried_again(world):
    reject_pushes(world, "Unable to determine if workflow can be created or updated due to timeout", once=True)
    refusal = {"message": "Validation Failed", "errors": [{"code": "custom", "message": "was submitted too quickly"}]}
    world.github.faults.append(Fault("POST .*/pulls$", 422, json.dumps(refusal)))

    assert world.backport(world.clean_pull())["pull_request"]["created"]


def test_a_lasting_fault_ends_the_command_with_its_code(world):
    world.github.faults.append(Fault("POST .*/pulls$", 403, headers={"Retry-After": "3600"}, times=99))

    assert world.backport(world.clean_pull(), expect=1)["error"]["code"] == "rate-limit"
    assert len(world.github.writes()) == 1


def test_a_second_run_finds_its_pr_after_both_repositories_have_moved(world):
    pull = world.clean_pull()
    first = world.backport(pull)
    world.github.move(world.fork, "new-owner/fork")
    world.github.move(world.upstream, "triton-lang/new-name")
    world.github.calls.clear()

    second = world.backport(pull)

    assert (second["pull_request"]["number"], world.github.writes()) == (first["pull_request"]["number"], [])


def test_a_null_author_and_an_unknown_reviewer_are_warnings(world):
    world.settings('pull_request.reviewers = ["stranger", "maintainer"]')
    world.github.edit_reply = lambda request, reply: {**reply, "user": None} if request.endswith("/1") else reply

    warnings = world.backport(world.clean_pull())["warnings"]

    assert world.fork.only_pull().reviewers == ["maintainer"]
    assert "author" in warnings[0] and "stranger" in warnings[1]


def test_an_app_signs_in_and_mints_one_token(world):
    world.backport(world.clean_pull(), **world.github.install_app())

    assert world.fork.only_pull().author == "app[bot]"
    assert world.github.writes().count("POST /app/installations/7/access_tokens") == 1


def test_an_app_with_a_bad_key_is_told_so(world):
    variables = {**world.github.install_app(), "REACTOR_APP_PRIVATE_KEY": "not a key"}

    assert "PEM" in world.run("backport --pr 1", expect=2, **variables).err


def test_history_answers_where_upstream_refuses_every_token(world):
    world.upstream.has_ip_allow_list = True
    pull = world.clean_pull()

    assert [pick["sha"] for pick in world.backport(pull)["picks"]] == [pull.merge_commit]


def test_a_private_upstream_on_the_same_server_is_read_with_its_own_token(world):
    world.upstream.is_private, world.upstream.permissions = True, {"reader": "read"}
    world.github.tokens["the-upstream-token"] = "reader"
    pull = world.upstream.land_series([({"one.txt": "1\n"}, "First"), ({"two.txt": "2\n"}, "Second")], "rebase")
    assert "REACTOR_UPSTREAM_TOKEN" in world.run(f"backport --pr {pull.number}", expect=None).err

    result = world.backport(pull, REACTOR_UPSTREAM_TOKEN="the-upstream-token")

    assert (len(result["picks"]), world.fork.only_pull().author) == (2, "bot")


def test_no_token_goes_to_a_server_that_was_guessed(world):
    """git is sent here for github.com, by a setting that shows whether it holds a token for that."""
    pull = world.clean_pull()
    world.git("config", f"url.{world.github.url}/.insteadOf", "https://github.com/")
    world.git("remote", "set-url", "origin", f"https://github.com/{FORK}.git")
    trace = world.folder / "trace"
    variables = {"GITHUB_SERVER_URL": None, "GITHUB_API_URL": f"{world.github.url}/api"}

    result = world.backport(pull, expect=1, GIT_TRACE2=str(trace), GIT_TRACE2_CONFIG_PARAMS="http.*", **variables)

    assert "GITHUB_SERVER_URL" in result["error"]["message"]
    assert "git-remote-http" in trace.read_text() and "extraheader=Authorization" not in trace.read_text()


def test_upstream_on_another_server_gets_its_own_token_and_never_the_forks(world):
    other = GitHub(world.folder / "other")
    other.tokens = {"the-upstream-token": "reader"}
    upstream = other.create(UPSTREAM)
    world.upstream.git("push", "-q", upstream.path, "main")
    pull = upstream.land({"a.txt": lines(l5="fixed")})
    options = f"--upstream {other.url}/{UPSTREAM}.git"
    try:
        assert world.backport(pull, options=f"{options} --dry-run")["outcome"] == "clean"
        assert other.calls == []
        world.backport(pull, options=options, REACTOR_UPSTREAM_TOKEN="the-upstream-token")
    finally:
        other.close()

    assert other.calls == [f"GET /repos/{UPSTREAM}/pulls/1"]
    assert f"{other.url}/{UPSTREAM}/pull/1" in world.fork.message(world.fork.only_pull().head)


def test_ssh_signing_and_its_failure(world):
    pull, key = world.clean_pull(), world.folder / "key"
    world.settings(f'[commit]\nsign = "ssh"\nkey = "{key}"')
    assert world.backport(pull, expect=1)["error"]["code"] == "signing"
    assert world.fork.branches() == ["main"]

    subprocess.run([program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)

    assert "BEGIN SSH SIGNATURE" in world.fork.git("cat-file", "commit", world.backport(pull)["branch"])


def test_gpg_signing(world, tmp_path_factory):
    home = str(tmp_path_factory.mktemp("gpg"))
    new_key = ["--batch", "--passphrase", "", "--quick-generate-key", "maintainer@example.org", "ed25519"]
    subprocess.run([program("gpg"), "--homedir", home, *new_key], check=True, capture_output=True)
    world.settings('[commit]\nsign = "gpg"\nkey = "maintainer@example.org"')
    try:
        result = world.backport(world.clean_pull(), GNUPGHOME=home)
    finally:
        subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"], check=True)

    assert "BEGIN PGP SIGNATURE" in world.fork.git("cat-file", "commit", result["branch"])


def test_a_quiet_schedule_takes_a_few_calls_among_2000_closed_prs(world):
    world.github.checks_contract = False
    world.backport(world.clean_pull())
    world.fork.only_pull().state = "closed"
    for number in range(1000, 3000):
        world.fork.add_pull("Other work", "topic", number, state="closed")
    world.github.calls.clear()

    world.event("schedule")

    assert world.fork.open_pulls() == []
    assert len(world.github.calls) <= 8


def test_a_comment_and_the_dashboard_are_written_once_when_the_reply_is_lost(world):
    world.settings("watch.dashboard = true")
    world.clean_pull()
    world.github.faults += [Fault("POST .*/comments$", after_effect=True), Fault("POST .*/issues$", after_effect=True)]

    world.say("/backport 1")
    world.run("poll")

    assert not any(fault.times for fault in world.github.faults)
    assert (len(world.replies()), len(world.fork.written_issues)) == (1, 1)
