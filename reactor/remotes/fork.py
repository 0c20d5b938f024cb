"""The repository that takes the changes."""

from collections.abc import Iterable
from functools import cached_property

from reactor.errors import UsageError
from reactor.forge.protocol import Forge
from reactor.git.checkout import missing_files
from reactor.git.repo import Repo, check_branch_name
from reactor.git.transport import Listing, Transport
from reactor.model import Progress
from reactor.remotes.location import Project, project_at

BRANCH_PREFIX = "reactor/"


class Fork:
    """The clone's remote; in a clone with no remote, its own branches."""

    def __init__(self, repo: Repo, remote: str | None, progress: Progress) -> None:
        self.repo = repo
        self._progress = progress
        self._fetched: set[str] = set()
        self.remote = remote or "origin"
        self.url = repo.config.get(f"remote.{self.remote}.url")
        remotes = [key[7:-4] for key in repo.config if key.startswith("remote.") and key.endswith(".url")]
        if self.url is None and (remote or remotes):
            known = f"It has: {', '.join(remotes)}" if remotes else "It has none"
            raise UsageError("no-remote", f"The clone has no remote {self.remote!r}. {known}; see --remote.")
        self.transport = Transport(repo, self.remote, f"the fork ({self.url})") if self.url else None
        self.project = self._find_project()
        self.forge: Forge | None = None

    @cached_property
    def listing(self) -> Listing:
        if self.transport:
            return self.transport.listing()
        branches = self.local_branches()
        current = self.repo.current_branch()
        return Listing(next((name for name in ("main", "master", current) if name in branches), None), branches)

    def local_branches(self) -> dict[str, str]:
        return {ref.removeprefix("refs/heads/"): sha for ref, sha in self.repo.refs("refs/heads").items()}

    def look_again(self) -> None:
        self.__dict__.pop("listing", None)

    @property
    def default_branch(self) -> str:
        if self.listing.default_branch is None:
            raise UsageError("no-target", "The fork has no default branch. Name a branch with --target.")
        return self.listing.default_branch

    def tips(self, names: Iterable[str]) -> dict[str, str]:
        """Where these branches stand, with their commits fetched. Absent branches are left out."""
        branches = self.listing.branches
        tips = {name: branches[name] for name in names if name in branches}
        wanted = {f"refs/heads/{name}": sha for name, sha in tips.items() if sha not in self._fetched}
        if self.transport and wanted:
            if self.repo.is_shallow:
                self._progress("Fetching the rest of the history: a shallow clone cannot tell what has landed")
                self.transport.fetch_history(next(iter(wanted)))
            for ref, sha in self.transport.fetch(wanted).items():
                name = ref.removeprefix("refs/heads/")
                tips[name] = branches[name] = sha
                self._fetched.add(sha)
        return tips

    def tip(self, name: str) -> str:
        if tip := self.tips([check_branch_name(name)]).get(name):
            return tip
        from difflib import get_close_matches

        near = get_close_matches(name, self.listing.branches, n=1)
        advice = f"Did you mean {near[0]}?" if near else "Check --target, and that the branch is pushed."
        raise UsageError("no-target", f"The fork has no branch {name}. {advice}")

    def current_tip(self, name: str) -> str | None:
        """Where a branch stands right now, asked in one round trip. `tips` gives the same from then on."""
        branches = self.transport.listing(name).branches if self.transport else self.local_branches()
        if name in branches:
            self.listing.branches[name] = branches[name]
        else:
            self.listing.branches.pop(name, None)
        return branches.get(name)

    def own_branches(self, target: str) -> list[str]:
        """The branches that Reactor has published for a target."""
        return [name for name in self.listing.branches if name.rpartition("/")[0] == BRANCH_PREFIX + target]

    def push(self, branch: str, commit: str | None, expected: str | None) -> None:
        assert self.transport
        self.transport.push(branch, commit, expected)
        if commit:
            self.listing.branches[branch] = commit
            self._fetched.add(commit)
        else:
            self.listing.branches.pop(branch, None)

    def complete(self, tree: str) -> None:
        """Makes sure that a partial clone holds every file of a tree."""
        is_partial = self.repo.is_on(f"remote.{self.remote}.promisor")
        if self.transport and is_partial and (oids := missing_files(self.repo, tree)):
            self.transport.fetch_files(oids)

    def _find_project(self) -> Project | None:
        if self.url is None:
            return None
        written = project_at(self.url)
        if written and written.is_on_our_server:
            return written
        return project_at(self.repo.git("ls-remote", "--get-url", "--", self.remote)) or written
