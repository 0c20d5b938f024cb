"""The Python of the gate's environment, on a machine whose own is 3.14."""

import sys

import pytest

from reactor.errors import ReactorError
from reactor.gate.interpreter import python_for


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


@pytest.mark.parametrize(("triton", "own_minor"), [(None, 14), ("3.6.0", 14), ("3.10.0", 14), ("3.4.0", 13)])
def test_our_own_python_serves_where_it_can(triton, own_minor):
    assert python_for(triton, {}, own_minor) == sys.executable


@pytest.mark.parametrize("triton", ["3.4.0", "3.5.1"])
def test_an_older_one_comes_from_the_runners_tool_cache(triton, tmp_path):
    script(tmp_path / "bin/python3.13", "exit 127")
    cached = script(tmp_path / "Python/3.12.9/x64/bin/python3", "echo 12")

    assert python_for(triton, {"PATH": f"{tmp_path}/bin", "RUNNER_TOOL_CACHE": str(tmp_path)}, 14) == cached


def test_else_from_uv_or_the_error_says_what_to_install(tmp_path):
    with pytest.raises(ReactorError, match=r"python3\.13 or uv"):
        python_for("3.5.0", {"PATH": str(tmp_path)}, 14)

    script(tmp_path / "uv", 'echo "/managed/$5"')
    assert python_for("3.5.0", {"PATH": str(tmp_path)}, 14) == "/managed/3.13"
