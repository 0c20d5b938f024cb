"""Runs `reactor` as a process of its own, forked from one that has paid for the imports."""

import json
import multiprocessing
import os
import signal
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(["tests.support.preload"])


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def result(self):
        (result,) = self.json["results"]
        return result

    @property
    def text(self):
        return self.out + self.err


def _child(arguments, environment, folder, logs):
    from reactor.cli import main

    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    for descriptor, name in ((1, "out"), (2, "err")):
        os.dup2(os.open(f"{logs}/{name}", os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["reactor", *arguments]
    main()


class Running:
    def __init__(self, arguments, environment, folder):
        self._logs = tempfile.TemporaryDirectory()
        self._process = _processes.Process(target=_child, args=(arguments, environment, folder, self._logs.name))
        self._process.start()

    def kill(self):
        os.kill(self._process.pid, signal.SIGKILL)

    def wait(self):
        self._process.join()
        with self._logs as logs:
            return Ran(self._process.exitcode, Path(logs, "out").read_text(), Path(logs, "err").read_text())
