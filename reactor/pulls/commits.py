"""Writes a series as commits, each pick with its message in the quoted-upstream format."""

from collections.abc import Sequence

from reactor.errors import UsageError
from reactor.git.committing import Committer
from reactor.model import Commit, CommitId, TreeId
from reactor.plan.plan import Plan
from reactor.plan.request import Policy
from reactor.plan.series import Action, Pick, Series
from reactor.pulls.trailers import (
    carried_message,
    emptied_trailers,
    merge_trailers,
    pick_trailers,
    probe_trailers,
    skipped_trailers,
)
from reactor.pulls.wording import Wording, reason_trailers, recorded_skips, revision_of
from reactor.render.revisions import Revision, revisions_in, seal
from reactor.render.text import credit_lines, one_line
from reactor.resolve.resolution import ResolvedBy


class CommitWriter:
    def __init__(self, committer: Committer, wording: Wording) -> None:
        self._committer = committer
        self._wording = wording

    def series(self, plan: Plan, series: Series) -> list[CommitId]:
        taken, skipped = series.taken, recorded_skips(plan, series)
        if not taken:
            return self._record(plan, series, skipped)
        if plan.policy == Policy.REBASE:
            return self._carried(plan, series)
        # Without a seal, no later run replaces a person's resolution. A bundle or a merge has to be updated all the
        # same, so there a later run reads the resolution back.
        is_sealed = plan.policy != Policy.WHOLE or all(pick.resolved_by != ResolvedBy.HAND for pick in taken)
        commits, command = [plan.base], one_line(plan.command(series))
        for pick in taken:
            parents, author, trailers = [commits[-1]], None, pick_trailers(pick)
            if pick.action == Action.MERGE:
                text = self._merge_text(plan, series, pick, command)
                parents.append(pick.commit.sha)
                trailers = [*merge_trailers(series), *trailers]
            elif pick.action == Action.REVERT:
                text = self._revert_text(plan, pick, command)
                trailers += reason_trailers(self._wording, plan)
            else:
                recorded = skipped if pick is taken[-1] else ()
                text, author = self._pick_text(plan, pick, recorded, command), pick.commit
                trailers += skipped_trailers(recorded)
            commits.append(self.write(pick.tree, parents, text, trailers, upstream=author, is_sealed=is_sealed))
        return commits[1:]

    def probe(self, parent: CommitId, tree: TreeId, what: str, lacking: Sequence[CommitId]) -> CommitId:
        """One step of a bisection, for the fork's CI to build. It takes the commits in `lacking` out again."""
        text = (
            f"Find what breaks CI: try {what}\n\nDo not merge this. Reactor removes it once it has found the culprit."
        )
        return self.write(tree, [parent], text, probe_trailers(lacking))

    def write(
        self,
        tree: TreeId,
        parents: Sequence[CommitId],
        text: str,
        trailers: Sequence[str] = (),
        *,
        upstream: Commit | None = None,
        is_sealed: bool = True,
    ) -> CommitId:
        """Writes one commit, and adds its last paragraph, which no template can leave out."""
        settings = self._wording.settings
        last = credit_lines([self._wording.harmless(upstream.message)]) if upstream else []
        if upstream and settings.cherry_picked_from:
            last.append(f"(cherry picked from commit {upstream.sha})")
        if settings.signoff:
            last.append(f"Signed-off-by: {self._committer.identity}")
        paragraph = "".join(f"{line}\n" for line in dict.fromkeys([*last, *trailers]))
        text = f"{text.encode(errors='replace').decode().strip()}\n\n{paragraph}"
        message = seal(" ".join(parents), tree, text) if is_sealed else f"{text.rstrip()}\n"
        return self._committer.write(tree, parents, message, upstream)

    def _carried(self, plan: Plan, series: Series) -> list[CommitId]:
        commits, taken = [plan.base], series.taken
        for pick in taken:
            trailers = pick_trailers(pick) + (emptied_trailers(series.picks) if pick is taken[-1] else [])
            text = carried_message(pick.commit, trailers).encode(errors="replace").decode()
            commits.append(
                self._committer.write(pick.tree, commits[-1:], seal(commits[-1], pick.tree, text), pick.commit)
            )
        return commits[1:]

    def _pick_text(self, plan: Plan, pick: Pick, recorded: Sequence[Pick], command: str) -> str:
        wording, revision = self._wording, revision_of(plan, pick)
        skipped = [revision_of(plan, each) for each in recorded]
        subject = (pick.change.title if len(pick.change.commits) == 1 else None) or pick.commit.subject
        text = wording.templates.render(
            "commit.txt.j2",
            title=wording.pick_title(subject, pick.change.pr, plan.target, pick.outcome),
            verb="cherry-pick" if plan.policy == Policy.CATCH_UP else "backport",
            pr=pick.change.pr,
            sha=pick.commit.sha,
            source=wording.address(pick.change.pr, pick.commit),
            target=plan.target,
            note=(plan.options.note or "").strip(),
            prerequisite_of=[change.name for change in plan.asked] if pick.change.prerequisite else [],
            quote=wording.quoted(pick.commit),
            resolutions=pick.resolutions,
            fixups=pick.fixups,
            conflicts=pick.conflicts,
            dropped=pick.dropped,
            revision=revision,
            skipped=skipped,
            command=command,
        )
        return _checked(text, [revision, *skipped], "commit.txt.j2")

    def _merge_text(self, plan: Plan, series: Series, pick: Pick, command: str) -> str:
        return self._wording.templates.render(
            "merge.txt.j2",
            title=self._wording.merge_title(plan, pick),
            source=self._wording.address(None, pick.commit),
            count=len(series.brought),
            note=(plan.options.note or "").strip(),
            resolutions=pick.resolutions,
            conflicts=pick.conflicts,
            command=command,
        )

    def _revert_text(self, plan: Plan, pick: Pick, command: str) -> str:
        return self._wording.templates.render(
            "revert.txt.j2",
            subject=self._wording.harmless(pick.commit.subject),
            sha=pick.commit.sha,
            reason=(plan.options.note or "") if plan.policy == Policy.BACKOUT else "",
            resolutions=pick.resolutions,
            conflicts=pick.conflicts,
            command=command,
        )

    def _record(self, plan: Plan, series: Series, recorded: Sequence[Pick]) -> list[CommitId]:
        """A commit of no change, so that the next catch-up gets past what this one left out."""
        # A conflict that was resolved to no change would be asked about again.
        has_news = any(pick.is_recorded and (pick.is_left_out or pick.raw) for pick in series.picks)
        if not (any(pick.decision for pick in recorded) or (plan.policy == Policy.CATCH_UP and has_news)):
            return []
        skipped = [revision_of(plan, each) for each in recorded]
        text = self._wording.templates.render(
            "record.txt.j2",
            title=self._wording.bundle_title(plan, series),
            skipped=skipped,
            command=one_line(plan.command(series)),
        )
        text = _checked(text, skipped, "record.txt.j2")
        return [self.write(plan.base_tree, [plan.base], text, skipped_trailers(recorded))]


def _checked(text: str, revisions: Sequence[Revision], template: str) -> str:
    if [(each.verb, each.sha) for each in revisions_in(text)] != [(each.verb, each.sha) for each in revisions]:
        raise UsageError(
            "template",
            f"The template {template} has to print `revision` and each of `skipped` on lines of their own: "
            "the ledger depends on them.",
        )
    return text
