"""Credentials, permissions, signing, and a GitHub that misbehaves."""

import base64
import subprocess

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.github_server import TOKEN, Fault, GitHub
from tests.support.world import UPSTREAM, lines, program


def reject_pushes(world, saying):
    hook = world.fork.path / "hooks/pre-receive"
    hook.parent.mkdir()
    hook.write_text(f"#!/bin/sh\necho '{saying}' >&2\nexit 1\n")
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


@pytest.mark.parametrize(
    ("fault", "code", "attempts"),
    [
        ({"status": 403, "body": '{"message": "Resource not accessible"}'}, "permission", 1),
        ({"status": 403, "headers": {"Retry-After": "3600"}}, "rate-limit", 1),
        (
            {"status": 403, "headers": {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "9999999999"}},
            "rate-limit",
            1,
        ),
        ({"status": 200, "body": "<html>Sign in</html>"}, "github-unavailable", 4),
        ({"status": 401}, "token", 1),
    ],
)
def test_a_lasting_fault_is_told_apart_after_a_bounded_wait(world, fault, code, attempts):
    world.github.faults.append(Fault("POST .*/pulls$", times=99, **fault))

    assert world.backport(world.clean_pull(), expect=1)["error"]["code"] == code
    assert len(world.github.writes()) == attempts


@pytest.mark.parametrize("status", [301, 307])
def test_a_renamed_repository_is_followed(world, status):
    moved = {"Location": f"{world.github.url}/api/v3/repos/example/fork/pulls"}
    world.github.faults.append(Fault(f"{'GET' if status == 301 else 'POST'} .*/fork/pulls$", status, headers=moved))

    world.backport(world.clean_pull())

    assert world.fork.only_pull().head == "reactor/main/pr-1"


def test_a_null_author_and_an_unknown_reviewer_are_warnings(world):
    world.settings('pull_request.reviewers = ["stranger", "maintainer"]')
    world.github.edit_reply = lambda request, reply: {**reply, "user": None} if request.endswith("/1") else reply

    warnings = world.backport(world.clean_pull())["warnings"]

    assert world.fork.only_pull().reviewers == ["maintainer"]
    assert "author" in warnings[0] and "stranger" in warnings[1]


def test_an_app_mints_its_own_token(world):
    key = rsa.generate_private_key(65537, 2048)
    world.github.app_key = key.public_key()
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())

    world.backport(world.clean_pull(), GITHUB_TOKEN=None, REACTOR_APP_ID="12", REACTOR_APP_PRIVATE_KEY=pem.decode())

    assert world.fork.only_pull().author == "app[bot]"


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
