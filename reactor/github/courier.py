"""A second process that makes the HTTP exchanges, so that PyGithub loads on another core while git works.

That import is a third of a whole backport, and in a thread it would hold the interpreter's lock.
"""

import os
import pickle
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from reactor.github import wire

_pipes: tuple[BinaryIO, BinaryIO] | None = None


@contextmanager
def running() -> Iterator[None]:
    """Enter it first of all: a fork copies open files and locks, but no other thread."""
    global _pipes
    (their_end, requests), (answers, their_other_end) = os.pipe(), os.pipe()
    courier = os.fork()
    if courier == 0:
        try:
            os.close(requests)
            _serve(os.fdopen(their_end, "rb"), os.fdopen(their_other_end, "wb"))
        finally:
            os._exit(0)
    os.close(their_end)
    os.close(their_other_end)
    _pipes = os.fdopen(requests, "wb"), os.fdopen(answers, "rb")
    try:
        yield
    finally:
        os.kill(courier, signal.SIGKILL)
        os.waitpid(courier, 0)


def exchange(*request: Any) -> wire.Answer:
    """As `wire.exchange`, which is called directly where no courier runs."""
    global _pipes
    if _pipes is None:
        return wire.exchange(*request)
    try:
        pickle.dump(request, _pipes[0])
        _pipes[0].flush()
        answer: wire.Answer | Exception = pickle.load(_pipes[1])
    except (OSError, EOFError) as error:
        _pipes = None
        raise wire.NoAnswerError("the process that sent the request has ended") from error
    if isinstance(answer, Exception):
        raise answer
    return answer


def _serve(requests: BinaryIO, answers: BinaryIO) -> None:
    """Ends on any other error, and with the end of the pipe, so it does not outlive a killed parent."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    wire.warm_up()
    while True:
        try:
            pickle.dump(wire.exchange(*pickle.load(requests)), answers)
        except (wire.NoAnswerError, wire.UnusableAnswerError) as error:
            pickle.dump(error, answers)
        answers.flush()
