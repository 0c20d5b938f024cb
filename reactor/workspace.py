"""Opens what every command works with: the clone, its settings, the fork, upstream and the targets."""

import importlib
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from reactor.errors import UsageError
from reactor.forge.github.repository import GitHubRepository
from reactor.forge.github.server import PUBLIC_GITHUB
from reactor.gate.setup import GateSetup
from reactor.git.committing import Committer
from reactor.git.repo import Repo, check_branch_name
from reactor.git.runner import Git
from reactor.model import Branch, Progress
from reactor.pick.source import Source
from reactor.pulls.marker import Marker
from reactor.remotes.access import Access
from reactor.remotes.fork import Fork
from reactor.remotes.location import ForgeKind, Project, address_of, project_at
from reactor.remotes.own_files import OwnFiles
from reactor.remotes.upstream import Upstream
from reactor.render.commands import source_flags
from reactor.render.templates import Templates
from reactor.settings.reading import parse_settings, read_limited, saved_text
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
    push_remote: str | None = None


class Target(Struct, frozen=True, kw_only=True):
    """A branch of the fork that takes changes, with its own settings and the source that they come from."""

    name: Branch
    settings: Settings
    fork: Fork
    source: Source
    # The branch of the fork that is the source; None for upstream.
    own_branch: Branch | None
    # The options by which a command names the source.
    flags: tuple[str, ...]


class Workspace:
    def __init__(self, place: WorkspaceOptions, progress: Progress, settings: Settings | None = None) -> None:
        """`settings` stands in for the fork's own, in a job that cannot reach the fork."""
        self._access = access = Access()
        self.place = place
        self.progress = progress
        self.repo = Repo(Path(place.repo))
        self.repo.git.credentials = access.git_config
        self.fork = Fork(self.repo, place.remote, progress)
        self.fork.forge = access.open_fork(self.fork.project)
        if isinstance(self.fork.forge, GitHubRepository):
            threading.Thread(target=_import_what_a_pull_needs).start()
        self._own_files = OwnFiles(self.fork, progress)
        self.settings = settings or self._read_settings()
        kind = ForgeKind.GITHUB if self.settings.forge == "github" else ForgeKind.GITEA
        if self.settings.fork or kind != ForgeKind.GITHUB:
            self.fork.project = self.fork.find_project(kind, self.settings.fork)
            self.fork.forge = access.open_fork(self.fork.project)
        self.fork.choose_push_remote(place.push_remote)
        self.upstream = self._open_upstream()
        self._targets: dict[tuple[str, str | None, bool], Target] = {}

    def target(self, name: str, own_branch: Branch | None = None, *, is_rebase: bool = False) -> Target:
        """A target that takes its changes from upstream, or from the named branch of the fork.

        A rebase takes that branch's commits whole, and its commands go on naming the real upstream.
        """
        key = name, own_branch, is_rebase
        if key not in self._targets:
            settings = self.settings.for_target(name)
            paths = replace(settings.paths, exclude=()) if is_rebase else settings.paths
            self._targets[key] = Target(
                name=Branch(name),
                settings=settings,
                fork=self.fork,
                source=self._open_source(replace(settings, paths=paths), own_branch),
                own_branch=own_branch,
                flags=self._flags(None if is_rebase else own_branch),
            )
        return self._targets[key]

    def target_of_pull(self, base: Branch, marker: Marker) -> Target:
        """The target of one of Reactor's PRs, with the source that it was asked for with."""
        return self.target(base, marker.source, is_rebase=marker.rebase)

    def target_names(self, chosen: Sequence[str]) -> list[Branch]:
        """The branches that a command is about: those it names, else those of the settings, else the default one."""
        names = chosen or self.settings.targets or [self.fork.default_branch]
        return [check_branch_name(name) for name in dict.fromkeys(names)]

    def fetched_targets(self, chosen: Sequence[str], own_branch: Branch | None = None) -> list[Target]:
        if own_branch is None:
            self.upstream.ask_ahead()
        names = self.target_names(chosen)
        self.progress(f"Fetching {', '.join(names)} and {self.upstream.name}")
        for name in names:
            self.fork.tip(name)
        targets = [self.target(name, own_branch) for name in names]
        if targets[0].source.is_fork and own_branch is None and (self.place.upstream or self.place.upstream_branch):
            # A PR records its source in this form, so that the bot, which is given no options, can plan it again.
            return [self.target(each.name, each.source.upstream.branch) for each in targets]
        return targets

    def gate_setup(self, target: Target) -> GateSetup:
        # The gate looks for upstream's releases, also where the picks come from a branch of the fork.
        upstream = self.target(target.name).source.upstream
        return GateSetup(self.repo, target.settings, self.fork, upstream, self.progress)

    @cached_property
    def committer(self) -> Committer:
        return Committer(self.repo, self.settings.commit.sign, self.settings.commit.key)

    @cached_property
    def templates(self) -> Templates:
        files = self._own_files.read(TEMPLATES_PATH)
        return Templates({Path(path).name: saved_text(data, path) for path, data in files.items()})

    @property
    def _fork_address(self) -> str:
        url = self.fork.url or "."
        return url if ":" in url else str((self.repo.git.folder / url).resolve())

    def _read_settings(self) -> Settings:
        config = self.place.config
        if config is None:
            return parse_settings(self._own_files.read(SETTINGS_PATH).get(SETTINGS_PATH, b""), SETTINGS_PATH)
        try:
            return parse_settings(read_limited(Path(config), config), config)
        except OSError as error:
            raise UsageError(
                "settings", f"Cannot read {config}: {error.strerror}.", remedy="Check --config."
            ) from error

    def _flags(self, own_branch: Branch | None) -> tuple[str, ...]:
        given, project = self.place, self.fork.project
        upstream, branch = given.upstream, given.upstream_branch
        if own_branch:
            is_on_github = self.settings.forge == "github"
            upstream, branch = project.slug if project and is_on_github else self._fork_address, own_branch
        return source_flags(upstream=upstream, upstream_branch=branch, config=given.config, remote=given.remote)

    def _open_source(self, settings: Settings, own_branch: Branch | None) -> Source:
        fork, upstream = self.fork, self.upstream
        is_same_project = fork.project is not None and fork.project.is_same(upstream.project)
        is_fork = is_same_project or upstream.address in (fork.url, self._fork_address)
        if own_branch is not None:
            # A merged PR goes on naming its base as it was called then.
            upstream = Upstream(
                self.repo, self._fork_address, own_branch, fork.project, fork.forge, branch_may_be_gone=True
            )
        elif self.place.upstream_branch is None and settings.upstream_branch != self.settings.upstream_branch:
            upstream = Upstream(self.repo, upstream.address, settings.upstream_branch, upstream.project, upstream.forge)
        if own_branch is None and not (is_fork and self.place.upstream):
            return Source(self.repo, upstream, settings.paths, settings.base, is_fork=is_fork)
        # The map describes upstream's layout, and `base` its history.
        return Source(self.repo, upstream, replace(settings.paths, map={}), None, is_fork=True)

    def _open_upstream(self) -> Upstream:
        if self.place.upstream is not None:
            address = address_of(self.place.upstream, Path.cwd())
        else:
            address = address_of(self.settings.upstream, self.repo.git.folder)
        fork = self.fork.project
        project = project_at(address, gitea=fork.server if fork and fork.kind == ForgeKind.GITEA else None)
        forge = self._access.open_upstream(project, address)
        if name := self.settings.upstream_name:
            project = replace(project, slug=name) if project else Project(PUBLIC_GITHUB, name)
        elif project is None and Path(address).is_dir():
            # A local mirror: messages should still name the project that it mirrors.
            origin = Git(Path(address)).attempt("config", "remote.origin.url")[1]
            project = project_at(origin.decode(errors="replace").strip())
        branch = self.settings.upstream_branch if self.place.upstream_branch is None else self.place.upstream_branch
        return Upstream(self.repo, address, branch, project, forge)


def _import_what_a_pull_needs() -> None:
    """Imports are half of a small backport's time, and these can go on while git works."""
    for name in ("github", "jinja2.sandbox"):
        importlib.import_module(name)
