"""Checks what has landed against the target's tree as it is today. A change may be undone under any message."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property

from msgspec import Struct

from reactor.ledger.contents import Contents
from reactor.ledger.entry import Evidence, Kind, Standing
from reactor.ledger.histories import Histories
from reactor.ledger.parts import ForkFiles, Part, PartName, Sight, all_parts, parts_of
from reactor.ledger.stored_text import mentions_unresolved_conflicts
from reactor.model import Blob, Commit, CommitId, FileChange, State
from reactor.render.revisions import Trailer

_OPENING_MARKER = re.compile(rb"<{7,}(?: |$)")
_COMMITS_AT_ONCE = 500


class Today(Struct, frozen=True):
    """What the tip has of a landed commit, where that is not what its landing had."""

    # The parts that the fork has taken out again, and the last of its commits to do so. Later work often moves or
    # drops single parts, so this counts only files that have lost all of theirs.
    undone: tuple[PartName, ...]
    undone_by: CommitId | None
    # The parts that the landing lacked, and that have neither come nor been rewritten since.
    lacking: tuple[PartName, ...]
    is_all_undone: bool


class TipCheck:
    def __init__(self, histories: Histories, contents: Contents, files: ForkFiles, picks: set[CommitId]) -> None:
        """`picks` are the fork's commits that say they bring something from upstream."""
        self._picks = picks
        self._histories = histories
        self._upstream = histories.upstream
        self._tip = histories.tip
        self._repo = histories.repo
        self._contents = contents
        self._files = files
        self._conflicted: dict[CommitId, bool] = {}
        self._at_tip: dict[str, Blob | None] = {}

    def changes_since_landing(self, standings: Mapping[CommitId, Standing]) -> Iterator[tuple[Commit, Today]]:
        """The landed commits that may have lost a part since, or gained one that they lacked."""
        by_sha = self._upstream.by_sha
        landed = {by_sha[sha]: each.evidence for sha, each in standings.items() if each.state == State.LANDED}
        landings = {
            original: self._merge_base if evidence.kind == Kind.ANCESTRY else evidence.commit
            for original, evidence in landed.items()
            if evidence and evidence.commit
        }
        self._contents.load_paths(landed)
        writers: dict[str, list[Commit]] = {}
        for original in sorted(landed, key=self._upstream.position):
            for path in self._contents.taken_paths(original):
                writers.setdefault(path, []).append(original)
        no_ops = {original for original, evidence in landed.items() if evidence and evidence.outcome}
        for original, gone in self._gone_parts(landings, no_ops).items():
            evidence = landed[original]
            if all(self._was_retired(original, path) for path, _ in gone):
                gone = ()
            if evidence and (gone or evidence.lacking):
                yield original, self._cached_today(original, landings[original], gone, evidence, writers)

    def has_again(self, original: Commit) -> bool:
        """Whether the tip has most of the commit, and none of it would apply."""
        sights = self._sights(original)
        return 2 * sights.count(Sight.THERE) > len(sights) and not any(sight.is_missing for sight in sights)

    def has_all(self, original: Commit) -> bool:
        return set(self._sights(original)) == {Sight.THERE}

    def may_have_markers(self, standing: Standing) -> bool:
        """Whether the commit that landed a pick mentions conflicts, or has lost its PR's text that might."""
        landing = self._landing(standing)
        if landing is None or standing.evidence is None:
            return False
        return bool(standing.evidence.pull_request) or self._had_conflicts(landing)

    def markers(self, original: Commit, standing: Standing, *, is_alone: bool) -> tuple[str, ...]:
        """The files in which a pick that was merged with its conflicts still has its markers.

        `is_alone` is false if the same commit landed other picks too.
        """
        landing, contents = self._landing(standing), self._contents
        if landing is None:
            return ()
        # Where it can be told, this includes a file that the fork has under another name.
        paths = contents.paths(landing) if is_alone else contents.taken_paths(original)
        brought = contents.fork_lines(landing, paths)
        brought.subtract(contents.upstream_lines(original, paths))
        opened = ((path, line) for (path, line), count in brought.items() if count > 0 and _OPENING_MARKER.match(line))
        texts = ((path, line, contents.text(self._file_at_tip(path))) for path, line in opened)
        return tuple(sorted({path for path, line, text in texts if line in map(bytes.rstrip, text.split(b"\n"))}))

    def _was_retired(self, original: Commit, path: str) -> bool:
        """Whether upstream has removed the file since. Both sides clear some away, such as the notes for a release."""
        theirs = self._contents.taken_paths(original)[path]
        return not self._repo.file(self._histories.upstream_tip, theirs) and bool(self._repo.file(original.sha, theirs))

    def _gone_parts(
        self, landings: Mapping[Commit, CommitId], no_ops: set[Commit]
    ) -> dict[Commit, tuple[PartName, ...]]:
        """For each commit, the parts that are missing from the tip, and were not from the tree that it landed in."""
        contents = self._contents
        asked = {
            original: (f"gone {original.sha} {landing}", (self._history_of_files(original), original in no_ops))
            for original, landing in landings.items()
        }
        known = {original: contents.recall(*asked[original], tuple[PartName, ...]) for original in landings}
        gone = {original: parts for original, parts in known.items() if parts is not None}
        unknown = [original for original in landings if original not in gone]
        contents.load_changes(unknown)
        for start in range(0, len(unknown), _COMMITS_AT_ONCE):
            changes = {
                original: self._files_at_risk(original, landings[original], is_no_op=original in no_ops)
                for original in unknown[start : start + _COMMITS_AT_ONCE]
            }
            contents.load_edits(change for each in changes.values() for change in each if change.new)
            for original, each in changes.items():
                parts = (
                    part.name
                    for change in each
                    for part in self._gone_from(change, landings[original], is_no_op=original in no_ops)
                )
                gone[original] = contents.keep(*asked[original], tuple(parts))
            contents.forget_edits()
        return gone

    def _files_at_risk(self, original: Commit, landing: CommitId, *, is_no_op: bool) -> list[FileChange]:
        """The commit's files from which its change may have been taken out. Reading them all would take too long."""
        changes, position = self._contents.taken_changes(original), self._files.position
        names = {
            change: self._files.path_in(self._tip, change) or change.path
            for change in changes.values()
            if (file := self._file_at_tip(change.path)) != change.new and (change.old is not None or file is None)
        }
        since = position.get(landing, -1)
        shared = Counter(
            writer.sha
            for path in {*changes, *names.values()}
            for writer in self._files.writers(path)
            if position[writer.sha] > since
        )

        def may_undo(writer: Commit) -> bool:
            """Whether it changes all of the commit's files, or is the fork's own work on much the same ones."""
            files = shared[writer.sha]
            is_alike = writer.sha not in self._picks and 2 * files >= min(
                len(changes), len(self._contents.paths(writer))
            )
            return files > 0 and (is_no_op or is_alike or files >= len(changes))

        return [change for change, path in names.items() if any(map(may_undo, self._files.writers(path)))]

    def _gone_from(self, change: FileChange, landing: CommitId, *, is_no_op: bool) -> list[Part]:
        text = self._contents.text(self._file_in(self._tip, change))
        parts = [part for part in parts_of(self._contents, change) if not part.is_blank]
        suspects = [part for part in parts if not text or part.may_be_missing_from(text)]
        if not is_no_op and (2 * len(suspects) < len(parts) or any(part.is_plainly_in(text) for part in parts)):
            return []
        gone = [part for part in suspects if self._sight(part, self._tip).is_missing]
        return [part for part in gone if not self._sight(part, landing).is_missing]

    def _cached_today(
        self,
        original: Commit,
        landing: CommitId,
        gone: Sequence[PartName],
        evidence: Evidence,
        writers: Mapping[str, Sequence[Commit]],
    ) -> Today:
        """`writers` are the landed commits that change each file."""
        position, lacking = self._upstream.position, evidence.lacking
        later = {
            path: [each for each in writers[path] if position(each) > position(original)]
            for path, _ in (*gone, *lacking)
        }
        shas = {path: [each.sha for each in commits] for path, commits in later.items()}
        question = self._history_of_files(original), gone, lacking, evidence.outcome, shas
        subject = f"today {original.sha} {landing}"
        return self._contents.cached(subject, question, Today, lambda: self._today(original, gone, evidence, later))

    def _today(
        self,
        original: Commit,
        gone: Sequence[PartName],
        evidence: Evidence,
        later: Mapping[str, Sequence[Commit]],
    ) -> Today:
        parts = {part.name: part for part in all_parts(self._contents, original)}

        def is_owed(part: Part) -> bool:
            file = self._file_in(self._tip, part.change)
            return not part.is_rewritten_by(later[part.change.path], file) and part.sight_in(file) not in (
                Sight.THERE,
                Sight.REPLACED,
            )

        def has_lost_all(path: str, commit: CommitId) -> bool:
            return all(self._sight(part, commit).is_missing for part in parts.values() if part.change.path == path)

        undoers = {name: self._undoer(parts[name]) for name in gone if is_owed(parts[name])}
        undone = {
            name: undoer
            for name, undoer in undoers.items()
            if undoer and (evidence.outcome or has_lost_all(name[0], undoer))
        }
        is_all_undone = bool(undone) and self._has_lost_most(parts.values())
        if not is_all_undone and not evidence.outcome:
            # A later pick that takes out a part of an earlier one follows upstream, if not line by line.
            undone = {name: undoer for name, undoer in undone.items() if undoer not in self._picks}
        return Today(
            undone=tuple(undone),
            undone_by=max(undone.values(), key=self._files.position.__getitem__, default=None),
            lacking=tuple(name for name in evidence.lacking if is_owed(parts[name])),
            is_all_undone=is_all_undone,
        )

    def _has_lost_most(self, parts: Collection[Part]) -> bool:
        """Whether most of the parts are missing from the tip, and none is there."""
        if any(self._sight(part, self._tip) == Sight.THERE for part in parts):
            return False
        return 2 * sum(self._sight(part, self._tip).is_missing for part in parts) > len(parts)

    def _undoer(self, part: Part) -> CommitId | None:
        """The last of the fork's commits to take the part out."""
        writers = self._files.writers(self._files.path_in(self._tip, part.change) or part.change.path)
        for commit in reversed(writers):
            if commit.parents and not self._sight(part, commit.parents[0]).is_missing:
                return commit.sha
        return None

    def _sights(self, original: Commit) -> list[Sight]:
        def look() -> list[Sight]:
            return [self._sight(part, self._tip) for part in all_parts(self._contents, original)]

        return self._contents.cached(f"sights {original.sha}", self._history_of_files(original), list[Sight], look)

    def _sight(self, part: Part, commit: CommitId) -> Sight:
        return part.sight_in(self._file_in(commit, part.change))

    def _file_in(self, commit: CommitId, change: FileChange) -> Blob | None:
        path = self._files.path_in(commit, change)
        return self._repo.file(commit, path) if path else None

    def _file_at_tip(self, path: str) -> Blob | None:
        if path not in self._at_tip:
            self._at_tip[path] = self._repo.file(self._tip, path)
        return self._at_tip[path]

    def _history_of_files(self, original: Commit) -> str:
        """Text that changes whenever one of the commit's files does, even back to what it was."""
        return " ".join(map(self._version_at_tip, self._contents.taken_paths(original)))

    def _version_at_tip(self, path: str) -> str:
        # An absent file may live on under another name.
        name = path if self._file_at_tip(path) else self._files.name_in(self._tip, path)
        file = self._file_at_tip(name) if name else None
        last_writer = "".join(writer.sha for writer in self._files.writers(name or path)[-1:])
        return f"{name}:{last_writer}:{file.mode}{file.oid}" if file else f"{name}:{last_writer}"

    @cached_property
    def _merge_base(self) -> CommitId:
        return self._repo.merge_base(self._tip, self._histories.upstream_tip) or self._tip

    def _had_conflicts(self, landing: Commit) -> bool:
        # A bundle's long message is asked about once for each of its picks.
        if landing.sha not in self._conflicted:
            self._conflicted[landing.sha] = bool(
                Trailer.CONFLICTS.values_in(landing.message)
            ) or mentions_unresolved_conflicts(landing.message)
        return self._conflicted[landing.sha]

    def _landing(self, standing: Standing) -> Commit | None:
        """The fork's own commit that landed the upstream commit, if there is one."""
        evidence = standing.evidence
        if standing.state != State.LANDED or evidence is None or evidence.commit not in self._files.position:
            return None
        return self._histories.own[self._files.position[evidence.commit]]
