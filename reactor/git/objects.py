"""Reads, compares and edits trees in memory."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from reactor.git.database import ObjectReader, ObjectWriter
from reactor.git.runner import Git, GitError, decode, encode
from reactor.model import Blob, BlobId, Commit, CommitId, FileChange, TreeId

EMPTY_TREE = TreeId("4b825dc642cb6eb9a060e54bf8d69288fbee4904")
FOLDER_MODE = "40000"

# One entry of a folder: its mode and its binary id.
TreeEntry = tuple[bytes, bytes]
TreeEntries = dict[bytes, TreeEntry]
_FOLDER = FOLDER_MODE.encode()
# GitPython's tree reader and writer refuse a whole folder for one name such as `git~1`, which git itself stores.
_ENTRY = re.compile(rb"0*([0-7]+) ([^\0]+)\0(.{20})", re.DOTALL)
_FULL_ID = re.compile(r"[0-9a-f]{40}")
_MOST_FOLDERS_KEPT = 4000
_MOST_BYTES_KEPT = 24 * 2**20


def _blob(entry: TreeEntry) -> Blob:
    return Blob(entry[0].decode(), BlobId(entry[1].hex()))


def _folder_id(entry: TreeEntry | None) -> str:
    return entry[1].hex() if entry and entry[0] == _FOLDER else EMPTY_TREE


def _file(entry: TreeEntry | None) -> Blob | None:
    return _blob(entry) if entry and entry[0] != _FOLDER else None


def _serialize_folder(entries: TreeEntries) -> bytes:
    # git sorts a folder as if its name ended in a slash.
    ordered = sorted(entries.items(), key=lambda item: item[0] + b"/" if item[1][0] == _FOLDER else item[0])
    return b"".join(b"%s %s\0%s" % (mode, name, oid) for name, (mode, oid) in ordered)


class ObjectStore:
    def __init__(self, git: Git, objects_folder: Path) -> None:
        self.git = git
        self._reader = ObjectReader(git)
        self._writer = ObjectWriter(objects_folder)
        self._folders: dict[str, TreeEntries] = {}
        self._sizes: dict[str, int] = {}
        self._contents: dict[str, bytes] = {}
        self._bytes_kept = 0
        self._roots: dict[str, TreeId] = {}
        self._changes: dict[tuple[str, str], tuple[FileChange, ...]] = {}

    def close(self) -> None:
        """Ends every git process that this object started. A later call starts those that it needs."""
        self._reader.close()
        self.git.close()

    def read(self, name: str) -> bytes | None:
        """The content of an object, named by its id or as `revision:path`. None if there is no such object."""
        if (data := self._contents.get(name)) is not None:
            return data
        found = self._reader.find(name, with_data=True)
        if found and found.oid == name:
            self._keep_content(name, found.data)
        return found.data if found else None

    def read_each(self, oids: Sequence[str]) -> Iterator[bytes]:
        """Quicker than `read` for thousands of objects. A missing one is empty."""
        return self._reader.read_each(oids)

    def has(self, oid: str) -> bool:
        return self._reader.find(oid, with_data=False) is not None

    def commit_named(self, sha: str) -> CommitId | None:
        """The one commit that has this hash, which may be abbreviated."""
        found = self._reader.find(f"{sha}^{{commit}}", with_data=False)
        return CommitId(found.oid) if found else None

    def size(self, blob: Blob) -> int:
        if blob.oid not in self._sizes and (found := self._reader.find(blob.oid, with_data=False)):
            self._sizes[blob.oid] = found.size
        return self._sizes.get(blob.oid, 0)

    def content(self, blob: Blob) -> bytes:
        data = self.read(blob.oid)
        if data is None:
            raise GitError("cat-file", f"the clone lacks the file {blob.oid}")
        return data

    def tree_of(self, revision: str) -> TreeId:
        """The tree of a commit, or a tree itself."""
        if revision in self._folders:
            return TreeId(revision)
        if revision in self._roots:
            return self._roots[revision]
        found = self._reader.find(revision if ":" in revision else f"{revision}^{{tree}}", with_data=False)
        if found is None:
            raise GitError("cat-file", f"the clone has no commit or tree {revision}")
        if _FULL_ID.fullmatch(revision):
            self._roots[revision] = TreeId(found.oid)
        return TreeId(found.oid)

    def entry(self, revision: str, path: str) -> Blob | None:
        """The file or folder at a path. A folder is given as FOLDER_MODE and the id of its tree."""
        found: TreeEntry | None = (_FOLDER, bytes.fromhex(self.tree_of(revision)))
        for name in encode(path).split(b"/"):
            if name not in (b"", b"."):
                found = self._entries(_folder_id(found)).get(name)
        return _blob(found) if found else None

    def file(self, revision: str, path: str) -> Blob | None:
        entry = self.entry(revision, path)
        return entry if entry and entry.mode != FOLDER_MODE else None

    def names_in(self, revision: str, folder: str) -> list[str]:
        entry = self.entry(revision, folder)
        return [decode(name) for name in self._entries(entry.oid)] if entry and entry.mode == FOLDER_MODE else []

    def files(self, revision: str, *paths: str) -> dict[str, Blob]:
        """The files at or under these paths, or all files if no path is given."""
        tree = self.tree_of(revision)
        if not paths:
            rows = (row.partition("\t") for row in self.git("ls-tree", "-rz", "--full-tree", tree).split("\0") if row)
            return {path: Blob(about[:6], BlobId(about[-40:])) for about, _, path in rows}
        files = {}
        for path in paths:
            entry = self.entry(tree, path)
            if entry and entry.mode == FOLDER_MODE:
                under = self._differences(EMPTY_TREE, entry.oid)
                files.update({os.path.normpath(f"./{path}/{each.path}"): each.new for each in under if each.new})
            elif entry:
                files[os.path.normpath(path)] = entry
        return {path: files[path] for path in sorted(files, key=encode)}

    def changes(self, old: str, new: str) -> tuple[FileChange, ...]:
        """What differs between two commits or trees. A rename is a removal and an addition."""
        trees = self.tree_of(old), self.tree_of(new)
        if trees not in self._changes:
            self._changes[trees] = tuple(sorted(self._differences(*trees), key=lambda change: encode(change.path)))
        return self._changes[trees]

    def changes_of(self, commit: Commit) -> tuple[FileChange, ...]:
        return self.changes(commit.parents[0] if commit.parents else EMPTY_TREE, commit.sha)

    def write_blob(self, data: bytes) -> BlobId:
        return BlobId(self._writer.write("blob", data))

    def edit_tree(self, tree: str, edits: Mapping[str, Blob | None]) -> TreeId:
        """The tree with some files replaced, or removed where the edit is None. A file may replace a folder."""
        if not edits:
            return TreeId(tree)
        by_folder: dict[str, dict[bytes, Blob | None]] = defaultdict(dict)
        for path, blob in edits.items():
            if {"", ".", ".."}.intersection(path.split("/")):
                raise GitError("mktree", f"{path!r} is no path in a tree")
            folder, _, name = path.rpartition("/")
            by_folder[folder][encode(name)] = blob
            while folder:
                folder = folder.rpartition("/")[0]
                by_folder.setdefault(folder, {})
        subfolders: dict[str, dict[bytes, TreeId]] = defaultdict(dict)
        # The longest paths first, so that a folder is written after those inside it. The root is the last.
        for folder in sorted(by_folder, key=len, reverse=True):
            entry = self.entry(tree, folder)
            original = entry.oid if entry and entry.mode == FOLDER_MODE else EMPTY_TREE
            edited = self._edit_folder(original, by_folder[folder], subfolders[folder])
            parent, _, name = folder.rpartition("/")
            subfolders[parent][encode(name)] = edited
        return edited

    def scratch_commit(self, tree: str, *parents: str) -> CommitId:
        """A throw-away commit. The same tree and parents always give the same id."""
        if not all(_FULL_ID.fullmatch(oid) for oid in (tree, *parents)):
            raise GitError("commit-tree", f"a tree and its parents need full ids, not {tree} and {parents}")
        # Dated far ahead: git visits newer commits first, and would walk all history before it found the parent.
        who = "Reactor <> 4000000000 +0000"
        parent_lines = "".join(f"parent {parent}\n" for parent in parents)
        text = f"tree {tree}\n{parent_lines}author {who}\ncommitter {who}\n\nscratch\n"
        return CommitId(self._writer.write("commit", text.encode()))

    def _edit_folder(self, tree: str, files: Mapping[bytes, Blob | None], folders: Mapping[bytes, TreeId]) -> TreeId:
        entries = dict(self._entries(tree))
        for name, folder in folders.items():
            if folder != EMPTY_TREE:
                entries[name] = (_FOLDER, bytes.fromhex(folder))
            elif not _file(entries.get(name)):
                entries.pop(name, None)
        for name, blob in files.items():
            if blob:
                entries[name] = (blob.mode.encode(), bytes.fromhex(blob.oid))
            elif _file(entries.get(name)):
                del entries[name]
        written = self._writer.write("tree", _serialize_folder(entries))
        self._keep(written, entries)
        return TreeId(written)

    def _differences(self, old: str, new: str) -> list[FileChange]:
        changes = []
        pending = [(b"", old, new)]
        while pending:
            prefix, old, new = pending.pop()
            before, after = self._entries(old), self._entries(new)
            for name in {name for name, _ in before.items() ^ after.items()}:
                was, now = before.get(name), after.get(name)
                if _file(was) or _file(now):
                    changes.append(FileChange(decode(prefix + name), _file(was), _file(now)))
                if _folder_id(was) != _folder_id(now):
                    pending.append((prefix + name + b"/", _folder_id(was), _folder_id(now)))
        return changes

    def _entries(self, tree: str) -> TreeEntries:
        entries = {} if tree == EMPTY_TREE else self._folders.get(tree)
        if entries is None:
            found = self._reader.find(tree, with_data=True)
            if found is None:
                raise GitError("cat-file", f"the clone lacks the tree {tree}")
            entries = {name: (mode, oid) for mode, name, oid in _ENTRY.findall(found.data)}
            self._keep(tree, entries)
        return entries

    def _keep(self, tree: str, entries: TreeEntries) -> None:
        if len(self._folders) >= _MOST_FOLDERS_KEPT:
            self._folders.clear()
        self._folders[tree] = entries

    def _keep_content(self, oid: str, data: bytes) -> None:
        """Caches a file, because the rules and the checks read the same few in turn."""
        self._sizes[oid] = len(data)
        if self._bytes_kept + len(data) > _MOST_BYTES_KEPT:
            self._contents.clear()
            self._bytes_kept = 0
        if len(data) <= _MOST_BYTES_KEPT:
            self._contents[oid] = data
            self._bytes_kept += len(data)
