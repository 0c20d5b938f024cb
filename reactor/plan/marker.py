"""The hidden line by which Reactor knows its own PR, and can plan it again.

Anyone who may edit the PR may edit it, so it never gives a setting or a pass.
"""

import re

from msgspec import Struct, field

from reactor.forge.protocol import PullRequest
from reactor.gate.report import CheckResult, Verdict
from reactor.plan.request import MergeUpstream, Options, Request
from reactor.resolve.resolution import ResolvedBy
from reactor.storage import from_json, to_json

MARKER_LINE = re.compile(r"^<!-- reactor (\{.*\}) -->$", re.MULTILINE)


class Tried(Struct, frozen=True, omit_defaults=True):
    """What a resolver has spent on one pick."""

    round: int = 1
    # The round whose result the branch holds.
    answered: int = 1
    is_repair: bool = False
    # The resolvers that had nothing to offer in the last round, with the fingerprint of what they were asked.
    fruitless: dict[ResolvedBy, str] = field(default_factory=dict)
    complaint: str | None = None
    usage: str | None = None
    # What the gate found, if another round is due.
    findings: str | None = None


class Written(Struct, frozen=True):
    """Digests of the text as Reactor wrote it, to tell a person's edits from it."""

    title: str
    prose: str
    prose_length: int


class Marker(Struct, frozen=True, omit_defaults=True, kw_only=True):
    # Of all that Reactor wrote last. While it fits, there is nothing new to say.
    digest: str = ""
    # Of the commits that it wrote about.
    state: str = ""
    written: Written | None = None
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
    merge: MergeUpstream | None = None
    # The rest of a series that was published half-way.
    later: tuple[str, ...] = ()
    is_unfinished: bool = False
    # The steps that a person left out although they could have been taken.
    refused: tuple[str, ...] = ()
    # The verdict of the fork's CI as the PR last told it, and the local checks that came before.
    ci: Verdict | None = None
    local: tuple[CheckResult, ...] = ()
    is_second_try: bool = False
    # It would merge by itself, but another PR's turn came first or the target moved.
    awaits_auto_merge: bool = False
    tried: dict[str, Tried] = field(default_factory=dict)
    # For a merge: the upstream commits that broke the gate, with what they broke.
    failed: dict[str, str] = field(default_factory=dict)

    @property
    def references(self) -> set[str]:
        """The steps, as `Plan.reference` names them."""
        return {*(f"#{number}" for number in self.prs), *self.commits}

    def request(self, pull: PullRequest, *, retest: bool = False) -> Request | None:
        """What asks for this PR again. None for a decision, which picks nothing."""
        if not (self.prs or self.commits or self.merge):
            return None
        options = Options(
            retest=retest,
            with_deps=self.with_deps,
            bundle=self.bundle,
            resolve=self.resolve,
            note=self.note,
        )
        return Request(
            prs=tuple(map(str, self.prs)),
            commits=self.commits,
            merge=self.merge,
            targets=(pull.base,),
            options=options,
            source=self.source,
            in_order=self.in_order,
            branch=pull.head,
        )

    def __str__(self) -> str:
        inert = re.sub("[<>@#]", lambda found: f"\\u{ord(found[0]):04x}", to_json(self))
        return f"<!-- reactor {inert} -->"


def marker_in(body: str) -> Marker | None:
    lines = MARKER_LINE.findall(body)
    try:
        return from_json(lines[-1], Marker) if lines else None
    except ValueError:
        return None
