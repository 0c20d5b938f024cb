"""The repository that changes come from."""

import re
from collections.abc import Sequence

from reactor.errors import ReactorError, UsageError
from reactor.forge.credentials import git_header_key
from reactor.forge.protocol import Forge
from reactor.git.repo import Repo, check_branch_name
from reactor.git.transport import Listing, Transport
from reactor.model import Branch, Commit, CommitId
from reactor.redaction import without_credentials
from reactor.remotes.location import Project
from reactor.storage import digest

_HASH = re.compile(r"[0-9a-fA-F]{4,40}")
_NO_SUCH_OBJECT = re.compile(r"not our ref|unadvertised object|couldn't find remote ref")


class Upstream:
    def __init__(
        self,
        repo: Repo,
        address: str,
        branch: str | None,
        project: Project | None,
        forge: Forge | None,
        *,
        branch_may_be_gone: bool = False,
    ) -> None:
        """With `branch_may_be_gone`, the default branch stands in for one that was renamed or deleted."""
        self.address = address
        self.project = project
        self.forge = forge
        self.name = project.slug if project else "upstream"
        self.transport = Transport(
            repo,
            address,
            f"upstream ({project.slug if project else address})",
            # An organisation with an IP allow list refuses tokens, but lets anyone read its public repositories.
            without_token={git_header_key(without_credentials(address)): ""} if forge else None,
            access_remedy="Check the address. For a private upstream, set REACTOR_UPSTREAM_TOKEN (`upstream-token`).",
        )
        self._repo = repo
        self._chosen_branch = check_branch_name(branch) if branch is not None else None
        self._branch_may_be_gone = branch_may_be_gone
        self._listing: Listing | None = None
        self._tip: CommitId | None = None
        self._fetched: set[CommitId] = set()

    def ask_ahead(self) -> None:
        """Starts to list upstream's branches, so that other work can go on meanwhile."""
        if self._listing is None:
            self.transport.ask_ahead()

    def look_again(self) -> None:
        """Forgets where upstream's branches stood, so that the next question asks upstream."""
        self._listing = self._tip = None

    @property
    def branch(self) -> Branch:
        listing = self._branches()
        branch: Branch | None = self._chosen_branch
        if branch is None or (self._branch_may_be_gone and branch not in listing.branches):
            branch = listing.default_branch
        if branch not in listing.branches:
            missing = f"no branch {branch}" if branch else "no default branch"
            raise UsageError(
                "no-upstream-branch", f"Upstream has {missing}.", remedy="Name one with --upstream-branch."
            )
        return branch

    @property
    def tip(self) -> CommitId:
        """The branch's newest commit, fetched on first use."""
        if self._tip is None:
            self._tip = self._fetch(f"refs/heads/{self.branch}", self._branches().branches[self.branch])
        return self._tip

    @property
    def identity(self) -> str:
        """Tells this branch of this project from any other, and gives no address away."""
        return digest(self.name.lower(), self.branch)

    def commit(self, sha: str) -> Commit:
        """A commit by its hash, from any of upstream's branches."""
        return self.commits([sha])[0]

    def commits(self, hashes: Sequence[str]) -> list[Commit]:
        for sha in hashes:
            if not _HASH.fullmatch(sha):
                raise UsageError("bad-commit", f"{sha!r} is not a commit hash.", remedy="Give 4 to 40 hex digits.")
        if not hashes:
            return []
        _ = self.tip
        found = [self._repo.commit_named(sha) or self._fetch_commit(sha) for sha in hashes]
        return self._repo.commits(found)

    def revision(self, name: str) -> Commit:
        """A commit by one of upstream's tags or branches, or by its hash."""
        tag = f"refs/tags/{check_branch_name(name)}"
        if tag in self.transport.refs("--tags", tag):
            fetched = self._fetch(tag, None)
        elif name in self._branches().branches:
            fetched = self._fetch(f"refs/heads/{name}", self._branches().branches[name])
        elif _HASH.fullmatch(name):
            return self.commit(name)
        else:
            fetched = None
        if fetched and (sha := self._repo.find(f"{fetched}^{{commit}}")):
            return self._repo.commit(sha)
        remedy = "Give a tag, a branch or a commit hash that upstream has."
        raise UsageError("no-such-commit", f"{name} names no commit of {self.name}.", remedy=remedy)

    def _branches(self) -> Listing:
        if self._listing is None:
            self._listing = self.transport.listing()
        return self._listing

    def _fetch(self, name: str, expected: CommitId | None) -> CommitId:
        sha = expected if expected and expected in self._fetched else self.transport.fetch({name: expected})[name]
        self._fetched.add(sha)
        return sha

    def _fetch_commit(self, sha: str) -> CommitId:
        """One that is on none of the branches fetched so far."""
        try:
            if len(sha) == 40 and (found := self._repo.find(f"{self._fetch(sha.lower(), None)}^{{commit}}")):
                return found
        except ReactorError as error:
            if not _NO_SUCH_OBJECT.search(error.message):
                raise
        remedy = "Give all 40 digits of a commit that upstream has."
        raise UsageError("no-such-commit", f"{sha} names no single commit of {self.name}.", remedy=remedy)
