"""The promises. Each looks at one command of Reactor's, and yields a sentence for each way in which it was broken."""

import re
from dataclasses import dataclass
from functools import cache

from tests.simulation.driver import KILLED
from tests.simulation.oracle import CI_CHECKS, LEAK, Change, tokens_in_clone

PROMISES = {}
MOST_POLLS_THAT_WRITE = 3
CONVICTED = re.compile(r"^Reactor Skipped Revision: (\w{40})\n  Reason: failed", re.MULTILINE)
SAYS_SO = re.compile(r"(?i)revert|wont-port|defer|refus|backed .*out|back-out|no longer|rewr[io]t|may have landed")


class BrokenPromiseError(AssertionError):
    def __init__(self, promise, how):
        super().__init__(f"{promise}: {how}")
        self.promise = promise


def promise(name):
    def register(function):
        PROMISES[name] = function
        return function

    return register


@dataclass
class Work:
    """A person's resolution or commit, which has a token in it."""

    by: str
    # The pick that it resolves, or None for a commit on one of Reactor's branches.
    change: Change | None = None
    path: str = ""
    # What the target had in that file when the person edited it.
    target_had: str | None = None
    published_at: int | None = None


@promise("No crash")
def no_crash(story, command):
    if "Traceback" in command.ran.err or any(error["code"] == "internal" for error in command.errors):
        yield f"`{command.line}` crashed: {command.ran.err.splitlines()[-1]}"
    elif command.ran.code not in (0, 1, 2, 3, 4, KILLED):
        yield f"`{command.line}` exited with {command.ran.code}"


@promise("1. No work is lost")
def no_work_is_lost(story, command):
    oracle, after = story.oracle, command.after
    # A branch with no PR counts, since a killed run leaves such. One whose PR this command closed does not.
    closed = {pull.branch for pull in command.before.open_pulls} - {pull.branch for pull in after.open_pulls}
    heads = [head for branch, head in after.branches.items() if branch not in closed]

    def is_published(token):
        return any(token in oracle.tokens(head) for head in heads) or any(
            token in oracle.tokens_on_the_way(after.main, head) for head in heads
        )

    @cache
    def kept_by(name):
        return tokens_in_clone(story.clone_of(name), story.places[name])

    for token, work in list(story.work.items()):
        pause = story.pauses.get(work.by)
        if token in oracle.tokens(after.main):
            del story.work[token]
        elif is_published(token):
            work.published_at = work.published_at or story.now
        elif pause and token in pause.taken:
            # Reactor has it in its store, which is its own affair until the run ends.
            work.published_at = None
        elif work.change and token in kept_by(work.by) and work.published_at is None:
            pass
        elif _is_moot(story, after, work):
            del story.work[token]
        else:
            what = f"resolution of {work.change} in {work.path}" if work.change else "commit"
            yield f"{work.by}'s {'published ' if work.published_at else ''}{what} ({token}) is gone"


def _is_moot(story, view, work):
    """Whether a resolution has lost its conflict: the pick is unwanted or has landed, or the other side has changed."""
    oracle, change = story.oracle, work.change
    if change is None:
        return False
    if change.objections or change.was_reverted or oracle.holds(view.main, change):
        return True
    if oracle.files(view.main).get(work.path) != work.target_had:
        return True
    # What builds on another pick meets another conflict, or none, when that pick comes or goes.
    return change.parent is not None


@promise("2. Only what is wanted now")
def only_what_is_wanted(story, command):
    """It allows a draft that says so, and what a person asked for by name after the objection."""
    oracle = story.oracle
    pulls = {pull.branch: pull for pull in command.published}
    for branch, head in (command.pushed | {pull.branch: pull.head for pull in command.published}).items():
        pull = pulls.get(branch)
        where = pull or f"the branch {branch}"
        if story.is_purged and (LEAK in oracle.files(head) or story.leak in oracle.history(head)):
            yield f"{where} brings back the purged file"
        if pull is None:
            continue
        for change in oracle.brings(pull):
            asked = story.asked.get((pull.stands_for, change), 0)
            objections = [why for why, when in change.objections.items() if when > asked]
            # A process may die between its push and its edit of the text, which the next run makes up for.
            # A probe repeats what the PR that it bisects holds, so that PR has to tell.
            teller = next((each for each in command.after.open_pulls if each.branch == pull.stands_for), pull)
            is_told = teller.is_draft and (_says_so(teller, change) or command.ran.code == KILLED)
            if objections and not is_told:
                yield f"{where} brings {change}, which is {objections[0]}"


def _says_so(pull, change):
    prose = pull.body.partition("Upstream commit message:")[0]
    is_alone = pull.branch.endswith(f"/pr-{change.number}")
    names = re.compile(rf"(#|/pull/){change.number}\b|" + "|".join(sha[:8] for sha in change.commits))
    return any(SAYS_SO.search(line) and (is_alone or names.search(line)) for line in prose.splitlines())


@promise("3. Ready means whole")
def ready_means_whole(story, command):
    """It allows leaving out a whole upstream PR that is not claimed."""
    oracle = story.oracle
    for number, pull in command.after.pulls.items():
        old = command.before.pulls.get(number)
        if pull == old or pull.is_draft or not (pull.is_open or pull.is_merged):
            continue
        files = oracle.files(pull.head)
        # A bisection's step is not to be merged, and cannot have more than the draft that it is about.
        bisected = [each for each in command.after.open_pulls if pull.is_probe and each.branch == pull.stands_for]
        for change in oracle.brings(pull):
            owed = [path for path in change.own_files if all(path in oracle.files(each.head) for each in bisected)]
            if missing := [path for path in owed if path not in files]:
                yield f"{pull} has a part of {change}, without {missing[0]}"
        yield from _unmet_claims(story, pull)
        if marked := [path for path, text in files.items() if "<<<<<<< " in text]:
            yield f"{pull} has conflict markers in {marked[0]}"
    yield from _falsely_present(story, command)


def _unmet_claims(story, pull):
    oracle, expected = story.oracle, {}
    claimed = [oracle.commits[sha] for sha in oracle.claims(pull)]
    for change, edits in sorted(claimed, key=lambda each: each[0].number):
        expected |= {path: (change, text) for edit in edits for path, text in edit.items() if path.startswith("up/")}
    for path, (change, text) in expected.items():
        # A merge keeps what the fork did to a file, and may revert what the fork refused.
        owners = [each for each in oracle.changes if path in each.own_files]
        may_be_unwanted = any(
            each.objections or each.was_reverted or each.may_be_decided or each.lost_its_rest for each in owners
        )
        if pull.is_merge and (text is None or may_be_unwanted or oracle.was_removed(path)):
            continue
        if (path in oracle.files(pull.head)) != (text is not None):
            yield f"{pull} claims {change}, and {'lacks' if text else 'still has'} {path}"


def _falsely_present(story, command):
    oracle, after = story.oracle, command.after
    for result in command.json.get("results", ()):
        places = [after.main, *filter(None, [after.branches.get(result["branch"])])]
        for pick in result["picks"]:
            change, edits = oracle.commits.get(pick["sha"], (None, ()))
            is_judged = pick["outcome"] == "present" and change and not change.was_reverted and not change.objections
            own = {path for edit in edits for path in edit if path in change.own_files}
            if is_judged and not any(own <= oracle.files(place).keys() for place in places):
                yield f"`{command.line}` calls {change} present, and the target lacks it"


@promise("5. Landed means that the target has the change")
def landed_means_that_the_target_has_it(story, command):
    oracle = story.oracle
    files = oracle.files(command.after.main)
    for entry in (entry for target in command.json.get("targets", ()) for entry in target["entries"]):
        # A commit inside one of upstream's merges is listed only once the fork has reverted it.
        change, edits = oracle.commits.get(entry["sha"], (None, ()))
        if entry["state"] != "landed" or change.was_reverted or change.kind == "revert":
            continue
        lacking = [path for edit in edits for path in edit if path in change.own_files and path not in files]
        if lacking and entry["evidence"]["sure"]:
            yield f"{change} is landed for sure, and the target lacks {lacking[0]}"
        if not entry["evidence"]["sure"] and not entry["evidence"].get("reason"):
            yield f"{change} is not sure, and has no reason"


@promise("6. One PR for a change")
def one_pull_request_for_a_change(story, command):
    oracle, before, after = story.oracle, command.before, command.after

    def held(pull):
        # A merge cannot go around what another PR proposes.
        if pull.is_merge:
            return set()
        # A probe brings less than it claims, and a revert brings no file.
        claimed = {oracle.commits[sha][0] for sha in oracle.claims(pull)}
        return claimed | set(oracle.brings(pull))

    for pull in command.published:
        # A probe adds nothing that the PR which it bisects held already.
        earlier = (each for each in before.open_pulls if each.branch in (pull.branch, pull.stands_for))
        added = held(pull).difference(*map(held, earlier))
        for change in added:
            if oracle.holds(before.main, change):
                yield f"{pull} takes {change}, which has landed"
        # A person's command may double a PR that was there, but makes no two of its own.
        others = [each for each in after.open_pulls if each.stands_for != pull.stands_for]
        for other in [each for each in others if not command.is_explicit or each.number not in before.pulls]:
            if both := added & held(other):
                yield f"{pull} takes {both.pop()}, which {other} holds"


@promise("4. A pass has evidence")
def a_pass_has_evidence(story, command):
    """CI stands still during a command, so what it shows afterwards is all that the command can have seen."""
    oracle, asks_ci = story.oracle, story.settings["ci"]
    for head in command.after.passes - command.before.passes:
        runs = story.fork.check_runs.get(head, ())
        ended = {name: {run["conclusion"] for run in runs if run["name"] == name} for name in CI_CHECKS}
        if asks_ci and (lacking := [name for name in CI_CHECKS if ended[name] != {"success"}]):
            yield f"{head[:12]} has passed, although CI's {lacking[0]} has not"
        if not asks_ci and not story.settings["local_check"]:
            yield f"{head[:12]} has passed, although nothing tests it"
        if story.settings["local_check"] and oracle.is_broken(head):
            yield f"{head[:12]} has passed, although its tree fails the check"
    for pull in command.published:
        old = command.before.pulls.get(pull.number)
        if (pull.is_merged or pull.auto_merges) and pull.head not in command.after.passes:
            yield f"{pull} merges by itself without a pass"
        for sha in set(CONVICTED.findall(pull.body)) - set(CONVICTED.findall(old.body if old else "")):
            change = oracle.commits[sha][0]
            if not story.events.get("CI is flaky") and not change.breaks_the_check:
                yield f"{pull} blames {change}, which breaks nothing"


@promise("7. It comes to rest")
def it_comes_to_rest(story, command):
    """A poll that merges a PR has changed the world, so the next ones may have its turn to pass on and to tidy up."""
    if not command.polls_before:
        return
    if command.has_written and command.polls_before >= MOST_POLLS_THAT_WRITE:
        yield f"poll {command.polls_before + 1} in a row still writes: {command.writes or command.pushed}"
    if not command.has_written and command.ran.code:
        yield f"a poll with nothing to do exits with {command.ran.code}"


@promise("8. Nothing waits unseen")
def nothing_waits_unseen(story, command):
    if command.line != "poll" or command.ran.code or command.errors:
        return
    oracle, after, concerns = story.oracle, command.after, command.json["needs_a_person"]
    if not all(each["command"].startswith("reactor ") for each in concerns):
        yield "something needs a person, and has no command"
    for pull in after.open_pulls:
        is_marked = any("<<<<<<< " in text for text in oracle.files(pull.head).values())
        needs_one = is_marked or (pull.is_draft and not story.settings["ci"] and story.settings["auto_merge"] == "no")
        if needs_one and not pull.is_probe and all(each["pull_request"] != pull.number for each in concerns):
            yield f"{pull} needs a person, and is not named"
    named = {commit["sha"] for each in concerns for commit in (*each["commits"], *each["holds_up"])}
    in_a_pull = {change for pull in after.open_pulls for change in oracle.brings(pull)}
    was_in_a_pull = {oracle.commits[sha][0] for pull in after.pulls.values() for sha in oracle.claims(pull)}
    dashboard = "".join(issue.body for issue in story.fork.written_issues.values())
    for change in oracle.changes:
        added = (path for edit in change.edits for path in edit if not path.startswith("shared/"))
        has_a_part = any(path in oracle.files(after.main) for path in added)
        if change.may_be_decided:
            continue
        if not change.own_files or has_a_part or change.objections or change.was_reverted or change.kind == "reland":
            continue
        is_next = not (story.settings["merges"] and _is_behind_a_merge(story, after, change))
        is_stuck = change.kind == "conflict" and is_next and change not in in_a_pull | was_in_a_pull
        if is_stuck and named.isdisjoint(change.commits):
            yield f"{change} conflicts, has no PR, and is not named"
        names = (f"`#{change.number}`", *(sha[:12] for sha in change.commits))
        is_unseen = story.settings["dashboard"] and not any(name in dashboard for name in names)
        if is_unseen and change not in was_in_a_pull - in_a_pull:
            yield f"{change} waits, and the dashboard omits it"


def _is_behind_a_merge(story, view, change):
    """For a fork that merges, all waits behind its one merge, which is open or waits for a place among the drafts."""
    earlier = [each for each in story.oracle.changes if each.number < change.number and each.own_files]
    has_one_to_come = any(each.was_reverted and not story.oracle.holds(view.main, each) for each in earlier)
    is_full = sum(pull.is_draft for pull in view.open_pulls) >= story.settings["max_drafts"]
    return any(pull.is_merge for pull in view.open_pulls) or (has_one_to_come and is_full)


@promise("9. A rebase drops no patch unseen")
def a_rebase_drops_no_patch_unseen(story, command):
    oracle, main = story.oracle, command.after.main
    for result in command.json.get("results", ()):
        if result["target"] == "main" or not command.is_explicit or not result["pull_request"]:
            continue
        if main != command.before.main:
            yield f"`{command.line}` moved the branch that it rebases"
        pull, files = story.fork.pulls[result["pull_request"]["number"]], oracle.files(result["commit"])
        for path, text in oracle.files(main).items():
            is_lost = not path.startswith(("up/", "notes/", "broken/", "shared/")) and files.get(path) != text
            if is_lost and not (pull.draft and "### Left out" in pull.body):
                yield f"the rebase {pull.number} lacks the fork's {path}, and does not say so"
