"""The repository that changes come from."""

import re
from functools import cached_property

from reactor.errors import ReactorError, UsageError
from reactor.forge.protocol import Forge
from reactor.git.repo import Repo, check_branch_name
from reactor.git.transport import Transport
from reactor.model import Commit
from reactor.remotes.location import Project


class Upstream:
    def __init__(
        self, repo: Repo, address: str, branch: str | None, project: Project | None, forge: Forge | None
    ) -> None:
        self.address = address
        self.project = project
        self.forge = forge
        self.name = project.slug if project else "upstream"
        self.transport = Transport(repo, address, f"upstream ({project.slug if project else address})")
        self._repo = repo
        self._chosen_branch = check_branch_name(branch) if branch is not None else None

    def ask_ahead(self) -> None:
        if "_branch_and_tip" not in self.__dict__:
            self.transport.ask_ahead()

    @cached_property
    def _branch_and_tip(self) -> tuple[str, str]:
        listing = self.transport.listing()
        branch = self._chosen_branch or listing.default_branch
        if branch not in listing.branches:
            missing = f"no branch {branch}" if branch else "no default branch"
            raise UsageError("no-upstream-branch", f"Upstream has {missing}. Name one with --upstream-branch.")
        ref = f"refs/heads/{branch}"
        return branch, self.transport.fetch({ref: listing.branches[branch]})[ref]

    @property
    def branch(self) -> str:
        return self._branch_and_tip[0]

    @property
    def tip(self) -> str:
        """The branch's newest commit, fetched on first use."""
        return self._branch_and_tip[1]

    def commit(self, sha: str) -> Commit:
        """A commit by its hash, from any of upstream's branches."""
        if not re.fullmatch(r"[0-9a-fA-F]{4,40}", sha):
            raise UsageError("bad-commit", f"{sha!r} is not a commit hash. Give 4 to 40 hex digits.")
        _ = self.tip
        found = self._repo.find(f"{sha}^{{commit}}")
        if found is None and len(sha) == 40:
            try:
                found = self.transport.fetch({sha.lower(): None})[sha.lower()]
            except ReactorError as error:
                if not re.search(r"not our ref|unadvertised object|couldn't find remote ref", error.message):
                    raise
        if found is None:
            advice = "Give all 40 digits of a commit that upstream has."
            raise UsageError("no-such-commit", f"{sha} names no single commit of {self.name}. {advice}")
        return self._repo.commit(found)
