"""Draws the README's pictures from real runs on made-up repositories: python -m docs.pictures.draw"""

import io
import itertools
import os
import pty
import random
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from playwright.sync_api import sync_playwright
from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text
from tests.test_page import OFFLINE

from benchmarks.scratch import REACTOR
from reactor.onboarding.sample import make_sample
from tests.support import hosted
from tests.support.world import World, lines

HERE = Path(__file__).parent
COMMANDS = ("backport --pr 101", "backport --pr 104 --dry-run", "cherrypick --num-commits 5")
PARTS = ("layout", "pipeliner", "frontend", "allocator", "membar", "coalesce", "autotuner")
VERBS = ("Fix a crash in", "Simplify", "Speed up", "Document", "Check the bounds in", "Add a test for")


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


def run_page(folder: Path) -> Path:
    fork, _ = make_sample(folder / "demo")
    console = Console(record=True, width=100, file=io.StringIO())
    for command in COMMANDS:
        console.print(Text(f"$ reactor {command}", "bold cyan"))
        console.print(Text.from_ansi(in_a_terminal(command, fork)))
    console.save_html(str(folder / "run.html"), theme=MONOKAI)
    return folder / "run.html"


def status_page(folder: Path) -> Path:
    """A fork that catches up in fits and starts, and has changed some files itself."""
    chance = random.Random(1)
    hosted.clock = itertools.count(1_750_000_000, 9 * 3600)
    world = World(folder / "world", {f"lib/{part}.cpp": lines(400) for part in PARTS})
    texts, waiting = {part: lines(400) for part in PARTS}, []
    for step in range(1, 330):
        part = chance.choice(PARTS)
        texts[part] = texts[part].replace(f"line {step}\n", f"change {step}\n")
        files = {f"lib/{part}.cpp": texts[part]}
        waiting.append((files, world.upstream.land(files, f"{chance.choice(VERBS)} the {part}").merge_commit))
        if step > 60 and step % 22 == 0:
            count = chance.randint(12, 32)
            taken, waiting = waiting[:count], waiting[count:]
            revisions = "\n".join(f"Reactor Cherry-pick Revision: {sha}" for _, sha in taken)
            world.fork.commit(
                {path: text for files, _ in taken for path, text in files.items()}, f"Bundle\n\n{revisions}"
            )
    world.fork.commit({f"lib/{part}.cpp": "The fork's own.\n" for part in PARTS[:3]})
    world.fork.commit({}, f"Wait\n\nReactor Defer Revision: {waiting[0][1]}")
    subprocess.run([REACTOR, "status", "--html", folder / "status.html"], cwd=world.clone, env=world.environment)
    return folder / "status.html"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        for source, width, height in ((run_page(Path(folder)), 900, 520), (status_page(Path(folder)), 1200, 760)):
            page = browser.new_page(viewport={"width": width, "height": height})
            page.goto(source.as_uri())
            page.screenshot(path=HERE / f"{source.stem}.png")


if __name__ == "__main__":
    main()
