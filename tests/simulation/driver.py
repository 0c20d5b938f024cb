"""Runs Reactor's command line: in this process for speed, or in a fork of it where the process has to die."""

import gc
import os
import shlex
import signal
import sys
import threading
import time
import traceback
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from unittest.mock import patch

from reactor.cli.app import run
from tests.support.command import Ran
from tests.support.github_server import Fault

WRITES = {
    "push": "POST .*/git-receive-pack",
    "open": "POST .*/pulls$",
    "edit": r"PATCH .*/pulls/\d+$",
    "status": "POST .*/statuses/",
}
MISHAPS = tuple(f"{what} {write}" for what in ("dies before", "dies after", "loses the reply to") for write in WRITES)
KILLED = -signal.SIGKILL
_real_sleep = time.sleep


def run_reactor(world, command, folder, mishap=None, **variables):
    """A mishap strikes the first write of its kind, if the command makes one."""
    what, _, write = (mishap or "").rpartition(" ")
    fault = Fault(WRITES[write], after_effect=what != "dies before") if mishap else None
    world.github.faults[:] = [fault] if fault else []
    out, err = world.folder / "out", world.folder / "err"
    with _as_a_process(shlex.split(command), world.environment_with(variables), folder, out, err):
        code = _call_until(fault) if what.startswith("dies") else _call()
    world.github.faults.clear()
    return Ran(code, out.read_text(), err.read_text()), bool(fault and not fault.times)


@contextmanager
def _as_a_process(arguments, environment, folder, out, err):
    with (
        out.open("w") as stdout,
        err.open("w") as stderr,
        redirect_stdout(stdout),
        redirect_stderr(stderr),
        chdir(folder),
        patch.dict(os.environ, environment, clear=True),
        patch.object(sys, "argv", ["reactor", *arguments]),
        # Nobody waits for the pause before a retry.
        patch.object(time, "sleep", lambda seconds: _real_sleep(min(seconds, 0.02))),
    ):
        yield


def _call():
    threads = set(threading.enumerate())
    try:
        run(sys.argv[1:])
    except SystemExit as end:
        return int(end.code or 0)
    except Exception:
        traceback.print_exc()
        return 1
    finally:
        # What the end of a process would do: wait for its threads, and drop its locks, sockets and gits.
        for thread in set(threading.enumerate()) - threads:
            if not thread.daemon:
                thread.join(10)
        gc.collect()
        # What has survived, such as the imports, need not be looked at after the next command.
        gc.freeze()
    return 0


def _call_until(fault):
    """Forks from this process and not from the tests' fork server, which may have imported another Reactor."""
    is_known = threading.Event()
    # Its gits die with it. One that went on pushing would race with the story's next step.
    fault.then = lambda: is_known.wait() and os.killpg(child, signal.SIGKILL)
    child = os.fork()
    if not child:
        code = 1
        try:
            os.setpgid(0, 0)
            code = _call()
            sys.stdout.flush()
            sys.stderr.flush()
        finally:
            os._exit(code)
    is_known.set()
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
