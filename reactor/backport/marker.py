"""The hidden line by which Reactor knows its own PR, and can pick it again."""

import re

from msgspec import Struct

from reactor.storage import from_json, to_json

_LINE = re.compile(r"^<!-- reactor (\{.*\}) -->$", re.MULTILINE)


class Marker(Struct, frozen=True, omit_defaults=True):
    # Of what Reactor wrote last. While it fits, a person's edits to the PR are left alone.
    digest: str = ""
    # Of the commits that it wrote about.
    state: str = ""
    prs: tuple[int, ...] = ()
    commits: tuple[str, ...] = ()
    bundle: bool = False
    in_order: bool = False
    with_deps: bool = False
    resolve: bool = True
    note: str | None = None
    source: str | None = None

    def __str__(self) -> str:
        inert = re.sub("[<>@#]", lambda found: f"\\u{ord(found[0]):04x}", to_json(self))
        return f"<!-- reactor {inert} -->"


def marker_in(body: str) -> Marker | None:
    lines = _LINE.findall(body)
    try:
        return from_json(lines[-1], Marker) if lines else None
    except ValueError:
        return None
