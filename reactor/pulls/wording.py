"""Titles, links and revision lines, as the fork's settings and templates want them."""

from reactor import limits
from reactor.model import Branch, Commit, PickOutcome, State
from reactor.pick.source import Source
from reactor.plan.plan import Plan
from reactor.plan.request import Policy
from reactor.plan.series import LEFT_OUT_BY_A_PERSON, Pick, Series
from reactor.render.revisions import Revision, Trailer, Verb
from reactor.render.templates import Templates
from reactor.render.text import (
    bare_subject,
    code,
    disarm,
    one_line,
    plural,
    quote,
    shorten,
    some,
    with_qualified_references,
)
from reactor.settings.schema import Message

_REASON_CHARACTERS = 200
_TITLE_NUMBERS = 20
_TAGS = {PickOutcome.RESOLVED: "[RESOLVED]", PickOutcome.CONFLICT: "[CONFLICTS]"}


class Wording:
    def __init__(self, templates: Templates, settings: Message, source: Source) -> None:
        upstream = source.upstream.project
        self.templates = templates
        self.settings = settings
        self.source = source
        self.upstream_name = upstream.slug if upstream else "upstream"
        self._upstream = upstream
        # In the fork's own commits, a bare number links to the right place already.
        self._qualifies = settings.references == "qualify" and not source.is_fork

    def prefixed(self, title: str) -> str:
        return f"{self.settings.prefix} {title}".strip()

    def harmless(self, text: str) -> str:
        """Upstream's text, such that it closes none of the fork's issues and stops none of its workflows."""
        return disarm(text, self._upstream.slug if self._upstream else "")

    def quoted(self, commit: Commit) -> str:
        """Upstream's message, as a commit and a PR quote it."""
        message = self.harmless(commit.message)
        if self._qualifies and self._upstream:
            message = with_qualified_references(message, self._upstream.slug)
        return quote(message)

    def pick_title(self, subject: str, pr: int | None, target: Branch, outcome: PickOutcome) -> str:
        subject = self.harmless(bare_subject(subject))
        usual = self.prefixed(f"[Cherry-pick]{_TAGS.get(outcome, '')} '{subject}'")
        if "title.txt.j2" not in self.templates.replacements:
            return usual
        variables = {"subject": subject, "title": usual, "pr": pr, "target": target, "outcome": outcome}
        # One line, so that a title can forge no revision line.
        return " ".join(self.templates.render("title.txt.j2", **variables).split()) or usual

    def bundle_title(self, plan: Plan, series: Series) -> str:
        names = list(dict.fromkeys(pick.change.name for pick in series.taken))
        tag = _TAGS.get(series.outcome, "") if names else ""
        verb = "Cherry-pick" if plan.policy == Policy.CATCH_UP else "Backport"
        listed = f" ({' '.join(names)})" if 0 < len(names) <= _TITLE_NUMBERS else ""
        return self.prefixed(
            f"[Cherry-pick][BUNDLE]{tag} {verb} {plural(len(series.taken), 'upstream commit')}{listed}"
        )

    def backout_title(self, plan: Plan, series: Series) -> str:
        """In git's own form, by which the ledger knows it even where a squash keeps nothing else."""
        first, *others = reversed(plan.steps)
        subject = self.harmless(first.title or first.commits[0].subject)
        more = f" and {some(step.name for step in others)}" if others else ""
        return self.prefixed(f'{_TAGS.get(series.outcome, "")} Revert "{subject}"{more}'.strip())

    def rebase_title(self, plan: Plan, series: Series) -> str:
        count = plural(len(series.taken), "commit")
        return self.prefixed(
            f"[Rebase]{_TAGS.get(series.outcome, '')} Carry {count} of {plan.request.source} onto {plan.target}"
        )

    def merge_title(self, plan: Plan, merge: Pick) -> str:
        tag = _TAGS.get(merge.outcome, "")
        title = f"[Merge]{tag} Merge {self.upstream_name} up to {merge.commit.sha[:12]} into {plan.target}"
        return self.prefixed(title)

    def address(self, pr: int | None, commit: Commit) -> str:
        if self._upstream:
            return self._upstream.link(pr, commit.sha)
        return f"upstream PR {pr}" if pr else commit.sha

    def link(self, pr: int | None, commit: Commit) -> str:
        """A Markdown link to a PR or a commit, of a kind that leaves no note upstream."""
        name = f"#{pr}" if pr else commit.sha[:12]
        return f"[{name}]({self._upstream.link(pr, commit.sha, quiet=True)})" if self._upstream else code(name)


def revision_of(plan: Plan, pick: Pick) -> Revision:
    if pick.is_taken:
        return Revision(Verb.CHERRY_PICK if plan.policy == Policy.CATCH_UP else Verb.BACKPORT, pick.commit.sha)
    reason = one_line(disarm(pick.reason))
    if pick.decision:
        return Revision(Verb.DEFER if pick.decision == State.DEFERRED else Verb.WONT_PORT, pick.commit.sha, reason)
    most = (
        limits.NOTE_CHARACTERS + _REASON_CHARACTERS if reason.startswith(LEFT_OUT_BY_A_PERSON) else _REASON_CHARACTERS
    )
    return Revision(Verb.SKIPPED, pick.commit.sha, shorten(f"{pick.outcome}: {reason}", most))


def reason_trailers(wording: Wording, plan: Plan) -> list[str]:
    reason = plan.options.note if plan.policy == Policy.BACKOUT else None
    return [Trailer.REASON.line(one_line(wording.harmless(reason)))] if reason else []


def recorded_skips(plan: Plan, series: Series) -> list[Pick]:
    """The picks that a bundle records as not taken. What the ledger knew already is not among them."""
    untaken = (pick for pick in series.picks if not pick.is_taken and pick.is_recorded and plan.policy.is_bundle)
    return [pick for pick in untaken if pick.commit.sha not in plan.findings.present]
