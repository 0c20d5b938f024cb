"""Two people, each with a clone, who backport, pause, edit, stash, skip, publish, abort and continue."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

from tests.simulation.actors.steps import SOMETIMES_A_MISHAP, lacking, numbers, step
from tests.simulation.actors.upstream import DROPPED
from tests.simulation.oracle import STAGING, TOKEN, Change
from tests.simulation.promises import Work
from tests.support.hosted import git

PEOPLE = ("ann", "bob")


@dataclass
class Pause:
    """What a person knows of their paused run."""

    line: str
    asked: list
    started_at: int
    worktree: Path | None = None
    change: Change | None = None
    conflicts: list = field(default_factory=list)
    # When Reactor last showed them the pick, and with it what others had published.
    shown_at: int = 0
    # Their tokens at this stop, and those that they have handed to `continue`.
    edited: set = field(default_factory=set)
    taken: set = field(default_factory=set)
    ignored_file: str | None = None
    is_stashed: bool = False
    has_moved: bool = False


def _free(story):
    return [name for name in PEOPLE if name not in story.pauses]


def _paused(story):
    return list(story.pauses)


def _askable(story):
    return [each for each in lacking(story) if DROPPED not in each.objections]


def _conflicting(story):
    return [each for each in _askable(story) if any(path.startswith("shared/") for path in each.edits[-1])]


def _follow(story, name, pause, command):
    """Notes where a command has left the person."""
    story.note_request(command, pause.asked, pause.started_at)
    if command.json.get("worktree"):
        pause.worktree = Path(command.json["worktree"])
    if stop := command.json.get("stop"):
        change = story.oracle.commits.get(stop["sha"], [None])[0]
        if change is not pause.change:
            pause.edited, pause.is_stashed = set(), False
        elif command.line.startswith("continue") and not pause.is_stashed:
            pause.edited = set()
        pause.change, pause.conflicts, pause.shown_at = change, stop["conflicts"], story.now
    if pause.worktree and pause.worktree.is_dir():
        story.pauses[name] = pause
        story.events["a pause"] += 1
        if len({each.change for each in story.pauses.values()}) < len(story.pauses):
            story.events["two people at one pick"] += 1
    else:
        story.pauses.pop(name, None)
    story.judge(command)


def _start(story, name, line, asked=(), mishap=None):
    _follow(story, name, Pause(line, list(asked), story.now), story.run(line, name, mishap=mishap))


def _to_pause(weight):
    """A step that is likely only while there is a conflict to stop at."""
    return lambda story: weight * (1 if _conflicting(story) else 0.2)


@step(_to_pause(4), person=_free, options=("", "", "", " --from-frontier"), mishap=SOMETIMES_A_MISHAP, starts=True)
def person_catches_up(story, person, options="", mishap=None):
    _start(story, person, f"cherrypick -n 9 --pause{options}", mishap=mishap)


def _has_bundle(story):
    return any("/bundle-" in pull.head for pull in story.fork.open_pulls())


@step(lambda story: 4 * _has_bundle(story), person=_free, starts=True)
def person_extends(story, person):
    _start(story, person, "cherrypick --extend -n 9 --pause")


@step(_to_pause(1.2), person=_free, first=lambda story: [each.number for each in _askable(story)[:-1]], starts=True)
def person_bundles(story, person, first):
    asked = [each for each in _askable(story) if each.number >= first][:4]
    _start(story, person, f"backport --pr {','.join(str(each.number) for each in asked)} --bundle --pause", asked)


@step(1, person=_free, pr=lambda story: numbers(_askable(story), story), mishap=SOMETIMES_A_MISHAP, starts=True)
def person_backports(story, person, pr, mishap=None):
    _start(story, person, f"backport --pr {pr}", [story.oracle.change(pr)], mishap)


def _in_bundle(story):
    return (False, True, True, True) if _has_bundle(story) else (False,)


@step(
    lambda story: 5 if _has_bundle(story) else 2,
    person=_free,
    pr=lambda story: numbers(_conflicting(story), story),
    bundle=_in_bundle,
    starts=True,
)
def person_resolves(story, person, pr, bundle=False):
    _start(story, person, f"resolve --pr {pr}{' --bundle' * bundle}", [story.oracle.change(pr)])


@step(_to_pause(0.5), person=_free, pr=lambda story: numbers(_askable(story), story), starts=True)
def person_catches_up_until(story, person, pr):
    _start(story, person, f"cherrypick --until {story.oracle.change(pr).commits[-1]} --pause")


@step(0.4, person=_free, skips=(False, False, True))
def person_rebases(story, person, skips=False):
    """They see it through at once, and settle each stop in the same way."""
    command = story.judge(story.run(f"rebase --from main -t {STAGING}-{story.now} --pause", person))
    while command.json.get("stop") and command.json["stop"]["conflicts"]:
        worktree = Path(command.json["worktree"])
        for path in command.json["stop"]["conflicts"]:
            (worktree / path).parent.mkdir(exist_ok=True)
            (worktree / path).write_text(story.oracle.files(story.fork.tip()).get(path, "settled\n"))
            git(worktree, "add", "--", path)
        command = story.judge(story.run("continue --skip" if skips else "continue", person, worktree))
    if command.json.get("worktree"):
        story.judge(story.run("abort", person, Path(command.json["worktree"])))


@step(lambda story: 0.3 * bool(story.oracle.look().open_pulls), person=_free)
def person_reviews(story, person):
    story.judge(story.run(f"review {story.oracle.look().open_pulls[-1].number}", person))


@step(lambda story: 15 if story.settings["merges"] else 0.6, person=_free, pause=(True, True, False), starts=True)
def person_merges_upstream(story, person, pause=True):
    _start(story, person, f"merge{' --pause' * pause}")


@step(0.6, person=_paused)
def person_repeats_the_command(story, person):
    """It is safe to run again, so their edits stay."""
    pause = story.pauses[person]
    command = story.run(pause.line, person)
    if command.json.get("worktree") not in (None, str(pause.worktree)):
        # The old run is still there, with what it has stored, and the person goes on with the new one.
        _give_up(story, pause.taken)
        pause = Pause(pause.line, pause.asked, story.now)
    pause.started_at = story.now
    _follow(story, person, pause, command)


def _give_up(story, tokens):
    """What is published stays protected."""
    for token in tokens:
        if token in story.work and story.work[token].published_at is None:
            del story.work[token]


def _owner(story, path, pause):
    """In a merge one stop has the conflicts of several changes."""
    touching = [each for each in story.oracle.changes if any(path in edit for edit in each.edits)]
    return pause.change if pause.change in touching or not touching else touching[0]


def _unedited(story):
    return [name for name, pause in story.pauses.items() if pause.conflicts and not (pause.edited or pause.is_stashed)]


@step(1.5, person=_unedited, ignored_file=(False, False, True))
def person_edits(story, person, ignored_file=False):
    """They keep all tokens that they are shown, so none is ever replaced at their wish."""
    pause, target = story.pauses[person], story.oracle.files(story.fork.tip())
    paths = list(pause.conflicts)
    if ignored_file:
        pause.ignored_file = f"builder{story.now}.py"
        paths.append(pause.ignored_file)
    for path in paths:
        file, token = pause.worktree / path, story.new_token(person)
        shown = TOKEN.findall(file.read_text()) if file.exists() else []
        file.parent.mkdir(exist_ok=True)
        file.write_text("".join(f"{line}\n" for line in ["setting = 4", *(f"# {t}" for t in sorted({*shown, token}))]))
        story.work[token] = Work(person, _owner(story, path, pause), path, target.get(path))
        pause.edited.add(token)
    # In a clone that was renamed or copied, the worktree's git still points at the old place.
    if not pause.has_moved:
        git(pause.worktree, "add", "--", *pause.conflicts)


def _can_stash(story):
    return [name for name, pause in story.pauses.items() if not (pause.is_stashed or pause.has_moved)]


@step(1, person=_can_stash)
def person_stashes(story, person):
    pause = story.pauses[person]
    if person in _unedited(story):
        person_edits(story, person)
    pause.is_stashed = "Saved" in git(pause.worktree, "stash", check=False)


@step(3, person=lambda story: [name for name, pause in story.pauses.items() if pause.is_stashed], finishes=True)
def person_pops_the_stash(story, person):
    git(story.pauses[person].worktree, "stash", "pop", check=False)
    story.pauses[person].is_stashed = False


@step(0.5, person=_can_stash, how=("renames", "copies"))
def person_moves_the_clone(story, person, how):
    pause, old = story.pauses[person], story.clone_of(person)
    new = old.with_name(f"{person}-{story.now}")
    shutil.copytree(old, new, symlinks=True) if how == "copies" else old.rename(new)
    story.move_clone(person, new)
    pause.worktree, pause.has_moved = new / pause.worktree.relative_to(old), True


@step(
    lambda story: 5 * len(story.pauses),
    person=_paused,
    option=("",) * 12 + ("--skip", "--publish") * 2 + ("--defer later", "--wont-port never"),
    mishap=SOMETIMES_A_MISHAP,
    finishes=True,
)
def person_continues(story, person, option="", mishap=None):
    """They first resolve what is still in conflict, unless they skip the pick."""
    pause = story.pauses[person]
    skips = option not in ("", "--publish")
    if not skips and person in _unedited(story):
        person_edits(story, person)
    if story.now > pause.shown_at + 1:
        story.events["a continue after other steps"] += 1
    command = story.run(f"continue {option}".strip(), person, None if pause.has_moved else pause.worktree, mishap)
    if option.startswith(("--defer", "--wont-port")) and pause.change:
        pause.change.may_be_decided = True
    if skips:
        _skip(story, person, command)
    if pause.ignored_file and pause.ignored_file in command.ran.text:
        _heed_the_ignored_file(story, pause)
    if not pause.is_stashed:
        pause.taken |= pause.edited
    if command.published and any(work.by not in (person, "maintainer") for work in story.work.values()):
        story.events["one publishes beside another's resolution"] += 1
    _follow(story, person, pause, command)
    if story.pauses.get(person) is pause and not command.json.get("stop") and not pause.is_stashed:
        _look_for_markers(story, pause)


@step(0.5, person=_unedited, finishes=True)
def person_hands_over(story, person):
    pause = story.pauses[person]
    _follow(story, person, pause, story.run("continue --publish", person, None if pause.has_moved else pause.worktree))


def _skip(story, person, command):
    """A skip gives up the resolutions of that pick: their own, and those that were published when they saw it."""
    if command.ran.code == 2:
        return
    pause = story.pauses[person]
    for token, work in list(story.work.items()):
        was_seen = work.published_at is not None and work.published_at <= pause.shown_at
        if work.change and work.change is pause.change and (was_seen or work.by == person):
            del story.work[token]


def _heed_the_ignored_file(story, pause):
    """It was named, so it is not lost unseen. They add it, if it is still there."""
    path, pause.ignored_file = pause.ignored_file, None
    if (pause.worktree / path).exists() and not pause.has_moved:
        git(pause.worktree, "add", "--force", path)
    else:
        _give_up(story, [token for token, work in story.work.items() if work.path == path])


def _look_for_markers(story, pause):
    """A refusal may come with a conflict to settle, between their resolution and another person's."""
    files = [path for folder in ("shared", "notes") for path in pause.worktree.glob(f"{folder}/*")]
    if marked := [str(path.relative_to(pause.worktree)) for path in files if "<<<<<<< " in path.read_text()]:
        pause.conflicts, pause.edited, pause.shown_at = marked, set(), story.now


@step(0.4, person=_paused)
def person_aborts(story, person):
    pause = story.pauses.pop(person)
    _give_up(story, [token for token, work in story.work.items() if work.by == person])
    story.judge(story.run("abort", person, None if pause.has_moved else pause.worktree))
