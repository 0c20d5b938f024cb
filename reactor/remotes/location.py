"""Where a repository lives, worked out from the many ways to write that."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import Struct

from reactor.errors import UsageError
from reactor.forge.github.server import PUBLIC_GITHUB, server_url
from reactor.redaction import without_credentials

_SLUG = re.compile(r"(?!\.+/)[\w.-]+/(?!\.+$)[\w.-]+")
_SSH = re.compile(r"(?:(?:git\+)?ssh://|git://)(?:[^@/]+@)?([^:/]+)(?::\d+)?/(.+)|(?:[^@/]+@)?([^:/]+):(?!//)/?(.+)")


class Project(Struct, frozen=True):
    """A repository as people refer to it."""

    server: str
    slug: str

    @property
    def is_on_our_server(self) -> bool:
        return self.server == server_url()

    def is_same(self, other: "Project | None") -> bool:
        return other is not None and (self.server, self.slug.lower()) == (other.server, other.slug.lower())

    def link(self, pr: int | None, sha: str | None, *, quiet: bool = False) -> str:
        """To the PR, or without one to the commit. A quiet link leaves no "mentioned this" note upstream."""
        server = "https://redirect.github.com" if quiet and self.server == PUBLIC_GITHUB else self.server
        page = f"pull/{pr}" if pr else f"commit/{sha}"
        return f"{server}/{self.slug}/{page}"


def project_at(address: str) -> Project | None:
    """None for a path, or a URL that is not of the form SERVER/OWNER/NAME."""
    ours = server_url()
    plain = without_credentials(address).rstrip("/").removesuffix(".git")
    if plain.lower().startswith(f"{ours.lower()}/"):
        server, slug = ours, plain[len(ours) + 1 :]
    elif web := re.fullmatch(r"(https?://[^/]+)/(.+)", plain):
        server, slug = web[1], web[2]
    elif ssh := _SSH.fullmatch(plain):
        host, slug = (ssh[1] or ssh[3]).lower().removeprefix("ssh."), ssh[2] or ssh[4]
        server = ours if host == urlsplit(ours).hostname else f"https://{host}"
    else:
        return None
    return Project(server, slug) if _SLUG.fullmatch(slug) else None


def address_of(given: str, relative_to: Path) -> str:
    """What to hand to git for `OWNER/NAME`, a URL or a path."""
    if given.startswith("-") or "::" in given.partition("/")[0] or not given.isprintable() or not given:
        raise UsageError("bad-upstream", f"{given!r} is no repository. Give OWNER/NAME, a git URL or a path.")
    path = relative_to / Path(given).expanduser()
    if any((path / mark).exists() for mark in (".git", "HEAD")):
        return str(path.resolve())
    if _SLUG.fullmatch(given):
        return f"{server_url()}/{given.removesuffix('.git')}.git"
    return given if ":" in given else str(path)
