"""The bot, in one process or in phases, and the fork's CI."""

import itertools
import json
from dataclasses import dataclass

from tests.simulation.actors.maintainers import merge
from tests.simulation.actors.steps import SOMETIMES_A_MISHAP, lacking, numbers, step
from tests.simulation.oracle import CI_CHECKS


@dataclass
class Planned:
    """A run of the workflow, between its plan job and the others."""

    flags: str
    matrix: list
    asked: list
    started_at: int


def _unbuilt(story):
    """The heads of open PRs, and the target's tip, on which a check has yet to end."""
    view = story.oracle.look()

    def has_ended(sha):
        runs = story.fork.check_runs.get(sha, ())
        return sum(run["conclusion"] in ("success", "failure") for run in runs) == len(CI_CHECKS)

    heads = [pull.head for pull in view.open_pulls if not has_ended(pull.head)]
    return heads + [view.main] * (bool(heads) and not has_ended(view.main))


def _report(story, how):
    """A broken CI fails every build from then on."""
    if how == "broken":
        story.events["CI is broken"] += 1
    elif how == "reports" and story.events.get("CI is broken"):
        how = "broken"
    for sha in _unbuilt(story):
        is_flaky = how == "flaky" and sha != story.fork.tip()
        truth = "failure" if how == "broken" or story.oracle.is_broken(sha) else "success"
        if is_flaky:
            story.events["CI is flaky"] += 1
        conclusions = {"partial": ["success"], "running": ["success", None], "down": ["cancelled"] * 2}.get(
            how, ["success", "failure" if is_flaky else truth]
        )
        story.fork.check_runs[sha] = []
        for name, conclusion in zip(CI_CHECKS, conclusions, strict=False):
            story.fork.add_check_run(sha, name, conclusion)


def _ci_first(story):
    """What CI does before the bot wakes. With None it is late."""
    if not story.settings["ci"] or not _unbuilt(story):
        return (None,)
    return ("reports",) * 10 + (None, "partial", "running", "flaky", "flaky", "down", "broken")


def _bot_weight(weight):
    return lambda story: weight * (2.5 if story.settings["ci"] and _unbuilt(story) else 1)


def _note_meetings(story, command):
    if story.pauses and command.published:
        story.events["the bot publishes during a pause"] += 1
    for pull in command.published:
        old = command.before.pulls.get(pull.number)
        is_on_top = old and old.head in story.oracle.history(pull.head)[1:]
        if pull.is_probe or (is_on_top and len(story.oracle.brings(pull)) < len(story.oracle.brings(old))):
            story.events["CI is given a probe"] += 1
    if command.before.main != command.after.main:
        story.events["Reactor merges a PR"] += 1


@step(_bot_weight(3), ci=_ci_first, mishap=SOMETIMES_A_MISHAP, starts=True)
def bot_polls(story, ci=None, mishap=None):
    if ci:
        _report(story, ci)
    _note_meetings(story, story.judge(story.run("poll", "bot", mishap=mishap)))


@step(_bot_weight(1), starts=True)
def bot_comes_to_rest(story):
    """It polls while nothing else happens, until a poll writes nothing."""
    commands, last_merge = story.commands, 0
    for number in itertools.count():
        command = story.run("poll", "bot")
        last_merge = number if command.after.main != command.before.main else last_merge
        command.polls_before = number - last_merge
        if not story.judge(command).has_written and number:
            break
    story.commands = commands + 2
    story.events[f"at rest after {number} polls"] += 1


def _comments(story):
    asked = numbers(lacking(story), story)
    return [None] * (2 * len(asked) + 1) + asked


@step(lambda story: 0 if story.workflow else _bot_weight(1.5)(story), ci=_ci_first, backport=_comments, starts=True)
def bot_plans(story, ci=None, backport=None):
    """The plan job of a schedule, or of the comment `/backport N`."""
    if ci:
        _report(story, ci)
    work, event = story.world.folder / f"work-{story.now}", story.world.folder / "event.json"
    event.write_text(json.dumps(story.world.comment_payload(f"/backport {backport}") if backport else {}))
    variables = {"GITHUB_EVENT_NAME": "issue_comment" if backport else "schedule", "GITHUB_EVENT_PATH": str(event)}
    command = story.judge(story.run(f"event --phase plan --work {work}", "bot", **variables))
    outputs = command.json.get("outputs") or {}
    if outputs.get("publish"):
        flags = f"--work {work} --plan-digest {outputs['plan-digest']}"
        asked = [story.oracle.change(backport)] if backport else []
        story.workflow = Planned(flags, outputs["matrix"], asked, story.now)


@step(lambda story: 6 if story.workflow else 0, mishap=SOMETIMES_A_MISHAP, finishes=True)
def bot_tests_and_publishes(story, mishap=None):
    """The later jobs, in a clone that has only what the forge has now."""
    planned, story.workflow = story.workflow, None
    runner = story.world.new_clone(f"runner-{story.now}", "--quiet")
    story.events["phases"] += 1
    if story.now > planned.started_at + 1:
        story.events["the world moves between phases"] += 1
    for job in planned.matrix:
        story.judge(story.run(f"event --phase test {planned.flags} --job {job}", "bot", runner, GITHUB_TOKEN=None))
    command = story.run(f"event --phase publish {planned.flags}", "bot", runner, mishap, bool(planned.asked))
    story.note_request(command, planned.asked, planned.started_at)
    _note_meetings(story, story.judge(command))


def _auto_merging(story):
    return [
        pull for pull in story.fork.open_pulls() if pull.auto_merge and not pull.draft and story.fork.tip(pull.head)
    ]


@step(lambda story: 4 if _auto_merging(story) and not story.is_purged else 0)
def github_auto_merges(story):
    pull = _auto_merging(story)[0]
    merge(story, pull, pull.auto_merge)
