"""The fork's maintainers merge, close, decide, back out, push to Reactor's branches and purge a file."""

from tests.simulation.actors.steps import lacking, numbers, step
from tests.simulation.oracle import LEAK
from tests.simulation.promises import Work
from tests.support.hosted import MergeConflictError, now

MAINTAINER = "Fork Maintainer <maintainer@example.org>"
DECIDED, BACKED_OUT = {"defer": "deferred", "wont-port": "refused"}, "backed out"
WHICH = ("oldest", "newest")


def meanwhile(weight):
    """A step that is likelier while a run is paused or between its phases."""
    return lambda story: weight * (2 if story.pauses or story.workflow else 1 if story.commands else 0.2)


def _one_of(pulls, which):
    return pulls[0 if which == "oldest" else -1]


def _open(story):
    return [story.fork.pulls[pull.number] for pull in story.oracle.look().open_pulls]


def _ready(story):
    """Nobody merges a PR that would bring the purged file back."""
    ready = [pull for pull in _open(story) if not pull.draft]
    return [pull for pull in ready if not (story.is_purged and LEAK in story.oracle.files(story.fork.tip(pull.head)))]


def merge(story, pull, method, keep="messages"):
    try:
        story.fork.merge(pull, "merge" if "merge-" in pull.head and method == "rebase" else method, keep)
    except MergeConflictError:
        return
    story.events["a PR is merged"] += 1
    main = story.fork.tip()
    story.work = {token: work for token, work in story.work.items() if token not in story.oracle.tokens(main)}


@step(
    lambda story: 6 if _ready(story) else 0,
    which=WHICH,
    method=("squash", "rebase", "merge"),
    keep=("messages", "body", "nothing"),
    drops=(False, False, False, True),
)
def maintainer_merges(story, which="oldest", method="squash", keep="messages", drops=False):
    """With `drops`, they first take one of a pick's files out of the PR, and keep its other changes."""
    pull = _one_of(_ready(story), which)
    view = story.oracle.look().pulls[pull.number]
    for change in story.oracle.brings(view) if view.is_probe else ():
        change.came_unnamed = True
    if drops and not view.is_merge and (brought := story.oracle.brings(view)):
        story.fork.commit({brought[-1].own_files[-1]: None}, "Address the review", pull.head, MAINTAINER)
        story.events["a reviewer drops a part of a pick"] += 1
    merge(story, pull, method, keep)
    _read_the_status(story)


def _read_the_status(story):
    story.judge(story.run("status", "maintainer"))


@step(lambda story: 0.4 if _open(story) else 0, which=WHICH)
def maintainer_closes(story, which="oldest"):
    """Closing a PR and deleting its branch gives up the work on it."""
    pull = _one_of(_open(story), which)
    pull.state, pull.head_sha, pull.updated = "closed", story.fork.tip(pull.head), now()
    story.fork.git("branch", "-D", pull.head)
    for token in story.oracle.tokens_on_the_way(story.fork.tip(), pull.head_sha):
        story.work.pop(token, None)


@step(lambda story: 1.2 if _open(story) else 0, which=WHICH)
def maintainer_pushes_to_our_branch(story, which="oldest"):
    token, pull = story.new_token("maintainer"), _one_of(_open(story), which)
    story.fork.commit({f"mine/{token}.txt": f"{token}\n"}, "Adapt this to the fork", pull.head, MAINTAINER)
    story.work[token] = Work("maintainer", published_at=story.now)


@step(meanwhile(0.3))
def maintainer_commits(story):
    story.fork.commit({f"fork/{story.now}.txt": f"The fork's own, at step {story.now}.\n"}, author=MAINTAINER)


def _undecided(story):
    """A decision says nothing about a change that has landed in part."""
    landed = story.oracle.ask("log", "--format=", "--name-only", story.fork.tip()).split()
    undecided = [each for each in lacking(story) if not each.objections]
    return numbers(
        [each for each in undecided if each.kind == "reland" or not set(each.own_files) & set(landed)], story
    )


@step(meanwhile(0.6), pr=_undecided, decision=tuple(DECIDED), by=("file",) * 9 + ("command",))
def maintainer_decides(story, pr, decision, by="file"):
    """The decision is on the target when the step ends: as a file that is committed, or by Reactor's PR."""
    change = story.oracle.change(pr)
    if by == "file":
        text = f'version = 1\ndecision = "{decision}"\ncommit = "{{}}"\npr = {pr}\nreason = "Not for us."\n'
        files = {f".reactor/decisions/{sha}.toml": text.format(sha) for sha in change.commits}
        story.fork.commit(files, "Record a decision", author=MAINTAINER)
    else:
        command = story.judge(story.run(f"{decision} --pr {pr} --reason 'Not for us.'", "maintainer"))
        opened = [each["pull_request"] for each in command.json.get("decisions", ()) if each["pull_request"]]
        if not opened:
            return
        story.fork.merge(story.fork.pulls[opened[0]["number"]])
    change.objections[DECIDED[decision]] = story.now


def _landed(story):
    return numbers([each for each in story.oracle.changes if story.oracle.holds(story.fork.tip(), each)], story)


@step(meanwhile(2), pr=_landed, says_so=(True, False))
def maintainer_backs_out(story, pr, says_so=True):
    """Reverts the commits that brought a change, and so all of a squashed bundle, unless that would conflict."""
    oracle, before = story.oracle, story.fork.tip()
    added_by = ("log", "--no-merges", "--diff-filter=A", "--format=%H", "-1", before, "--")
    commits = dict.fromkeys(oracle.ask(*added_by, path) for path in reversed(oracle.change(pr).own_files))
    files, reverts = dict(oracle.files(before)), []
    for commit in commits:
        new, old = oracle.files(commit), oracle.files(oracle.ask("rev-parse", f"{commit}^"))
        undone = {path: old.get(path) for path in new | old if new.get(path) != old.get(path)}
        if any(files.get(path) != new.get(path) for path in undone):
            return
        files |= undone
        subject = oracle.ask("log", "-1", "--format=%s", commit)
        reverts.append((undone, f'Revert "{subject}"\n\nThis reverts commit {commit}.' if says_so else "Tidy up"))
    after = story.fork.commits(reverts, author=MAINTAINER)
    story.events["a change is backed out"] += 1
    removed = {(path, text) for path, text in oracle.files(before).items() if path not in oracle.files(after)}
    for change in oracle.changes:
        had_a_part = any(removed & edit.items() for edit in change.edits)
        change.lost_its_rest |= had_a_part and not oracle.holds(before, change)
        if oracle.holds(before, change) and not oracle.holds(after, change) and (says_so or not change.came_unnamed):
            change.objections[BACKED_OUT] = story.now
    _read_the_status(story)


@step(meanwhile(1), pr=_landed)
def maintainer_backs_out_by_command(story, pr):
    oracle, before = story.oracle, story.fork.tip()
    command = story.judge(story.run(f"backout --pr {pr} --reason 'It is slow.'", "maintainer"))
    opened = [each["pull_request"] for each in command.json.get("results", ()) if each["pull_request"]]
    if opened and not opened[0]["draft"]:
        merge(story, story.fork.pulls[opened[0]["number"]], "squash")
        if oracle.holds(before, oracle.change(pr)) and not oracle.holds(story.fork.tip(), oracle.change(pr)):
            oracle.change(pr).objections[BACKED_OUT] = story.now
        _read_the_status(story)
    elif opened:
        maintainer_closes(story, "newest")


@step(lambda story: 0 if story.is_purged else meanwhile(0.4)(story))
def maintainer_purges(story):
    """Rewrites the target's history without the leaked file, and force-pushes it."""
    history = story.fork.git("fast-export", "--no-data", "main").split("\n")
    kept = "".join(f"{line}\n" for line in history if not line.endswith(f" {LEAK}"))
    story.fork.git("fast-import", "--quiet", "--force", stdin=kept.encode())
    story.is_purged = True
    assert story.leak not in story.oracle.history(story.fork.tip())
