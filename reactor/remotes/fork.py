"""The repository that takes the changes."""

from collections.abc import Iterable
from difflib import get_close_matches

from reactor.errors import ReactorError, UsageError
from reactor.forge.github.server import known_server_url, server_url
from reactor.forge.protocol import BRANCH_PREFIX as BRANCH_PREFIX
from reactor.forge.protocol import Forge, PullRequest
from reactor.git.checkout import missing_files
from reactor.git.repo import Repo, check_branch_name
from reactor.git.transport import Listing, Transport, WorkflowRefusedError
from reactor.model import Branch, CommitId, Progress, TreeId
from reactor.remotes.location import ForgeKind, Project, gitea_project_at, project_at

_FEW_BRANCHES = 12
_ACCESS_REMEDY = "Check the address, and that your token or key has write access."
_UNKNOWN_SERVER_REMEDY = "Set GITHUB_SERVER_URL: GITHUB_API_URL does not say which server git may give the token to."


class Fork:
    """The clone's remote; in a clone with no remote, its own branches."""

    def __init__(self, repo: Repo, remote: str | None, progress: Progress) -> None:
        self.repo = repo
        self._progress = progress
        self._fetched: set[str] = set()
        self._listing: Listing | None = None
        self._assumed: dict[str, CommitId] = {}
        self.remote = remote or "origin"
        is_alone = remote is None and not self._remotes
        self.url = None if is_alone else self._url_of(self.remote, "--remote")
        self.transport = None if is_alone else self._transport(self.remote, "--remote")
        #: Where Reactor's own branches are: on the fork, or on the push remote.
        self.push_transport = self.transport
        self.push_remote = self.remote
        self.project = self.find_project()
        self.forge: Forge | None = None

    def find_project(self, kind: ForgeKind = ForgeKind.GITHUB, slug: str | None = None) -> Project | None:
        """Where the remote says that the fork is. A `slug` from the settings outranks the remote's."""
        found = self._project_of(self.remote, kind) if self.url and (kind == ForgeKind.GITEA or not slug) else None
        if kind == ForgeKind.GITEA:
            return Project(found.server, slug, kind) if found and slug else found
        return Project(server_url(), slug) if slug else found

    def choose_push_remote(self, name: str | None) -> None:
        """Without a name it is git's `remote.pushDefault`, but only where the token may not push to the fork."""
        default = self.repo.config.get("remote.pushdefault", self.remote)
        if name is None and default != self.remote and self.forge and self.forge.about().may_push is False:
            name = default
        if name is None or name == self.remote:
            return
        self.push_remote, self.push_transport, self._listing = name, self._transport(name, "--push-remote"), None
        if self.forge and self.project:
            head = self._project_of(name, self.project.kind)
            if head is None or head.server != self.project.server:
                cause = f"The remote {name!r} is not on {self.project.server}, so no PR can come from it."
                raise UsageError("no-remote", cause, remedy=f"Give --push-remote your own fork of {self.project.slug}.")
            self.forge.open_pulls_from(head.slug)

    def no_token_error(self) -> UsageError | None:
        """Why no PR can be opened. None where one can, and for a fork that is on no known forge."""
        if self.forge or self.project is None:
            return None
        if self.project.kind == ForgeKind.GITEA:
            remedy = 'Set GITEA_TOKEN, with `forge = "gitea"` in the settings.'
            return UsageError("token", "There is no token.", remedy=remedy)
        if known_server_url() is None:
            cause = "GITHUB_API_URL does not say which server it belongs to."
            return UsageError("api-url", cause, remedy="Set GITHUB_SERVER_URL, and GITHUB_TOKEN.")
        if self.project.is_on_our_server:
            return UsageError("token", "There is no token.", remedy="Set GITHUB_TOKEN, or run `gh auth login`.")
        return None

    @property
    def listing(self) -> Listing:
        """The branches as they stood at the first look, with our own pushes since."""
        if self._listing is None:
            self._listing = self._remote_listing(self.transport) if self.transport else self._local_listing()
            self._listing.branches.update(self._assumed | self._listing.branches)
        return self._listing

    def assume(self, branch: Branch, commit: CommitId) -> None:
        """Makes this process see a branch that the fork may not have yet. The clone has the commit."""
        self._assumed[branch] = commit
        if self.listing.branches.setdefault(branch, commit) == commit:
            self._fetched.add(commit)

    def create(self, branch: Branch, commit: CommitId) -> None:
        """Makes a branch of the fork itself, which must not exist."""
        if self.transport:
            self.transport.push(f"refs/heads/{branch}", commit, None)
        else:
            self.repo.set_branch(branch, commit, None)
        self.listing.branches[branch] = commit

    def local_branches(self) -> dict[str, CommitId]:
        return {ref.removeprefix("refs/heads/"): sha for ref, sha in self.repo.refs("refs/heads").items()}

    def look_again(self) -> None:
        """Forgets where the branches stood, so that the next question asks the fork."""
        self._listing = None

    @property
    def default_branch(self) -> Branch:
        if self.listing.default_branch is None:
            raise UsageError("no-target", "The fork has no default branch.", remedy="Name a branch with --target.")
        return self.listing.default_branch

    @property
    def likely_targets(self) -> list[Branch]:
        """The default branch, those for which Reactor has a branch, and the others unless the fork has many."""
        branches = [Branch(name) for name in self.listing.branches if not name.startswith(BRANCH_PREFIX)]
        served = {name.removeprefix(BRANCH_PREFIX).rpartition("/")[0] for name in self.listing.branches}
        is_few = len(branches) <= _FEW_BRANCHES
        return [name for name in branches if is_few or name in served or name == self.listing.default_branch]

    def tips(self, names: Iterable[str]) -> dict[str, CommitId]:
        """Where these branches stand, with their commits fetched. Absent branches are left out."""
        branches = self.listing.branches
        tips = {name: branches[name] for name in names if name in branches}
        wanted = {f"refs/heads/{name}": sha for name, sha in tips.items() if sha not in self._fetched}
        if self.transport and wanted:
            if self.repo.is_shallow:
                self._progress("Fetching the rest of the history: a shallow clone cannot tell what has landed")
                self.transport.fetch_history(
                    next((ref for ref in wanted if self._transport_for(ref) is self.transport), "HEAD")
                )
            for transport in dict.fromkeys(map(self._transport_for, wanted)):
                there = {ref: sha for ref, sha in wanted.items() if self._transport_for(ref) is transport}
                for ref, sha in transport.fetch(there).items():
                    name = ref.removeprefix("refs/heads/")
                    tips[name] = branches[name] = sha
                    self._fetched.add(sha)
        return tips

    def tip(self, name: str) -> CommitId:
        if tip := self.tips([check_branch_name(name)]).get(name):
            return tip
        near = get_close_matches(name, self.listing.branches, n=1)
        advice = f"Did you mean {near[0]}?" if near else "Check the name, and that the branch is pushed."
        raise UsageError("no-target", f"The fork has no branch {name}.", remedy=advice)

    def head_of(self, pull: PullRequest) -> CommitId:
        """Fetches a PR's last commit, which its branch may no longer hold."""
        assert self.transport
        return self.transport.fetch({pull.head_sha: pull.head_sha})[pull.head_sha]

    def own_branches(self, target: str) -> list[Branch]:
        """The branches that Reactor has published for a target."""
        return [Branch(name) for name in self.listing.branches if name.rpartition("/")[0] == BRANCH_PREFIX + target]

    def push(self, branch: Branch, commit: CommitId | None, expected: CommitId | None) -> None:
        assert self.push_transport
        try:
            self.push_transport.push(f"refs/heads/{branch}", commit, expected)
        except WorkflowRefusedError as refusal:
            raise self._explain(refusal, branch, commit) from refusal
        if commit:
            self.listing.branches[branch] = commit
            self._fetched.add(commit)
        else:
            self.listing.branches.pop(branch, None)

    def complete(self, tree: TreeId) -> None:
        """Makes sure that a partial clone holds every file of a tree."""
        is_partial = self.repo.is_on(f"remote.{self.remote}.promisor")
        if self.transport and is_partial and (oids := missing_files(self.repo, tree)):
            self.transport.fetch_files(oids)

    def _local_listing(self) -> Listing:
        branches = self.local_branches()
        current = self.repo.current_branch()
        return Listing(
            next((name for name in (Branch("main"), Branch("master"), current) if name in branches), None), branches
        )

    def _remote_listing(self, transport: Transport) -> Listing:
        listing = transport.listing()
        if self.push_transport is transport or self.push_transport is None:
            return listing
        branches = {name: sha for name, sha in listing.branches.items() if not name.startswith(BRANCH_PREFIX)}
        own = {
            name: sha for name, sha in self.push_transport.listing().branches.items() if name.startswith(BRANCH_PREFIX)
        }
        return Listing(listing.default_branch, branches | own)

    def _transport_for(self, ref: str) -> Transport:
        transport = self.push_transport if ref.startswith(f"refs/heads/{BRANCH_PREFIX}") else self.transport
        assert transport
        return transport

    @property
    def _remotes(self) -> list[str]:
        return [key[7:-4] for key in self.repo.config if key.startswith("remote.") and key.endswith(".url")]

    def _url_of(self, remote: str, option: str) -> str:
        if url := self.repo.config.get(f"remote.{remote}.url"):
            return url
        known = f"It has: {', '.join(self._remotes)}" if self._remotes else "It has none"
        raise UsageError(
            "no-remote", f"The clone has no remote {remote!r}. {known}.", remedy=f"Name one with {option}."
        )

    def _transport(self, remote: str, option: str) -> Transport:
        remedy = _ACCESS_REMEDY if known_server_url() else _UNKNOWN_SERVER_REMEDY
        return Transport(self.repo, remote, f"the fork ({self._url_of(remote, option)})", access_remedy=remedy)

    def _project_of(self, remote: str, kind: ForgeKind) -> Project | None:
        """By the remote's URL as it is written, or else as git's `insteadOf` rules rewrite it."""
        read = gitea_project_at if kind == ForgeKind.GITEA else project_at
        written = read(self.repo.config[f"remote.{remote}.url"])
        is_settled = written is not None and (kind == ForgeKind.GITEA or written.is_on_our_server)
        if is_settled or not any(key.endswith(".insteadof") for key in self.repo.config):
            return written
        return read(self.repo.git("ls-remote", "--get-url", "--", remote)) or written

    def _explain(self, refusal: WorkflowRefusedError, branch: Branch, commit: CommitId | None) -> ReactorError:
        """GitHub refuses in the same words where a pick changes a workflow, and where the branch is behind on one."""
        target = branch.removeprefix(BRANCH_PREFIX).rpartition("/")[0]
        tip = self.tips([target]).get(target)
        start = self.repo.merge_base(tip, commit) if tip and commit else None
        if start is None or commit is None:
            return refusal
        if any(change.path.startswith(".github/workflows/") for change in self.repo.changes(start, commit)):
            return refusal
        return ReactorError(
            refusal.code,
            f"{refusal.said}\nThe pick changes no workflow. The fork changed one meanwhile, and GitHub lets this "
            "token push no branch that differs on it.",
            remedy=f"Run again, to pick onto the new tip of {target}. If that is refused too, use an App or a token "
            "that has the `workflows` permission.",
        )
