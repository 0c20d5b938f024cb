"""The order of the writes that open, update, hold back or close a PR.

A run may die between any two. So a PR is ready only while its text and its commits agree, and its marker says that
an update is under way until the last edit.
"""

from msgspec.structs import replace

from reactor.gate.report import Report
from reactor.model import Branch, Commit, CommitId
from reactor.plan.plan import Plan
from reactor.plan.series import Series
from reactor.pulls import write as w
from reactor.pulls.edits import updated_text
from reactor.pulls.marker import MARKER_LINE, Marker
from reactor.pulls.read import OurPull
from reactor.pulls.readiness import commit_status
from reactor.pulls.text import PullText


def publishing(
    ours: OurPull,
    head: CommitId,
    text: PullText,
    plan: Plan,
    series: Series,
    report: Report,
    *,
    is_untested: bool,
    auto_merge: str | None,
) -> list[w.Write]:
    """Brings the branch to `head` and the PR to `text`. Where both are there already, only extras may be added."""
    branch, pull = ours.branch, ours.pull
    status = commit_status(head, series, report, by_ci=text.marker.ci is not None)
    moving: list[w.Write] = [w.Push(branch, head, ours.tip)] if head != ours.tip else []
    writes = [*moving, *filter(None, [status])]
    is_held, merges_already = ours.is_held_by_a_person, False
    if pull is None:
        # The status goes first: a PR that exists is then known to have it.
        writes.append(w.OpenPull(branch, plan.target, text.title, text.body, text.marker.draft))
    elif moving or _has_news(ours, text, is_untested=is_untested):
        merges_already = pull.auto_merge and auto_merge is not None and not moving
        stopping = [w.DisableAutoMerge(branch)] if pull.auto_merge and not merges_already else []
        loses_picks = bool(moving) and not ours.picks <= {pick.commit.sha for pick in series.taken}
        drafting = _drafting(ours) if not pull.draft and (text.marker.draft or loses_picks) else []
        text = text.with_marker(replace(text.marker, draft=False)) if is_held else text
        releases = (pull.draft or bool(drafting)) and not (text.marker.draft or is_held)
        writes = [*stopping, *drafting, *writes, *_editing(ours, text, releases=releases)]
    else:
        writes, merges_already, is_held = [], pull.auto_merge, pull.draft
    writes.append(w.AddExtras(branch, tuple(label for change in plan.asked for label in change.labels)))
    if auto_merge and not (merges_already or is_held):
        writes.append(w.EnableAutoMerge(branch, auto_merge, head))
    return writes


def holding_back(ours: OurPull, comment: str) -> list[w.Write]:
    """Keeps a PR from merging that Reactor may not change, and says why. A person may release it again."""
    pull = ours.pull
    if pull is None:
        return []
    writes: list[w.Write] = [w.DisableAutoMerge(ours.branch)] if pull.auto_merge else []
    if ours.marker and not ours.marker.draft and not pull.draft:
        writes += _drafting(ours)
    return [*writes, w.AddComment(ours.branch, comment)]


def noting(ours: OurPull, marker: Marker) -> list[w.Write]:
    """Changes only the hidden line of a PR, which starts no build and notifies nobody."""
    if ours.pull is None or marker == ours.marker:
        return []
    return [w.EditPull(ours.branch, ours.pull.title, MARKER_LINE.sub(lambda _: str(marker), ours.pull.body))]


def closing(ours: OurPull, comment: str, *, deletes_branch: bool) -> list[w.Write]:
    writes: list[w.Write] = [w.ClosePull(ours.branch), w.AddComment(ours.branch, comment)]
    return [*writes, w.DeleteBranch(ours.branch, ours.tip)] if deletes_branch and ours.tip else writes


def probing_aside(ours: OurPull, probe: Commit, aside: OurPull, target: Branch, *, draft: bool) -> list[w.Write]:
    """Has CI build a step of a bisection in a PR of its own, which names no upstream commit and so claims none."""
    assert ours.pull
    push = w.Push(aside.branch, probe.sha, aside.tip)
    title = f"Do not merge: finding what breaks CI in #{ours.pull.number}"
    body = f"Each commit here holds a part of #{ours.pull.number}. Reactor closes this once it has found the culprit."
    return [push] if aside.pull else [push, w.OpenPull(aside.branch, target, title, body, draft)]


def _has_news(ours: OurPull, text: PullText, *, is_untested: bool) -> bool:
    """Whether the text differs from what Reactor wrote last. A run that tested nothing keeps an earlier verdict."""
    theirs = ours.marker
    if theirs is None or theirs.digest == text.marker.digest:
        return False
    return not (is_untested and theirs.digest and theirs.state == text.marker.state)


def _drafting(ours: OurPull) -> list[w.Write]:
    """The marker goes first, or else a later run would take the draft for a person's."""
    noted = noting(ours, replace(ours.marker, digest="", draft=True)) if ours.marker else []
    return [*noted, w.SetDraft(ours.branch, draft=True)]


def _editing(ours: OurPull, text: PullText, *, releases: bool) -> list[w.Write]:
    assert ours.pull
    update = updated_text(ours.pull, ours.marker, text)
    writes: list[w.Write] = [w.AddComment(ours.branch, update.comment)] if update.comment else []
    if releases:
        unfinished = update.body.replace(str(text.marker), str(replace(text.marker, digest="", draft=True)))
        writes += [w.EditPull(ours.branch, update.title, unfinished), w.SetDraft(ours.branch, draft=False)]
    return [*writes, w.EditPull(ours.branch, update.title, update.body)]
