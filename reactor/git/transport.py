"""Lists, fetches, pushes and packs. Fetched refs go under `refs/reactor/`, never onto the user's own."""

import re
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from reactor.errors import ReactorError
from reactor.git.repo import Repo
from reactor.git.runner import GitError, RunningGit, decode
from reactor.model import BlobId, Branch, CommitId
from reactor.storage import digest, locked

_TRANSIENT_FAULT = re.compile(
    r"error: (?:429|5\d\d)|HTTP (?:429|5\d\d)|early EOF|hung up unexpectedly|Connection reset|Empty reply"
    r"|Unable to determine if workflow can be created or updated"
)
_LOST_RACE = re.compile(r"stale info|cannot lock ref|failed to (?:update ref|lock)|reference already exists")
_ACCESS_DENIED = re.compile(
    r"error: 40[13]|could not read Username|Authentication failed|[Rr]epository (?:'.*' )?not found"
)
_SERVER_REFUSED = re.compile(r"\[remote rejected\]|\bGH0(?:06|13)\b")
_QUEUED_REMEDY = "Its PR is in the merge queue. Let it merge, or take it out of the queue first."
_RULE_REMEDY = (
    "A rule of the repository forbids that. Exclude reactor/** from the ruleset or branch protection, or put the bot "
    "on its bypass list. `reactor doctor` lists the rules."
)
_PAUSES = (0.25, 1.0)
_PUSH = ("push", "--porcelain", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
_FETCH = ("fetch", "-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune")


class BranchMovedError(ReactorError):
    """Someone else wrote the branch between our look and our push."""


class PushRefusedError(ReactorError):
    """A ruleset, a branch protection, a merge queue or a hook of the server's refused a push."""


class WorkflowRefusedError(ReactorError):
    """GitHub refused a push over a file under .github/workflows."""

    def __init__(self, said: str) -> None:
        super().__init__(
            "workflow-permission",
            f"{said}\nThe pick changes .github/workflows, and this token lacks the `workflows` permission.",
            remedy='Use an App or a token that has it, or set paths.exclude = [".github/workflows/**"].',
        )
        self.said = said


class Listing(Struct, frozen=True):
    default_branch: Branch | None
    branches: dict[str, CommitId]


class Transport:
    """Talks to one other repository, which is given by a remote's name or by a URL."""

    def __init__(
        self,
        repo: Repo,
        address: str,
        label: str,
        *,
        without_token: Mapping[str, str] | None = None,
        access_remedy: str = "Check the address, and that your token or key may reach it.",
    ) -> None:
        """`without_token` is git config that takes our token away, for a public repository that refuses it."""
        self._repo = repo
        self._address = address
        self._label = label
        self._without_token = without_token
        self._access_remedy = access_remedy
        self._config: Mapping[str, str] = {}
        self._list = ("ls-remote", "--symref", "--", address, "HEAD", "refs/heads/*")
        self._asked: RunningGit | None = None
        self._namespace = f"refs/reactor/{digest(address)[:8]}"

    def ask_ahead(self) -> None:
        """Starts the next listing now, so that other work can go on during its round trips."""
        self._asked = self._asked or self._repo.git.start(*self._list)

    def listing(self) -> Listing:
        asked, self._asked = self._asked, None
        lines = decode(asked.communicate()[0]) if asked else ""
        if not asked or asked.returncode:
            lines = self._run("list", *self._list)
        default = re.search(r"^ref: refs/heads/(.+)\tHEAD$", lines, re.MULTILINE)
        heads = re.findall(r"^([0-9a-f]{40})\trefs/heads/(.+)$", lines, re.MULTILINE)
        return Listing(Branch(default[1]) if default else None, {Branch(name): CommitId(sha) for sha, name in heads})

    def refs(self, kind: str, *patterns: str) -> dict[str, CommitId]:
        """The refs that match. `kind` is --heads or --tags, so that the server does not list a ref for each PR."""
        lines = self._run("list", "ls-remote", kind, "--", self._address, *patterns)
        return {ref: CommitId(sha) for sha, _, ref in (line.partition("\t") for line in lines.split("\n") if line)}

    def fetch(self, wanted: Mapping[str, CommitId | None]) -> dict[str, CommitId]:
        """Fetches refs or commits, and returns their ids.

        `wanted` maps each name to its expected id, if that is known. One that the clone has already is not fetched.
        """
        # Flat names, so that a deleted branch `a` never stands in the way of a new `a/b`.
        local = {name: f"{self._namespace}/{digest(name)}" for name in wanted}
        with locked(self._repo.state_dir / "fetch.lock"):
            here = self._repo.refs("refs/reactor", "refs/heads", "refs/remotes")
            whole = set(here.values())
            found = {name: CommitId(sha) for name, sha in wanted.items() if sha and sha in whole}
            refspecs = [f"+{name}:{local[name]}" for name in wanted if name not in found]
            if refspecs:
                for stale in (self._repo.git_dir / self._namespace).glob("*.lock"):
                    stale.unlink()  # Left by a killed run; a live one would hold our lock.
                self._run("fetch from", *_FETCH, "--refmap=", "--", self._address, *refspecs)
                here = self._repo.refs(self._namespace)
        return {name: found.get(name) or here[local[name]] for name in wanted}

    def fetch_history(self, ref: str) -> None:
        """Completes a shallow clone."""
        with locked(self._repo.state_dir / "fetch.lock"):
            if (self._repo.git_dir / "shallow").exists():
                self._run("fetch from", *_FETCH, "--unshallow", "--refmap=", "--", self._address, ref)
        self._repo.is_shallow = False

    def fetch_files(self, oids: Sequence[BlobId]) -> None:
        """Fills in a partial clone with one request, where git would make one for each file."""
        arguments = (*_FETCH, "--filter=blob:none", "--stdin", "--", self._address)
        no_negotiation = {"fetch.negotiationAlgorithm": "noop"}
        self._run("fetch from", *arguments, stdin="\n".join(oids).encode(), config=no_negotiation)

    def push(self, ref: str, commit: CommitId | None, expected: CommitId | None, *, rehearse: bool = False) -> None:
        """Sets the ref, or deletes it for None, only if it still is at `expected`."""
        options = [f"--force-with-lease={ref}:{expected or ''}"]
        if rehearse:
            options.append("--dry-run")
        not_a_mirror = {f"remote.{self._address}.mirror": "false", "push.pushOption": ""}
        self._run("push to", *_PUSH, *options, "--", self._address, f"{commit or ''}:{ref}", config=not_a_mirror)

    def _run(self, action: str, *arguments: str, stdin: bytes = b"", config: Mapping[str, str] | None = None) -> str:
        pauses = iter(_PAUSES)
        while True:
            whole_config = {**self._config, **(config or {})}
            status, output, errors = self._repo.git.attempt(*arguments, stdin=stdin, config=whole_config)
            if not status:
                return decode(output)
            # A push reports its refusals on standard output.
            said = GitError(arguments[0], f"{errors}{decode(output)}").stderr
            if self._without_token and not self._config and _ACCESS_DENIED.search(said):
                self._config = self._without_token
                continue
            pause = next(pauses, None)
            if pause is None or not _TRANSIENT_FAULT.search(said):
                raise self._explain(action, said)
            time.sleep(pause)

    def _explain(self, action: str, said: str) -> ReactorError:
        failure = f"Could not {action} {self._label}: {said}"
        if re.search(r"refusing to allow .* workflow", said):
            return WorkflowRefusedError(failure)
        if action == "push to" and _LOST_RACE.search(said):
            return BranchMovedError("branch-moved", f"{failure}\nAnother run is writing it.", remedy="Run again.")
        if action == "push to" and _SERVER_REFUSED.search(said):
            is_queued = "merge queue" in said
            code, remedy = ("merge-queue", _QUEUED_REMEDY) if is_queued else ("push-refused", _RULE_REMEDY)
            return PushRefusedError(code, f"{failure.rstrip('.')}.", remedy=remedy)
        remedy = "Check the address, the network and your access, then run again."
        if _ACCESS_DENIED.search(said):
            remedy = self._access_remedy
        return ReactorError("push" if action == "push to" else "fetch", f"{failure.rstrip('.')}.", remedy=remedy)


def write_pack(repo: Repo, commits: Iterable[CommitId], known: Iterable[CommitId], path: Path) -> None:
    """Packs commits for a job that has no credentials to fetch them."""
    revisions = "".join(f"{line}\n" for line in (*commits, *(f"^{sha}" for sha in known)))
    path.write_bytes(repo.git.raw("pack-objects", "-q", "--revs", "--stdout", stdin=revisions.encode()))


def read_pack(repo: Repo, path: Path) -> None:
    repo.git("index-pack", "--stdin", stdin=path.read_bytes())
