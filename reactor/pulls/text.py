"""The title and body of a pull request, cut to what the forge takes."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from reactor import limits
from reactor.gate.report import Report
from reactor.model import Commit
from reactor.plan.plan import Plan, RebasePlan
from reactor.plan.request import Policy
from reactor.plan.series import Action, Series
from reactor.pulls.marker import Marker, Written
from reactor.pulls.rows import pick_rows
from reactor.pulls.trailers import merge_trailers, waiting_trailers
from reactor.pulls.wording import Wording, reason_trailers, recorded_skips, revision_of
from reactor.remotes.location import Project
from reactor.render.revisions import Trailer
from reactor.render.text import fenced, one_line, shorten, without_mentions
from reactor.settings.schema import Settings
from reactor.storage import digest

# Tried in turn until the body fits: characters for each quote or excerpt, items for each list, and how much is told
# of each pick. No budget leaves a pick unnamed that needs eyes.
_BUDGETS = ((50_000, 500, 5), (20_000, 100, 4), (3000, 50, 3), (500, 20, 2), (500, 10, 1), (200, 5, 0))
# The marker grows by its digests after the prose has been fitted.
_SPARE_CHARACTERS = 300
_MOST_FULL_REASONS = 100
FOLD_START, FOLD_END = "<details><summary>Revision lines, for the ledger</summary>\n\n", "\n\n</details>"
FOOTER_HEADING = "***Do not remove the following lines from this PR***"


class PullText(Struct, frozen=True):
    title: str
    prose: str
    # The revision lines and the marker.
    footer: str
    marker: Marker

    @property
    def body(self) -> str:
        return self.prose + self.footer

    def with_marker(self, marker: Marker) -> "PullText":
        return replace(self, footer=self.footer.replace(str(self.marker), str(marker)), marker=marker)


class Describer:
    """Writes the text of one series' PR, for its reviewer."""

    def __init__(
        self, wording: Wording, settings: Settings, fork: Project | None, plan: Plan, series: Series, report: Report
    ) -> None:
        self._wording, self._settings, self._fork = wording, settings, fork
        self._plan, self._series, self._report = plan, series, report

    def text(self, warnings: Sequence[str], marker: Marker, commits: Sequence[Commit]) -> PullText:
        """`commits` are those of the branch, one for each taken pick."""
        wording, plan, series = self._wording, self._plan, self._series
        title, record = _title(wording, plan, series), _record(wording, plan, series)
        rows = pick_rows(wording, self._settings, self._fork, plan, series, commits)
        told = {doubt for row in rows for doubt in row["doubts"]}
        warnings = list(map(wording.harmless, warnings))
        variables = {
            "target": plan.target,
            "upstream": wording.upstream_name,
            "outcome": series.outcome,
            "is_bundle": plan.is_bundle,
            "is_merge": plan.policy == Policy.MERGE,
            "is_backout": plan.policy == Policy.BACKOUT,
            "rebase": _rebase(plan) if isinstance(plan, RebasePlan) else None,
            "is_unfinished": marker.is_unfinished,
            "is_doubted": any(pick.cautions for pick in series.picks),
            "picks": rows,
            "needs": [wording.link(commit.pr, commit) for commit in plan.unmet_needs],
            "tests": self._report,
            "warnings": warnings,
            "other_warnings": [warning for warning in warnings if warning not in told],
            "note": (plan.options.note or "").strip(),
            "selector": plan.selector(plan.asked[0]),
            "resolve_command": plan.resolve_command(
                series.first_conflict or series.picks[-1].change, plan.request.recorded_flags
            ),
        }
        marker = replace(marker, base=plan.base, tree=series.tree, state=digest(plan.base, series.tree, title))
        room = limits.PR_BODY_CHARACTERS - _SPARE_CHARACTERS - text_length(_footer(record, marker))
        for characters, items, detail in _BUDGETS:
            budget = {"characters": characters, "items": items, "detail": detail}
            prose = wording.templates.render("pull_request.md.j2", **variables, **budget)
            if text_length(prose) < room:
                break
        return with_footer(title, prose, record, marker)


def with_footer(title: str, prose: str, record: Sequence[str], marker: Marker) -> PullText:
    """Completes a PR's text with the ledger's lines and the marker, which neither a template nor a cut can lose."""
    title = without_mentions(one_line(title))
    while text_length(title) > limits.PR_TITLE_CHARACTERS:
        title = shorten(title, min(len(title), limits.PR_TITLE_CHARACTERS + 1) - 1)
        title = title if title.count("`") % 2 == 0 else title[: title.rindex("`")] + "…"
    prose = prose.strip().replace("\r\n", "\n")
    if text_length(prose + _footer(record, marker)) > limits.PR_BODY_CHARACTERS - _SPARE_CHARACTERS:
        opening = prose.partition("\n\n")[0][:2000]
        prose = f"{opening}\n\nThe rest was cut to fit GitHub's limit. The commits have it all."
    marker = replace(
        marker,
        # The same PR, asked for again at a later time, is no news.
        digest=digest(title, prose, record, replace(marker, asked_at=None)),
        written=Written(digest(title), digest(prose), len(prose)),
    )
    return PullText(title, prose, _footer(record, marker), marker)


def text_length(text: str) -> int:
    """The length of a text as GitHub counts it."""
    return len(text.encode("utf-16-le", "replace")) // 2


def _record(wording: Wording, plan: Plan, series: Series) -> list[str]:
    """The lines that the ledger reads in the body, while the PR is open and where a squash keeps only the body."""
    if plan.policy == Policy.MERGE:
        reverts = (Trailer.REVERTS.line(pick.commit.sha) for pick in series.taken if pick.action == Action.REVERT)
        return [*merge_trailers(series), *reverts]
    if plan.policy == Policy.REBASE:
        return []
    if plan.policy == Policy.BACKOUT:
        return [*(Trailer.REVERTS.line(pick.commit.sha) for pick in series.taken), *reason_trailers(wording, plan)]
    skipped = recorded_skips(plan, series)
    revisions = [revision_of(plan, pick) for pick in (*series.taken, *skipped)]
    if len(revisions) > _MOST_FULL_REASONS:
        return [str(replace(each, reason=each.outcome or shorten(each.reason, 100))) for each in revisions]
    return [*map(str, revisions), *waiting_trailers(skipped)]


def _footer(record: Sequence[str], marker: Marker) -> str:
    block = FOOTER_HEADING + "\n" + fenced("\n".join(record))
    if len(record) > 1:
        block = f"{FOLD_START}{block}{FOLD_END}"
    return f"\n\n{block}\n\n{marker}\n" if record else f"\n\n{marker}\n"


def _rebase(plan: RebasePlan) -> dict[str, object]:
    return {"source": plan.request.source, "tip": plan.source_tip, "command": plan.finishing_command}


def _title(wording: Wording, plan: Plan, series: Series) -> str:
    if plan.policy == Policy.MERGE:
        return wording.merge_title(plan, replace(series.taken[0], outcome=series.outcome))
    if plan.policy == Policy.REBASE:
        return wording.rebase_title(plan, series)
    if plan.policy == Policy.BACKOUT:
        return wording.backout_title(plan, series)
    if plan.is_bundle:
        return wording.bundle_title(plan, series)
    change = plan.steps[0]
    return wording.pick_title(change.title or change.commits[0].subject, change.pr, plan.target, series.outcome)
