"""Opens what every command works with: the clone, its settings, the fork and upstream."""

import copy
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from reactor.errors import UsageError
from reactor.forge.github.repository import Repository
from reactor.forge.github.server import PUBLIC_GITHUB, Server, connect, connect_elsewhere, secret_from, server_url
from reactor.gate.setup import GateSetup
from reactor.git.committing import Committer
from reactor.git.repo import Repo, check_branch_name
from reactor.git.runner import Git
from reactor.model import Progress
from reactor.pick.picker import Picker
from reactor.pick.source import Source
from reactor.remotes.fork import BRANCH_PREFIX, Fork
from reactor.remotes.location import Project, address_of, project_at
from reactor.remotes.upstream import Upstream
from reactor.render.templates import Templates
from reactor.settings.reading import parse_settings, saved_text
from reactor.settings.schema import Settings

SETTINGS_PATH = ".reactor/config.toml"
TEMPLATES_PATH = ".reactor/templates"


class WorkspaceOptions(Struct, frozen=True):
    """The options that say where to work. None leaves the choice to the settings."""

    repo: str = "."
    remote: str | None = None
    config: str | None = None
    upstream: str | None = None
    upstream_branch: str | None = None


class Workspace:
    def __init__(self, place: WorkspaceOptions, progress: Progress, settings: Settings | None = None) -> None:
        """`settings` stands in for the fork's own, in a job that cannot reach the fork."""
        secret_from("GITHUB_TOKEN", "GH_TOKEN", "REACTOR_UPSTREAM_TOKEN", "REACTOR_APP_PRIVATE_KEY")
        self.place = place
        self.progress = progress
        self.repo = Repo(Path(place.repo))
        self.fork = Fork(self.repo, place.remote, progress)
        self._servers: dict[str, Server | None] = {}
        self.repo.git.credentials = self._git_credentials
        self.fork.forge = self._github_of(self.fork.project)
        self.settings = settings or self._read_settings()
        if self.settings.fork:
            self.fork.project = Project(server_url(), self.settings.fork)
            self.fork.forge = self._github_of(self.fork.project)
        self.upstream = self._open_upstream()
        self._sources: dict[str | None, Source] = {}

    def source(self, own_branch: str | None = None) -> Source:
        """Upstream, or the named branch of the fork."""
        if own_branch not in self._sources:
            self._sources[own_branch] = self._open_source(own_branch)
        return self._sources[own_branch]

    def _open_source(self, own_branch: str | None) -> Source:
        paths = self.settings.paths
        if own_branch is None:
            return Source(self.repo, self.upstream, paths, self.settings.base, is_fork=self.upstream_is_fork)
        upstream = Upstream(self.repo, self._fork_address, own_branch, self.fork.project, self.fork.forge)
        # The map describes upstream's layout, and `base` its history.
        return Source(self.repo, upstream, replace(paths, map={}), None, is_fork=True)

    def targets(self, chosen: Sequence[str]) -> list[str]:
        names = chosen or self.settings.targets or [self.fork.default_branch]
        return [check_branch_name(name) for name in dict.fromkeys(names)]

    @property
    def upstream_is_fork(self) -> bool:
        if self.fork.project and self.fork.project.is_same(self.upstream.project):
            return True
        return self.upstream.address in (self.fork.url, self._fork_address)

    def from_own_branch(self, branch: str | None) -> "Workspace":
        """This workspace with a branch of the fork as its upstream; itself for None."""
        if branch is None:
            return self
        other = copy.copy(self)
        other._sources = {None: self.source(branch)}
        other.upstream = other.source().upstream
        return other

    def picker(self, base: str) -> Picker:
        return self.source().picker(base)

    @property
    def gate_setup(self) -> GateSetup:
        return GateSetup(self.repo, self.settings, self.fork, self.upstream, self.progress)

    @cached_property
    def committer(self) -> Committer:
        return Committer(self.repo, self.settings.commit.sign, self.settings.commit.key)

    @cached_property
    def templates(self) -> Templates:
        files = self._fork_files(TEMPLATES_PATH)
        return Templates({Path(path).name: saved_text(data, path) for path, data in files.items()})

    @property
    def _fork_address(self) -> str:
        url = self.fork.url or "."
        return url if ":" in url else str((self.repo.git.folder / url).resolve())

    def _read_settings(self) -> Settings:
        if self.place.config is None:
            return parse_settings(self._fork_files(SETTINGS_PATH).get(SETTINGS_PATH, b""), SETTINGS_PATH)
        try:
            return parse_settings(Path(self.place.config).read_bytes(), self.place.config)
        except OSError as error:
            raise UsageError("settings", f"Cannot read {self.place.config}: {error.strerror}.") from error

    def _fork_files(self, path: str) -> dict[str, bytes]:
        """A file or folder from the work tree, else from the default branch. Never from a picked tree."""
        root = self.repo.work_tree
        if root and (root / path).exists() and not self._shows_a_pick():
            files = (root / path).glob("*") if (root / path).is_dir() else [root / path]
            return {file.relative_to(root).as_posix(): file.read_bytes() for file in files if file.is_file()}
        if self.fork.listing.default_branch is None:
            return {}
        blobs = self.repo.files(self.fork.tip(self.fork.default_branch), path)
        return {name: self.repo.content(blob) for name, blob in blobs.items()}

    def _shows_a_pick(self) -> bool:
        branch = self.repo.current_branch()
        if branch is not None:
            return branch.startswith(BRANCH_PREFIX)
        head = self.repo.find("HEAD")
        return head is not None and any(
            name.startswith(BRANCH_PREFIX) and sha == head for name, sha in self.fork.listing.branches.items()
        )

    def _open_upstream(self) -> Upstream:
        if self.place.upstream is not None:
            address = address_of(self.place.upstream, Path.cwd())
        else:
            address = address_of(self.settings.upstream, self.repo.git.folder)
        project = project_at(address)
        github = self._github_of(project)
        if self.settings.upstream_name:
            project = Project(project.server if project else PUBLIC_GITHUB, self.settings.upstream_name)
        elif project is None and Path(address).is_dir():
            # A local mirror: messages should still name the project that it mirrors.
            origin = Git(Path(address)).attempt("config", "remote.origin.url")[1]
            project = project_at(origin.decode(errors="replace").strip())
        branch = self.place.upstream_branch
        return Upstream(
            self.repo, address, self.settings.upstream_branch if branch is None else branch, project, github
        )

    def _github_of(self, project: Project | None) -> Repository | None:
        if project is None:
            return None
        if project.server not in self._servers:
            if project.is_on_our_server:
                self._servers[project.server] = connect(project.slug)
            elif project is not self.fork.project:
                self._servers[project.server] = connect_elsewhere(project.server)
        server = self._servers.get(project.server)
        return Repository(server.client, project.slug) if server else None

    def _git_credentials(self) -> list[tuple[str, str]]:
        return [pair for server in self._servers.values() if server for pair in server.git_config()]
