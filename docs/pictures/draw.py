"""Draws the manual's pictures from real runs on made-up repositories: python -m docs.pictures.draw [NAME ...]"""

import io
import itertools
import os
import pty
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from playwright.sync_api import sync_playwright
from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

from benchmarks.scratch import REACTOR
from reactor.onboarding.sample import make_sample
from tests.e2e.test_page import OFFLINE
from tests.support import hosted
from tests.support.gitea import Gitea
from tests.support.sites import GiteaSite
from tests.support.world import World, check, lines, program, sealed

HERE = Path(__file__).parent
COMMANDS = ("backport --pr 101", "backport --pr 104 --dry-run", "cherrypick --num-commits 5")
PARTS = ("layout", "pipeliner", "frontend", "allocator", "membar", "coalesce", "autotuner")
VERBS = ("Fix a crash in", "Simplify", "Speed up", "Document", "Check the bounds in", "Add a test for")
DIVERGED = PARTS[:3]
UPSTREAM_PRS = 329
PACE = 9 * 3600
# Upstream's PRs that mend an earlier one.
FOLLOW_UPS = {303: 212, 321: 240}


def in_a_terminal(command: str, folder: Path) -> str:
    ours, theirs = pty.openpty()
    variables = {**os.environ, "TERM": "xterm", "REACTOR_CACHE_DIR": str(folder.with_name("cache"))}
    arguments = [REACTOR, *command.split(), "--upstream", "../upstream"]
    with subprocess.Popen(arguments, cwd=folder, env=variables, stdout=theirs, stderr=subprocess.DEVNULL):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while more := os.read(ours, 4096):
                shown += more
    return shown.decode().replace("\r\n", "\n")


def run_page(folder: Path, _: Gitea) -> str:
    fork, _ = make_sample(folder / "demo")
    console = Console(record=True, width=100, file=io.StringIO())
    for command in COMMANDS:
        console.print(Text(f"$ reactor {command}", "bold cyan"))
        console.print(Text.from_ansi(in_a_terminal(command, fork)))
    console.save_html(str(folder / "run.html"), theme=MONOKAI)
    return (folder / "run.html").as_uri()


def fork_that_is_behind(folder: Path) -> World:
    """It catches up in fits and starts, has changed some files itself, and lacks two fixes."""
    chance = random.Random(1)
    hosted.clock = itertools.count(int(time.time()) - (UPSTREAM_PRS + 20) * PACE, PACE)
    texts = {f"lib/{part}.cpp": lines(400) for part in PARTS}
    world = World(folder, texts)
    waiting = []
    parts = {}
    for number in range(1, UPSTREAM_PRS + 1):
        part, verb, body = chance.choice(PARTS), chance.choice(VERBS), ""
        if mended := FOLLOW_UPS.get(number):
            part, verb, body = parts[mended], "Fix a regression in", f"Follow-up to #{mended}."
        parts[number] = part
        path = f"lib/{part}.cpp"
        # Lately, upstream's work on these parts has been on neighbouring lines, so each commit needs the one before.
        if number > UPSTREAM_PRS - 45 and part in DIVERGED:
            texts[path] = re.sub(r"(line|rework) \d+\n$", f"rework {number}\n", texts[path])
        else:
            texts[path] = texts[path].replace(f"line {number}\n", f"change {number}\n")
        pull = world.upstream.land({path: texts[path]}, f"{verb} the {part}", body)
        waiting.append(({path: texts[path]}, pull.merge_commit))
        if 60 < number < UPSTREAM_PRS - 25 and number % 22 == 0:
            count = chance.randint(14, 32)
            taken, waiting = waiting[:count], waiting[count:]
            revisions = "\n".join(f"Reactor Cherry-pick Revision: {sha}" for _, sha in taken)
            files = {path: text for files, _ in taken for path, text in files.items()}
            world.fork.commit(files, f"Bundle\n\n{revisions}")
    paths = [f"lib/{part}.cpp" for part in DIVERGED]
    tuned = {path: world.fork.read("main", path).replace("line 400\n", "the fork's own\n") for path in paths}
    world.fork.commit(tuned, "Tune three passes for the fork's hardware")
    return world


def status_page(folder: Path, _: Gitea) -> str:
    world = fork_that_is_behind(folder / "world")
    # What this prints is the output in docs/status.md.
    for options in ([], ["--blockers"], ["--follow-ups"], ["--html", folder / "status.html"]):
        subprocess.run([REACTOR, "status", *options], cwd=world.clone, env=world.environment, check=True)
    return (folder / "status.html").as_uri()


PIPELINER = """\
def pipeline(loop):
    stages = loop.num_stages
    schedule(loop, stages)
    lower_loads(loop)
"""
COMPILES = check("python3 -m py_compile lib/*.py")


def fork_on_gitea(folder: Path, gitea: Gitea) -> tuple[World, GiteaSite]:
    """Of twelve upstream PRs, one is for the rules and two are for a person."""
    hosted.clock = itertools.count(int(time.time()) - 20 * PACE, PACE)
    start = {"lib/pipeliner.py": PIPELINER, "lib/layouts.py": "kind = blocked\n", "lib/membar.py": "sync(a, b)\n"}
    world = World(folder, start)
    own = {
        "lib/pipeliner.py": PIPELINER.replace("loop.num_stages", "stages_by_warp_group(loop)"),
        "lib/layouts.py": "kind = tiled\n",
        "lib/membar.py": "sync_warps(a, b)\n",
    }
    world.fork.commit(own, "Pipeline across warp groups", author="Fork Maintainer <maintainer@example.org>")
    faster = PIPELINER.replace("loop.num_stages", "min(loop.num_stages, MAX_STAGES)")
    special = {
        2: ({"lib/pipeliner.py": faster}, "Limit the pipeliner's stages"),
        5: ({"lib/membar.py": "sync(a, scope)\n"}, "Give barriers a scope"),
        7: ({"lib/layouts.py": "kind = linear\n"}, "Remove the legacy layout"),
        9: ({"lib/pipeliner.py": faster.replace("MAX_STAGES", "MAX_STAGES - 1")}, "Keep a stage for the epilogue"),
    }
    for number in range(1, 13):
        usual = (
            {f"lib/unit{number}.py": f"size = {number}\n"},
            f"{VERBS[number % len(VERBS)]} the {PARTS[number % len(PARTS)]}",
        )
        world.upstream.land(*special.get(number, usual))
    site = GiteaSite(world, gitea, private=False)
    site.settings(COMPILES)
    return world, site


def bundle_page(folder: Path, gitea: Gitea) -> str:
    """What this prints is the output in docs/reviewing.md."""
    world, _ = fork_on_gitea(folder / "bundle", gitea)
    file = Path(world.run("cherrypick -n 8 --pause --json", expect=3).json["worktree"], "lib/pipeliner.py")
    file.write_text(PIPELINER.replace("loop.num_stages", "min(stages_by_warp_group(loop), MAX_STAGES)"))
    world.run("continue --reason 'The fork counts stages by warp group.'", expect=3)
    pull = world.run("continue --wont-port 'We keep the tiled layout.' --json").result["pull_request"]
    print(world.run(f"review {pull['number']}").out)
    return pull["url"]


def dashboard_page(folder: Path, gitea: Gitea) -> str:
    world, site = fork_on_gitea(folder / "dashboard", gitea)
    site.settings("watch.dashboard = true", 'pull_request.auto_merge = "squash"', COMPILES)
    while world.run("poll --json").json["results"]:
        pass
    (issue,) = gitea.api("GET", f"{site.root}/issues?type=issues")
    return issue["html_url"]


PICTURES = {
    "run": (run_page, 900, 520),
    "status": (status_page, 1280, 1120),
    "bundle": (bundle_page, 1280, 1200),
    "dashboard": (dashboard_page, 1280, 1000),
}


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary, sync_playwright() as playwright:
        folder = Path(temporary)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        (folder / "gitea").mkdir()
        with sealed(folder), closing(Gitea(program("gitea"), folder / "gitea")) as gitea:
            for name in sys.argv[1:] or PICTURES:
                make_page, width, height = PICTURES[name]
                page = browser.new_page(viewport={"width": width, "height": height})
                page.goto(make_page(folder, gitea))
                page.screenshot(path=HERE / f"{name}.png")


if __name__ == "__main__":
    main()
