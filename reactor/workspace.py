"""Opens what every command works with: the clone, its settings, the fork and upstream."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from reactor.errors import UsageError
from reactor.forge.github.api import import_ahead
from reactor.forge.github.repository import GitHubRepository
from reactor.forge.github.server import PUBLIC_GITHUB
from reactor.gate.setup import GateSetup
from reactor.git.committing import Committer
from reactor.git.repo import Repo, check_branch_name
from reactor.git.runner import Git
from reactor.model import Progress
from reactor.pick.source import Source
from reactor.remotes.access import Access
from reactor.remotes.fork import Fork
from reactor.remotes.location import ForgeKind, Project, address_of, project_at
from reactor.remotes.own_files import OwnFiles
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
    def __init__(
        self,
        place: WorkspaceOptions,
        progress: Progress,
        settings: Settings | None = None,
        *,
        expects_api_calls: bool = True,
    ) -> None:
        """`settings` stands in for the fork's own, in a job that cannot reach the fork."""
        access = Access()
        self.place = place
        self.progress = progress
        self.repo = Repo(Path(place.repo))
        self.repo.git.credentials = access.git_config
        self.fork = Fork(self.repo, place.remote, progress)
        self.fork.forge = access.open_fork(self.fork.project)
        if expects_api_calls and isinstance(self.fork.forge, GitHubRepository):
            import_ahead()
        self._own_files = OwnFiles(self.fork, progress)
        self.settings = settings or self._read_settings()
        kind = ForgeKind.GITHUB if self.settings.forge == "github" else ForgeKind.GITEA
        if self.settings.fork or kind != ForgeKind.GITHUB:
            self.fork.project = self.fork.find_project(kind, self.settings.fork)
            self.fork.forge = access.open_fork(self.fork.project)
        self.upstream = self._open_upstream(access)
        self._sources: dict[str | None, Source] = {}

    def source(self, own_branch: str | None = None) -> Source:
        """Upstream, or the named branch of the fork."""
        if own_branch not in self._sources:
            self._sources[own_branch] = self._open_source(own_branch)
        return self._sources[own_branch]

    def targets(self, chosen: Sequence[str]) -> list[str]:
        names = chosen or self.settings.targets or [self.fork.default_branch]
        return [check_branch_name(name) for name in dict.fromkeys(names)]

    def fetched_targets(self, chosen: Sequence[str]) -> list[str]:
        self.upstream.ask_ahead()
        targets = self.targets(chosen)
        self.progress(f"Fetching {', '.join(targets)} and {self.upstream.name}")
        for target in targets:
            self.fork.tip(target)
        return targets

    @property
    def gate_setup(self) -> GateSetup:
        return GateSetup(self.repo, self.settings, self.fork, self.upstream, self.progress)

    @cached_property
    def committer(self) -> Committer:
        return Committer(self.repo, self.settings.commit.sign, self.settings.commit.key)

    @cached_property
    def templates(self) -> Templates:
        files = self._own_files.read(TEMPLATES_PATH)
        return Templates({Path(path).name: saved_text(data, path) for path, data in files.items()})

    @property
    def fork_address(self) -> str:
        url = self.fork.url or "."
        return url if ":" in url else str((self.repo.git.folder / url).resolve())

    def _read_settings(self) -> Settings:
        if self.place.config is None:
            return parse_settings(self._own_files.read(SETTINGS_PATH).get(SETTINGS_PATH, b""), SETTINGS_PATH)
        try:
            return parse_settings(Path(self.place.config).read_bytes(), self.place.config)
        except OSError as error:
            raise UsageError(
                "settings", f"Cannot read {self.place.config}: {error.strerror}.", remedy="Check --config."
            ) from error

    def _open_source(self, own_branch: str | None) -> Source:
        fork, upstream = self.fork, self.upstream
        is_same_project = fork.project is not None and fork.project.is_same(upstream.project)
        is_fork = is_same_project or upstream.address in (fork.url, self.fork_address)
        if own_branch is not None:
            # A merged PR goes on naming its base as it was called then.
            upstream = Upstream(
                self.repo, self.fork_address, own_branch, fork.project, fork.forge, branch_may_be_gone=True
            )
        elif not (is_fork and self.place.upstream):
            return Source(self.repo, upstream, self.settings.paths, self.settings.base, is_fork=is_fork)
        # The map describes upstream's layout, and `base` its history.
        return Source(self.repo, upstream, replace(self.settings.paths, map={}), None, is_fork=True)

    def _open_upstream(self, access: Access) -> Upstream:
        if self.place.upstream is not None:
            address = address_of(self.place.upstream, Path.cwd())
        else:
            address = address_of(self.settings.upstream, self.repo.git.folder)
        fork = self.fork.project
        project = project_at(address, gitea=fork.server if fork and fork.kind == ForgeKind.GITEA else None)
        forge = access.open_upstream(project, address)
        if name := self.settings.upstream_name:
            project = replace(project, slug=name) if project else Project(PUBLIC_GITHUB, name)
        elif project is None and Path(address).is_dir():
            # A local mirror: messages should still name the project that it mirrors.
            origin = Git(Path(address)).attempt("config", "remote.origin.url")[1]
            project = project_at(origin.decode(errors="replace").strip())
        branch = self.settings.upstream_branch if self.place.upstream_branch is None else self.place.upstream_branch
        return Upstream(self.repo, address, branch, project, forge)
