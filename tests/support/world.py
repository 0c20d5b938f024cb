"""An upstream, its fork and a clone of the fork, for one test."""

import json
import os
import shlex
import sys

from tests.support.command import Running
from tests.support.github_server import GitHub
from tests.support.hosted import git

UPSTREAM = "triton-lang/triton"
FORK = "example/fork"


def lines(count=30, **replaced):
    """A file of numbered lines; `l5="x"` replaces the fifth."""
    return "".join(f"{replaced.get(f'l{number}', f'line {number}')}\n" for number in range(1, count + 1))


def check(run, name="unit", **more):
    """One `[[tests.checks]]` table."""
    fields = {"name": name, "run": run.replace("PYTHON", shlex.quote(sys.executable)), **more}
    return "[[tests.checks]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in fields.items())


class World:
    def __init__(self, folder, files):
        self.folder = folder
        self.github = GitHub(folder / "github")
        self.upstream = self.github.create(UPSTREAM)
        self.fork = self.github.create(FORK)
        self.fork.issues.add(500)  # So that the fork's numbers are not upstream's.
        self.root = self.upstream.commit(files, "Start")
        self.upstream.git("push", "-q", self.fork.path, "main")
        self.clone = self.new_clone("clone")
        self.environment = {
            **os.environ,
            **self.github.environment(),
            "REACTOR_CACHE_DIR": str(folder / "cache"),
        }

    def new_clone(self, name, *options):
        url = f"{self.github.url}/{FORK}.git"
        git(self.folder, "clone", "-q", "--template=", *options, url if options else self.fork.path, name)
        git(self.folder / name, "remote", "set-url", "origin", url)
        return self.folder / name

    def git(self, *arguments, **options):
        return git(self.clone, *arguments, **options)

    def settings(self, *parts):
        (self.clone / ".reactor").mkdir(exist_ok=True)
        (self.clone / ".reactor/config.toml").write_text("\n".join(parts) + "\n")

    def start(self, command, folder=None, **variables):
        environment = {
            name: value for name, value in {**self.environment, **variables}.items() if value is not None
        }
        return Running(shlex.split(command), environment, folder or self.clone)

    def run(self, command, expect=0, folder=None, **variables):
        ran = self.start(command, folder, **variables).wait()
        assert expect is None or ran.code == expect, ran.text
        assert "Traceback" not in ran.err
        return ran

    def backport(self, *pulls, options="", expect=0, **more):
        """The one result of backporting these PRs."""
        numbers = ",".join(str(pull.number) for pull in pulls)
        return self.run(f"backport --pr {numbers} --json {options}", expect, **more).result

    def status(self, options=""):
        (target,) = self.run(f"status --json {options}").json["targets"]
        return target

    def states(self, options=""):
        return {entry["pr"]: entry["state"] for entry in self.status(options)["entries"]}

    def event(self, name, payload=None, command="event --json", **more):
        path = self.folder / "event.json"
        path.write_text(json.dumps(payload or {}))
        return self.run(command, GITHUB_EVENT_NAME=name, GITHUB_EVENT_PATH=str(path), **more)

    def comment_payload(self, body, on=500, author="maintainer", action="created"):
        comment = self.fork.add_comment(on, body, author)
        issue = {"number": on, **({"pull_request": {}} if on in self.fork.pulls else {})}
        return {
            "action": action,
            "issue": issue,
            "comment": {"id": comment["id"], "body": body, "user": {"login": author}},
        }

    def say(self, body, on=500, author="maintainer", action="created", **more):
        return self.event("issue_comment", self.comment_payload(body, on, author, action), **more)

    def replies(self):
        return [comment["body"] for comment in self.fork.comments if comment["author"] == "bot"]

    def conflicting_pull(self, path="a.txt"):
        self.fork.commit({path: lines(l5="the fork's own")}, "Tune the fork")
        return self.upstream.land({path: lines(l5="upstream's new")})
