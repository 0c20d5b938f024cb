"""Random stories, as a Hypothesis state machine, and the shrinking of those that break a promise."""

import gc
import traceback
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from random import Random

import hypothesis
from hypothesis import HealthCheck, Phase, strategies
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from tests.simulation.actors import STEPS
from tests.simulation.actors.steps import draw_step
from tests.simulation.promises import BrokenPromiseError
from tests.simulation.story import SETTINGS, Story, as_test

MOST_STEPS = 24


@dataclass
class Theme:
    """What a story dwells on, since an even mix of all actors seldom goes deep."""

    name: str
    # Reactor's commands are what a story costs, so they set its length.
    commands: tuple
    # Multiplies the weights of an actor.
    emphasis: dict
    # The kind of an upstream PR that is there from the start.
    opens_with: str | None = None
    settings: dict = field(default_factory=dict)


PAUSES = Theme("pauses", (2, 3, 4, 4, 5), {"bot": 0.15}, "conflict")
BOT = Theme("the bot", (3, 4, 4, 5), {"people": 0.1})
RED_BUNDLE = Theme("a red bundle", (3, 4, 7), {"people": 0.15, "bot": 2}, "broken", {"bundle": True, "ci": True})
EVERYONE = Theme("everyone", (4, 5, 8), {}, "conflict")
MEETING = Theme("two people", (4, 4, 6), {"bot": 0.1, "upstream": 0.3, "maintainers": 0.3}, "conflict")
AUTO_MERGE = Theme("auto-merge", (3, 4), {"people": 0.2}, "clean", {"auto_merge": "squash", "local_check": True})
MERGING = Theme("a fork that merges", (4, 6, 8), {"people": 0.15, "maintainers": 2}, "conflict", {"merges": True})
THEMES = (PAUSES,) * 7 + (MEETING, BOT, EVERYONE, MERGING) * 3 + (RED_BUNDLE,) * 2 + (AUTO_MERGE,)


@dataclass
class Failure:
    promise: str
    message: str
    settings: dict
    steps: list
    log: list
    # Which story of its run it was, from 1.
    position: int = 0

    def __str__(self):
        return "\n".join([self.message, "", as_test(self.settings, self.steps), "", *self.log])


@dataclass
class Tally:
    stories: int = 0
    steps: int = 0
    commands: int = 0
    # In how many stories each thing happened.
    events: Counter = field(default_factory=Counter)
    failures: list = field(default_factory=list)

    def add(self, other):
        for failure in other.failures:
            failure.position += self.stories
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)


def attempt(story, name, arguments):
    """Takes a step, and returns the failure if there is one."""
    try:
        story.do(name, **arguments)
    except BrokenPromiseError as error:
        return Failure(error.promise, str(error), story.settings, story.steps, story.log)
    except Exception:
        return Failure("The simulation itself", traceback.format_exc(), story.settings, story.steps, story.log)
    return None


class Stories(RuleBasedStateMachine):
    """Hypothesis draws a seed for each story, and the story weighs its steps by what has happened so far.

    A failure is tallied and not raised, so that a long run goes on, and is shrunk only when that is asked for.
    """

    def __init__(self, tally, seeds):
        super().__init__()
        self.tally, self.seeds = tally, seeds
        self.story = self.failure = None
        self.stack = ExitStack()

    @initialize(seed=strategies.binary(min_size=8, max_size=8))
    def begin(self, seed):
        # Hypothesis likes to try a value again, and a story is too dear for that.
        if not self.seeds.is_new(seed):
            return
        self.random = random = Random(seed)
        self.theme = random.choice(THEMES)
        self.most_commands = random.choice(self.theme.commands)
        settings = {name: random.choice(values) for name, values in SETTINGS.items()} | self.theme.settings
        self.story = self.stack.enter_context(Story(**settings))
        self.story.events[f"theme: {self.theme.name}"] += 1
        kinds = [self.theme.opens_with, *[None] * random.randint(1, 3)]
        for kind in random.sample(kinds, len(kinds)):
            arguments = STEPS["upstream_merges"].draw(self.story, random)
            self.story.do("upstream_merges", **arguments | ({"kind": kind} if kind else {}))

    @rule()
    def take_a_step(self):
        story = self.story
        if not story or self.failure or story.commands >= self.most_commands:
            return
        # What was begun is finished, since that is when it writes.
        is_ending = self.most_commands - story.commands <= len(story.pauses) + bool(story.workflow)
        self.failure = attempt(story, *draw_step(story, self.random, self.theme.emphasis, is_ending))

    def teardown(self):
        self.stack.close()
        if not self.story:
            return
        events = [*self.story.events, *(f"step: {name}" for name in {name for name, _ in self.story.steps})]
        for name in events:
            hypothesis.event(name)
        failures = [self.failure] if self.failure else []
        for failure in failures:
            failure.position = 1
        self.tally.add(Tally(1, len(self.story.steps), self.story.commands, Counter(events), failures))


class Seeds:
    """Lets through the first `count` seeds that differ, but for Hypothesis's simplest, with which every run opens."""

    def __init__(self, count):
        self._count, self._seen = count, set()

    def is_new(self, seed):
        if len(self._seen) == self._count or seed in self._seen or not any(seed):
            return False
        self._seen.add(seed)
        return True


def simulate(stories, seed):
    tally, seeds = Tally(), Seeds(stories)
    settings = hypothesis.settings(
        max_examples=stories * 2 + 5,
        stateful_step_count=MOST_STEPS,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(hypothesis.seed(seed)(lambda: Stories(tally, seeds)), settings=settings)
    # The driver freezes what outlives a command, and by now much of that is garbage.
    gc.unfreeze()
    gc.collect()
    return tally


def replay(settings, steps):
    """The failure that these steps end in, if any. Steps that have become impossible are passed over."""
    with Story(**settings) as story:
        for name, arguments in steps:
            if STEPS[name].allows(story, arguments) and (failure := attempt(story, name, arguments)):
                return failure
    return None


def shrink(failure, most_replays):
    """A story that breaks the same promise with fewer steps, settings and mishaps, as far as the replays reach."""
    tried = []
    while len(tried) < most_replays:
        simpler = next((each for each in _simpler(failure) if each not in tried), None)
        if simpler is None:
            break
        tried.append(simpler)
        found = replay(*simpler)
        if found and found.promise == failure.promise:
            found.position, failure = failure.position, found
    return failure


def _simpler(failure):
    settings, steps = failure.settings, failure.steps
    defaults = {name: values[0] for name, values in SETTINGS.items()}
    if settings != defaults:
        yield defaults, steps
    # The order starts anew after each success, so it begins at another step for each length.
    for index in sorted(range(len(steps) - 1), key=lambda index: (index + 3 * len(steps)) % (len(steps) - 1)):
        yield settings, steps[:index] + steps[index + 1 :]
    for name in settings:
        if settings[name] != defaults[name]:
            yield settings | {name: defaults[name]}, steps
    for index, (name, arguments) in enumerate(steps):
        for key in sorted(arguments.keys() & {"mishap", "method", "options", "which"}):
            plainer = {each: value for each, value in arguments.items() if each != key}
            yield settings, [*steps[:index], (name, plainer), *steps[index + 1 :]]
