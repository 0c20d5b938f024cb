"""The model's tools. They work on git objects, not on a disk, so no path or link leads out of the tree.

The docstrings of the public methods are what the model is told about them.
"""

import re
from typing import Literal

from reactor import limits
from reactor.git.merge import with_conflict_style
from reactor.git.runner import decode, encode
from reactor.model import Blob
from reactor.pick.picker import Picker
from reactor.redaction import redact
from reactor.render.text import plural, shorten
from reactor.resolve.checking import Permissions, is_plain_path
from reactor.resolve.markers import marked_blocks, sides_of, split_lines
from reactor.resolve.material import UpstreamPatch
from reactor.resolve.resolution import Task, has_markers, sides
from reactor.source.layout import uses_crlf, with_crlf
from reactor.source.paths import may_serve_tests

_TOP = ("", ".", "./", "/")
_MOST_CHARACTERS = 30_000
_MOST_LINE_CHARACTERS = 2_000
_MOST_MATCHES = 100


class EditorError(Exception):
    """A call that cannot be carried out. The model gets the message, and may try something else."""


class TreeEditor:
    def __init__(self, picker: Picker, task: Task, permissions: Permissions) -> None:
        """In a later round, the tree starts as the last try left it."""
        self._repo = repo = picker.repo
        merge = task.merge
        self._patch = UpstreamPatch(picker, task)
        self._permissions = permissions
        self._conflicts = {conflict.path: conflict for conflict in merge.conflicts}
        self._tree = with_conflict_style(repo, merge, "zdiff3").tree
        self._original = repo.files(self._tree)
        self._files = dict(self._original)
        # None deletes a file.
        self.edits: dict[str, Blob | None] = {}
        # The numbers of each file's conflicts that have been resolved one by one.
        self._settled: dict[str, set[int]] = {}
        if task.last_try:
            for path in dict.fromkeys((*self._conflicts, *(c.path for c in repo.changes(merge.tree, task.last_try)))):
                if not permissions.refusal(path):
                    self._set(path, repo.file(task.last_try, path))
        self._last_try = dict(self.edits)

    def list_files(self, folder: str = "") -> str:
        """List the files and folders in a folder. The default is the top of the tree."""
        prefix = "" if folder in _TOP else f"{folder.strip('/')}/"
        inside = (path.removeprefix(prefix) for path in self._files if path.startswith(prefix))
        names = sorted({"".join(path.partition("/")[:2]) for path in inside})
        if not names:
            raise EditorError(f"The tree has no folder {folder}.")
        return _shown(names)

    def read_file(self, path: str, first_line: int = 1, line_count: int = 300) -> str:
        """Read part of a file. Each line is shown after its number and a tab."""
        return _part(path, self._text(self._file(path)), first_line, line_count)

    def read_upstream(
        self, path: str, what: Literal["patch", "before", "after"] = "patch", first_line: int = 1, line_count: int = 300
    ) -> str:
        """Read upstream's patch for one file, or upstream's version of any file before or after its change."""
        conflict = self._conflicts.get(path)
        paths = self._patch.paths_behind(conflict) if conflict else [each for each in self._patch.paths if each == path]
        if what == "patch":
            text = self._patch.of(paths) if paths else ""
            if not text:
                raise EditorError(f"Upstream's change has no patch for {path} that can be read.")
            return _part(f"The patch for {path}", text, first_line, line_count)
        version = self._patch.before if what == "before" else self._patch.after
        blobs = (self._repo.file(version, each) for each in (path, *paths) if is_plain_path(each))
        if (blob := next(filter(None, blobs), None)) is None:
            raise EditorError(f"Upstream has no file {path} {what} its change.")
        return _part(path, self._text(blob), first_line, line_count)

    def search(self, text: str, folder: str = "", whole_word: bool = False) -> str:
        """Find the lines that hold a text, exactly as written, in the whole tree or in one folder or file.

        Of a text with several lines, only the first is looked for.
        """
        rows = self._grep(text, folder, "-n", *["--word-regexp"] * whole_word)
        matches = [shorten(row, 300) for row in rows[:_MOST_MATCHES]]
        if len(rows) > len(matches):
            matches.insert(
                0, f"The list is cut: it has {len(matches)} of {len(rows)} matches. Search in one folder or file."
            )
        return _shown(matches) or "Nothing was found."

    def replace_all(self, old_text: str, new_text: str, folder: str = "", whole_word: bool = False) -> str:
        """Replace every match of a text, exactly as written, in the whole tree or in one folder or file."""
        pattern = rf"(?<!\w){re.escape(old_text)}(?!\w)" if whole_word else re.escape(old_text)
        report = []
        for path in self._grep(old_text, folder, "--files-with-matches", "-z", separator="\0"):
            try:
                text, count = re.subn(pattern, lambda _: new_text, self._text(self._file(path)))
                report += [f"{path}: replaced {plural(count, 'time')}. {self._write(path, text)}"] if count else []
            except EditorError as error:
                report.append(f"{path}: not changed. {error}")
        if not report:
            raise EditorError("old_text stands nowhere there.")
        return _shown(report)

    def keep_side(self, path: str, number: int, side: Literal["target", "upstream", "both"]) -> str:
        """Resolve one conflict with the lines of one side, or with the target's and then upstream's."""
        ours, _, theirs = sides_of(split_lines(self._block(path, number)))
        kept = {"target": ours, "upstream": theirs, "both": [*ours, *theirs]}[side]
        return self.resolve_conflict(path, number, "".join(kept))

    def resolve_conflict(self, path: str, number: int, text: str) -> str:
        """Put a text in the place of one conflict, from its <<<<<<< line to its >>>>>>> line.

        A file's conflicts are numbered from 1, as in the brief, and keep their numbers while others are resolved.
        In a file that is as an earlier round left it, this first brings all of its conflicts back.
        """
        block, blocks = self._block(path, number), self._blocks(path)
        is_from_last_try = path in self._last_try and self.edits.get(path) == self._last_try[path]
        current = self._text(self._original[path] if is_from_last_try else self._file(path))
        settled = self._settled.setdefault(path, set())
        # Equal conflicts can be told apart only by their order.
        alike = [each for each, other in enumerate(blocks, 1) if other == block and each not in settled]
        pieces = current.split(block)
        if number not in alike or len(pieces) - 1 != len(alike):
            raise EditorError(f"Conflict {number} of {path} is no longer as it was. Read the file, and use edit_file.")
        position = alike.index(number)
        settled.add(number)
        ended = text if text.endswith("\n") or not text else f"{text}\n"
        return self._write(path, block.join(pieces[: position + 1]) + ended + block.join(pieces[position + 1 :]))

    def edit_file(self, path: str, old_text: str, new_text: str) -> str:
        """Replace a text that stands exactly once in a file."""
        current = self._text(self._file(path))
        count = current.count(old_text) if old_text else 0
        if count != 1:
            raise EditorError(f"old_text stands {plural(count, 'time')} in {path}. It must stand there exactly once.")
        return self._write(path, current.replace(old_text, new_text))

    def write_file(self, path: str, text: str) -> str:
        """Create a file, or replace all of its text."""
        if path in self._files:
            self._text(self._files[path])
        elif any(other.startswith(f"{path}/") or path.startswith(f"{other}/") for other in self._files):
            raise EditorError(f"{path} is a folder, or lies under a file.")
        return self._write(path, text)

    def delete_file(self, path: str) -> str:
        """Delete a file."""
        self._file(path)
        return self._set(path, None)

    def take_side(self, path: str, side: Literal["target", "upstream"]) -> str:
        """Make a conflicted file just what one side has, or delete it if that side has none.

        This drops all of the other side's edits of the file. It is for conflicts without markers, such as those
        over a binary or deleted file.
        """
        conflict = self._conflicts.get(path)
        if conflict is None:
            raise EditorError(f"{path} has no conflict.")
        return self._set(path, conflict.ours if side == "target" else conflict.theirs)

    def unresolved(self) -> list[str]:
        """The conflicted files that are untouched, or still hold markers."""
        return [
            path
            for path, conflict in self._conflicts.items()
            if path not in self.edits or has_markers(self._repo, self.edits[path], sides(conflict))
        ]

    def changed_tests(self) -> list[str]:
        """The tests among upstream's files that have been edited, although they had no conflict."""
        own = (path for path in self.edits if path in self._patch.paths and path not in self._conflicts)
        return [path for path in own if may_serve_tests(path) and self.edits[path] != self._last_try.get(path)]

    @property
    def has_finished_work(self) -> bool:
        return self.edits != self._last_try and not self.unresolved()

    def _blocks(self, path: str) -> list[str]:
        marked = self._original.get(path) if path in self._conflicts else None
        lines = split_lines(self._text(marked)) if marked else []
        return ["".join(lines[start:end]) for start, end in marked_blocks(lines)]

    def _block(self, path: str, number: int) -> str:
        blocks = self._blocks(path)
        if not 1 <= number <= len(blocks):
            raise EditorError(f"{path} has {plural(len(blocks), 'conflict')} with markers.")
        return blocks[number - 1]

    def _grep(self, text: str, folder: str, *options: str, separator: str = "\n") -> list[str]:
        if not text.strip() or "\0" in text + folder or len(text) > _MOST_LINE_CHARACTERS:
            raise EditorError("Give a short text to search for.")
        within = "" if folder in _TOP else folder.strip("/")
        if within and not any(path == within or path.startswith(f"{within}/") for path in self._files):
            raise EditorError(f"The tree has no folder {folder}.")
        tree, first_line = self._repo.edit_tree(self._tree, self.edits), text.strip("\n").partition("\n")[0]
        plain = ("-I", "-F", "--no-column", "--no-color", "--no-recurse-submodules", "--no-textconv")
        _, output, _ = self._repo.git.attempt("grep", *plain, *options, "-e", first_line, tree, "--", within or ".")
        return [row.removeprefix(f"{tree}:") for row in decode(output).split(separator) if row]

    def _file(self, path: str) -> Blob:
        if path not in self._files:
            raise EditorError(f"The tree has no file {path}. Give its path from the top of the tree.")
        return self._files[path]

    def _text(self, blob: Blob) -> str:
        if not blob.is_regular:
            raise EditorError("That is a link or a submodule, not a file.")
        if self._repo.size(blob) > limits.CONFLICTED_FILE_BYTES:
            raise EditorError("That file is too large to read or edit.")
        data = self._repo.read(blob.oid)
        if data is None or b"\0" in data:
            raise EditorError("That file is not text.")
        # Models write bare line feeds, so they are shown those, and `_write` restores the file's own.
        return decode(data.replace(b"\r\n", b"\n") if uses_crlf(data) else data)

    def _write(self, path: str, text: str) -> str:
        try:
            data = encode(text)
        except UnicodeEncodeError as error:
            raise EditorError("That text is not valid Unicode.") from error
        old = self._files.get(path)
        if old and uses_crlf(self._repo.content(old)):
            data = with_crlf(data)
        return self._set(path, Blob(old.mode if old else "100644", self._repo.write_blob(data)))

    def _set(self, path: str, blob: Blob | None) -> str:
        if refusal := self._permissions.refusal(path):
            raise EditorError(f"{path} is among the {refusal}.")
        self.edits[path] = blob
        if blob:
            self._files[path] = blob
        else:
            self._files.pop(path, None)
        if path not in self._conflicts and blob == self._original.get(path):
            del self.edits[path]
        return f"Done. {path} still has conflict markers." if path in self.unresolved() else "Done."


def _part(name: str, text: str, first_line: int, line_count: int) -> str:
    lines, start = split_lines(text), max(first_line, 1)
    part = lines[start - 1 : start - 1 + max(line_count, 1)]
    numbered = [f"{number}\t{line.rstrip(chr(10))}" for number, line in enumerate(part, start)]
    return _shown([f"{name} has {plural(len(lines), 'line')}.", *numbered])


def _shown(lines: list[str]) -> str:
    """Joins lines for the model: bounded in size, free of secrets, and valid UTF-8."""
    text = "\n".join(shorten(redact(line), _MOST_LINE_CHARACTERS) for line in lines)
    if len(text) > _MOST_CHARACTERS:
        text = f"{text[:_MOST_CHARACTERS]}\nThe rest is not shown."
    return encode(text).decode(errors="replace")
