"""The brief for a person at a stop: why it stopped, and then just enough to start on the files."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from reactor.model import Commit, CommitId, Merge
from reactor.pick.picker import Picker
from reactor.redaction import redact
from reactor.render.text import bullets, code, fenced, plural
from reactor.resolve.material import UpstreamPatch, shown_conflicts
from reactor.resolve.resolution import Task

_CONTEXT_LINES = 2
# In lines. The worktree has all the rest.
_CONFLICTS_ROOM = 70
_PATCH_ROOM = 40
_MESSAGE_ROOM = 12
_MOST_LISTED = 20
_bullets = partial(bullets, most=_MOST_LISTED)


def brief_for_a_person(picker: Picker, task: Task, causes: Sequence[Commit], reasons: Mapping[CommitId, str]) -> str:
    """`reasons` say what became of the missing commits."""
    verb = "Merging up to" if task.is_merge else "Reverting" if task.undoing else "Picking"
    parts = [f"# {verb} {task.commit.name} on {code(task.target)}", code(task.commit.subject)]
    if causes:
        lines = [f"{each.sha[:12]} {code(each.subject)}, by {code(each.author_name)}" for each in causes]
        parts += ["## The target's side comes from", _bullets(lines)]
    if task.missing:
        lines = [
            f"{c.sha[:12]} {code(c.subject)} {code(reasons[c.sha]) if reasons.get(c.sha) else ''}" for c in task.missing
        ]
        parts += ["## Missing prerequisites", _bullets(lines)]
    return redact("\n\n".join([*parts, *_conflicts(picker, task), *_upstreams_change(picker, task)])) + "\n"


def _conflicts(picker: Picker, task: Task) -> Iterator[str]:
    listed = task.merge.conflicts[:_MOST_LISTED]
    if not listed:
        return
    shown, room = shown_conflicts(picker, Merge(task.merge.tree, listed), _CONTEXT_LINES), _CONFLICTS_ROOM
    counts = {path: f", {plural(len(each), 'conflict')}" if each else "" for path, each in shown.items()}
    yield "## The conflicts"
    yield _bullets([f"{code(each.path)}: {each.kind}{counts.get(each.path, '')}" for each in task.merge.conflicts])
    for path, conflicts in shown.items():
        for conflict in conflicts:
            text = conflict.marked or conflict.base_to_target + conflict.base_to_upstream
            if (size := text.count("\n") + 5) <= room:
                room -= size
                yield f"{code(path)}, near line {conflict.line}:"
                yield fenced(text.rstrip(), "" if conflict.marked else "diff")


def _upstreams_change(picker: Picker, task: Task) -> Iterator[str]:
    message = task.commit.message.strip().split("\n")
    yield "## The change"
    yield fenced("\n".join(message[:_MESSAGE_ROOM] + ["…"] * (len(message) > _MESSAGE_ROOM)))
    patch = UpstreamPatch(picker, task)
    paths = [path for conflict in task.merge.conflicts[:_MOST_LISTED] for path in patch.paths_behind(conflict)]
    if paths and (text := patch.of(paths)) and text.count("\n") <= _PATCH_ROOM:
        yield fenced(text.rstrip(), "diff")
    command = (
        f"git log -p HEAD..{task.commit.sha[:12]} -- FILE" if task.is_merge else f"git show {task.commit.sha[:12]}"
    )
    yield f"In the worktree, `{command}` shows all of it."
