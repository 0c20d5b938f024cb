"""The hidden line by which Reactor knows its own PR, and can pick it again."""

import re

from msgspec import Struct

from reactor.backport.request import Options, Request
from reactor.forge.protocol import PullRequest
from reactor.storage import from_json, to_json

_LINE = re.compile(r"^<!-- reactor (\{.*\}) -->$", re.MULTILINE)


class Marker(Struct, frozen=True, omit_defaults=True):
    # Of what Reactor wrote last. While it fits, a person's edits to the PR are left alone.
    digest: str = ""
    # Of the commits that it wrote about.
    state: str = ""
    # Reactor made it a draft. One that a person made so stays theirs to release.
    draft: bool = False
    prs: tuple[int, ...] = ()
    commits: tuple[str, ...] = ()
    bundle: bool = False
    in_order: bool = False
    with_deps: bool = False
    resolve: bool = True
    note: str | None = None
    source: str | None = None

    def request(self, pull: PullRequest, *, retest: bool = False) -> Request | None:
        """What asks for this PR again. None for a decision, which picks nothing."""
        if not self.prs and not self.commits:
            return None
        options = Options(
            retest=retest, with_deps=self.with_deps, bundle=self.bundle, resolve=self.resolve, note=self.note
        )
        prs = tuple(map(str, self.prs))
        return Request(prs, self.commits, 0, (pull.base,), options, self.source, pull.head, self.in_order)

    def __str__(self) -> str:
        inert = re.sub("[<>@#]", lambda found: f"\\u{ord(found[0]):04x}", to_json(self))
        return f"<!-- reactor {inert} -->"


def marker_in(body: str) -> Marker | None:
    lines = _LINE.findall(body)
    try:
        return from_json(lines[-1], Marker) if lines else None
    except ValueError:
        return None
