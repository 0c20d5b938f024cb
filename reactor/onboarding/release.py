"""Which Reactor a workflow runs, and which one is installed."""

import json
import re
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from reactor.git.runner import Git
from reactor.remotes.location import project_at

# Raise it when templates/workflow.yml.j2 gains something that an installed workflow should have.
WORKFLOW_VERSION = 3


class Release(Struct, frozen=True):
    repository: str
    ref: str

    def __str__(self) -> str:
        return f"{self.repository}@{self.ref}"

    @property
    def is_full_hash(self) -> bool:
        return re.fullmatch("[0-9a-f]{40}", self.ref, re.IGNORECASE) is not None

    @property
    def is_short_hash(self) -> bool:
        return re.fullmatch("[0-9a-f]{6,39}", self.ref, re.IGNORECASE) is not None

    def is_before(self, version: str) -> bool:
        """Whether its tag names an earlier version. `v1` stands for the newest 1.x."""
        if not re.fullmatch(r"v?\d{1,9}(\.\d{1,9})*", self.ref) or self.is_short_hash:
            return False
        tagged, other = ([int(number) for number in re.findall(r"\d+", text)] for text in (self.ref, version))
        return tagged < other[: len(tagged)]


def parse_release(text: str) -> Release | None:
    """From OWNER/REPO@REF, which may have a path before the @."""
    found = re.fullmatch(r"([\w.-]+/[\w.-]+)(?:/\.github/workflows/[\w.-]+)?@(\w[\w./-]*)", text, re.ASCII)
    return Release(found[1], found[2]) if found else None


def installed_release() -> Release | None:
    """From the URL or the clone that the installer recorded."""
    try:
        origin = json.loads(metadata.distribution("reactor-backport").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None
    url, commit = origin.get("url", ""), origin.get("vcs_info", {}).get("commit_id")
    folder = Path(unquote(urlsplit(url).path))
    if url.startswith("file:") and (folder / ".git").exists():
        git = Git(folder)
        url = git.attempt("config", "remote.origin.url")[1].decode().strip()
        commit = commit or git.attempt("rev-parse", "HEAD")[1].decode().strip()
    project = project_at(url)
    return Release(project.slug, commit) if project and project.is_on_our_server and commit else None


def workflow_version(text: str) -> int:
    """Of a workflow that `init` wrote. The first did not say."""
    found = re.search(r"^# .*\bworkflow version (\d{1,9})\b", text, re.MULTILINE)
    return int(found[1]) if found else 1
