"""One story: a world, the steps that are taken in it, and the promises that are checked after each command."""

import itertools
import json
import re
import shutil
import tempfile
from collections import Counter, defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from tests.simulation import actors
from tests.simulation.driver import KILLED, run_reactor
from tests.simulation.oracle import LEAK, Oracle, View
from tests.simulation.promises import PROMISES, BrokenPromiseError
from tests.support import hosted
from tests.support.command import Ran
from tests.support.world import World, check, sealed

# Each setting, with the values that a random story draws from. The first is the default.
SETTINGS = {
    "bundle": (False, True),
    "ci": (False, False, False, True, True),
    "ci_draft": (True, False),
    "auto_merge": ("no", "no", "no", "no", "squash", "rebase", "merge"),
    "required_check": (False, True),
    "max_open": (10, 1, 2),
    "local_check": (False, False, False, True),
    "max_drafts": (10, 10, 1),
    "dashboard": (False, True),
    "merges": (False,) * 9 + (True,),
}
# Each conflict has a file of its own, which the fork has changed from the start.
SHARED_FILES = [f"shared/{number}.txt" for number in range(8)]
MEMORY = Path("/dev/shm")


@dataclass
class Command:
    """One run of Reactor, and the fork on either side of it."""

    line: str
    # A person's name, or "bot".
    by: str
    ran: Ran
    before: View
    after: View
    # Whether a person asked for this very run, and so for a PR.
    is_explicit: bool
    json: dict = field(default_factory=dict)
    # The calls to the forge's API that were no reads.
    writes: list = field(default_factory=list)
    # How many polls have run just before it, with nothing else between them, since the last that merged a PR.
    polls_before: int = 0

    @property
    def errors(self):
        return [each["error"] for each in (self.json, *self.json.get("results", ())) if each.get("error")]

    @property
    def has_written(self):
        return bool(self.writes) or self.before != self.after

    @property
    def pushed(self):
        return {name: head for name, head in self.after.branches.items() if self.before.branches.get(name) != head}

    @property
    def published(self):
        """The PRs that it opened, pushed to, made ready, set to auto-merge or merged."""

        def is_published(new, old):
            if old is None or not old.is_open:
                return new.is_open or (new.is_merged and old is None)
            rose = (old.is_draft and not new.is_draft) or (new.auto_merges and not old.auto_merges)
            return new.is_merged or (new.is_open and (rose or new.head != old.head))

        return [new for number, new in self.after.pulls.items() if is_published(new, self.before.pulls.get(number))]


class Story:
    def __init__(self, **settings):
        assert settings.keys() <= SETTINGS.keys()
        self.settings = {name: values[0] for name, values in SETTINGS.items()} | settings
        self.steps = []
        self.log = []
        self.events = Counter()
        self.commands = 0
        # By name, for those who have a paused run.
        self.pauses = {}
        # The people's work that is not yet on the target, by its token.
        self.work = {}
        # When someone last asked by name for a change, by the branch that came of it and the change.
        self.asked = {}
        # By name, the worktrees and other places in their clone that Reactor has told each person of.
        self.places = defaultdict(set)
        self.free_shared_files = list(SHARED_FILES)
        self.workflow = None
        self.is_purged = False
        self._tokens = itertools.count(1)
        self._clones = {}

    def __enter__(self):
        with ExitStack() as stack:
            folder = Path(tempfile.mkdtemp(prefix="story-", dir=MEMORY if MEMORY.is_dir() else None))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            stack.enter_context(sealed(folder))
            # Otherwise upstream's dates would pass today in a long run.
            hosted.clock = itertools.count(hosted.FIRST_DATE, 3600)
            self.world = World(folder / "world", dict.fromkeys(SHARED_FILES, "setting = 1\n"))
            stack.callback(self.world.github.close)
            self._start_the_fork()
            self._end = stack.pop_all()
        return self

    def __exit__(self, *error):
        self._end.close()

    def _start_the_fork(self):
        self.fork, self.upstream = self.world.fork, self.world.upstream
        self.fork.required_check_pending = self.settings["required_check"]
        own = {".reactor/config.toml": self._config(), ".gitignore": "build*\n", LEAK: "a secret\n"}
        self.leak = self.fork.commit(dict.fromkeys(SHARED_FILES, "setting = 2\n") | own, "Tune the fork")
        self.world.environment = {
            name: value
            for name, value in self.world.environment.items()
            if name in ("PATH", "HOME", "no_proxy") or name.startswith(("GIT", "REACTOR_"))
        }
        self.oracle = Oracle(self.fork)

    def _config(self):
        value = {name: json.dumps(value) for name, value in self.settings.items()}
        return "".join(
            (
                f"pull_request.auto_merge = {value['auto_merge']}\n",
                *(f"watch.{name} = {value[name]}\n" for name in ("bundle", "max_open", "max_drafts", "dashboard")),
                'watch.mode = "merge"\n' if self.settings["merges"] else "",
                f'[tests]\nci = ["build", "lit"]\nci_draft = {value["ci_draft"]}\n' if self.settings["ci"] else "",
                check("test ! -e broken") if self.settings["local_check"] else "",
            )
        )

    @property
    def now(self):
        return len(self.steps)

    def clone_of(self, name):
        if name not in self._clones:
            self._clones[name] = self.world.new_clone(name)
        return self._clones[name]

    def move_clone(self, name, folder):
        old, self._clones[name] = self._clones[name], folder
        self.places[name] = {folder / each.relative_to(old) for each in self.places[name] if each.is_relative_to(old)}

    def new_token(self, name):
        return f"token-{name}-{next(self._tokens)}"

    def do(self, name, **arguments):
        """Takes one step, which has to be possible now."""
        step = actors.STEPS[name]
        assert step.allows(self, arguments), f"{name}({arguments}) is not possible now"
        self.steps.append((name, arguments))
        self.log.append(f"{self.now}. {name} {arguments or ''}".strip())
        step.take(self, **arguments)

    def run(self, line, by, folder=None, mishap=None, is_explicit=None, **variables):
        """Runs Reactor. The caller notes what the actor learns from it, and then calls `judge`."""
        before = self.oracle.look()
        self.world.github.calls.clear()
        ran, has_struck = run_reactor(self.world, f"{line} --json", folder or self.clone_of(by), mishap, **variables)
        # Reading the status writes nothing, so it does not shorten a story.
        self.commands += line != "status"
        self.log += [
            f"    $ reactor {line}  # exit {ran.code}",
            *(f"      {each}" for each in ran.err.splitlines() if not each.startswith("reactor: ")),
        ]
        named = re.findall(rf"{re.escape(str(self.world.folder))}/\S+/\.git/[\w/.-]*\w", ran.text)
        self.places[by] |= {Path(path) for path in named if "/briefs/" not in path}
        if has_struck:
            self.events["a process dies" if ran.code == KILLED else "a reply is lost"] += 1
        is_explicit = by != "bot" if is_explicit is None else is_explicit
        command = Command(line, by, ran, before, self.oracle.look(), is_explicit, writes=self.world.github.writes())
        if ran.code != KILLED and "Traceback" not in ran.err:
            command.json = ran.json
        # A Reactor that only refuses would break no promise, so the report shows how often it does.
        for error in command.errors:
            self.events[f"error: {error['code']}, in {line.split()[0]}"] += 1
        if command.published:
            self.events["a PR is published"] += 1
        return command

    def note_request(self, command, changes, when):
        """Someone asked for these changes by name, which overrides the objections from before `when`."""
        named = [result["branch"] for result in command.json.get("results", ())]
        for branch in {*command.pushed, *named, *(pull.branch for pull in command.published)}:
            for change in changes:
                self.asked[branch, change] = max(when, self.asked.get((branch, change), 0))

    def judge(self, command):
        assert not self.world.github.problems, self.world.github.problems
        faults = [(name, fault) for name, promise in PROMISES.items() for fault in promise(self, command)]
        if faults:
            raise BrokenPromiseError(*faults[0])
        return command


def as_test(settings, steps):
    """The story as Python, to be pasted into test_stories.py."""

    def call(*first, **arguments):
        return ", ".join([*map(repr, first), *(f"{name}={value!r}" for name, value in arguments.items())])

    changed = {name: value for name, value in settings.items() if value != SETTINGS[name][0]}
    lines = [f"with Story({call(**changed)}) as story:", *(f"    story.do({call(n, **more)})" for n, more in steps)]
    return "\n".join(lines).replace("'", '"')
