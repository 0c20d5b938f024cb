"""What a check can reach. Each secret here is a file or a process that the test has made."""

import os
import socket
import subprocess
from pathlib import Path

import pytest

from reactor.isolation import landlock
from tests.support.project import Project
from tests.support.world import check, needs_a_sandbox, program

pytestmark = needs_a_sandbox


@pytest.fixture
def home(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("REACTOR_CACHE_DIR", str(home / ".cache/reactor"))
    monkeypatch.delenv("REACTOR_SANDBOX")
    return home


@pytest.fixture
def output_of(tmp_path, home):
    def run(line, *settings):
        report = Project(tmp_path, {"a": ""}, *settings, check(f"{line}; true")).judge({"b": ""})
        return Path(report.checks[0].log).read_text()

    return run


def write(file, text, mode=0o644):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    file.chmod(mode)
    return file


def test_the_users_files_the_clone_and_other_processes_are_out_of_reach(tmp_path, home, output_of):
    files = [write(path, "a secret") for path in (home / ".netrc", tmp_path / "elsewhere")]
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"TOKEN": "a secret"}) as other:
        output = output_of(
            f"cat {files[0]} {files[1]} {tmp_path}/project.git/config /proc/{other.pid}/environ; git log"
        )

    assert output.count("Permission denied") == 4 and "scratch" in output


def test_a_toolchain_on_path_works_without_what_lies_beside_it(home, output_of, monkeypatch):
    tool = write(home / "tools/bin/tool", f"#!/bin/sh\ncat {home}/tools/lib/data", 0o755)
    write(home / "tools/lib/data", "its own data")
    (home / ".local/bin").mkdir(parents=True)
    (home / ".local/bin/tool").symlink_to(tool)
    beside = ("tools/credentials.toml", "tools/bin/token", ".local/share/keyrings/login")
    secrets = " ".join(str(write(home / path, "a secret")) for path in beside)
    monkeypatch.setenv("PATH", f"{home}/.local/bin:{home}:{os.environ['PATH']}")

    output = output_of(f"tool; cat {secrets} {write(home / '.netrc', 'a secret')}; echo > {tool}")

    assert "its own data" in output and output.count("Permission denied") == 5


def test_a_shared_path_is_open_and_has_its_place_in_the_checks_home(home, output_of):
    write(home / ".triton/llvm", "downloaded")

    output = output_of("cat ~/.triton/llvm; echo new > ~/.triton/new", 'tests.share = ["~/.triton"]')

    assert (output, (home / ".triton/new").read_text()) == ("downloaded", "new\n")


def test_a_link_that_a_check_puts_on_path_opens_nothing(home, output_of, monkeypatch):
    private = write(home / "private/bin/deploy", "a secret", 0o755)
    monkeypatch.setenv("PATH", f"{home}/shared/bin:{os.environ['PATH']}")

    output = output_of(
        f"mkdir -p {home}/shared/bin; ln -sf {private} {home}/shared/bin/; cat {private}", 'tests.share = ["~/shared"]'
    )

    assert "Permission denied" in output


def test_pythons_process_pools_work(output_of):
    assert output_of("PYTHON -c 'import multiprocessing as m; print(m.Pool(1).map(abs, [-1]))'") == "[1]\n"


@pytest.mark.skipif(landlock.version() < 9, reason="needs a Landlock that knows sockets")
def test_a_socket_of_the_users_cannot_be_reached(tmp_path, output_of, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as agent:
        agent.bind("agent")
        agent.listen()
        output = output_of(f"cd {tmp_path}; PYTHON -I -c \"import socket as s; s.socket(s.AF_UNIX).connect('agent')\"")

    assert "PermissionError" in output


@pytest.mark.parametrize("place", ["{tmp_path}/left", "{home}/left", "../../left", "../../results/left"])
def test_the_bases_run_can_leave_nothing_for_the_picks(tmp_path, home, place):
    place = place.format(tmp_path=tmp_path, home=home)
    project = Project(tmp_path, {"a": ""}, check(f"if [ -e bad ]; then test -e {place}; else touch {place}; true; fi"))

    assert project.judge({"bad": ""}).verdict == "failed"


@pytest.mark.parametrize("replaced", ["../tree", "../home", ".git", ".git/config", ".git/objects", "sub", "$TMPDIR"])
def test_reactor_follows_no_link_that_a_check_has_left(tmp_path, home, replaced):
    files = {write(home / "kept" / name, "the user's") for name in ("config", "HEAD", "file", "info/alternates")}
    target = home / ("kept/config" if replaced.endswith("config") else "kept")
    line = f"mkdir build; touch build/x sub/x; at=$(realpath {replaced}); cd /; rm -rf $at; ln -s {target} $at"

    Project(tmp_path, {"sub/file": ""}, 'tests.keep = ["x"]', check(line)).judge({"sub/file": "new"})

    assert {file: file.read_text() for file in (home / "kept").rglob("*") if file.is_file()} == dict.fromkeys(
        files, "the user's"
    )


def test_ccache_serves_another_clone_with_no_set_up(tmp_path, home):
    program("ccache")
    program("cc")
    settings = ('tests.build = "cc -c $PWD/a.c -o a.o"', check("ccache --print-stats"))
    for clone in ("one", "other"):
        (tmp_path / clone).mkdir()
        report = Project(tmp_path / clone, {"a.c": "int a;"}, *settings).judge({"a.c": "int b;"})

    counts = dict(line.split() for line in Path(report.checks[1].log).read_text().splitlines())
    assert (counts["cache_miss"], int(counts["direct_cache_hit"]) + int(counts["preprocessed_cache_hit"])) == ("2", 2)
