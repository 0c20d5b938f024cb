"""A repository on the test server: a real bare repository, and the PRs and comments that GitHub would keep."""

import itertools
import shutil
import subprocess
from dataclasses import dataclass, field
from datetime import UTC, datetime

AUTHOR = "Upstream Author <author@example.org>"
FIRST_DATE = 1_750_000_000
clock = itertools.count(FIRST_DATE, 3600)
CONFIG = """\
[core]
repositoryformatversion = 0
filemode = true
bare = true
fsync = none
[http]
receivepack = true
[uploadpack]
allowFilter = true
allowAnySHA1InWant = true
[receive]
autogc = false
[user]
name = GitHub
email = noreply@example.org
"""


class MergeConflictError(AssertionError):
    pass


def git(folder, *arguments, stdin=None, check=True):
    done = subprocess.run(["git", *map(str, arguments)], cwd=folder, input=stdin, capture_output=True)
    assert not (check and done.returncode), done.stderr.decode()
    return done.stdout.decode(errors="surrogateescape").rstrip("\n")


def now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass
class Pull:
    number: int
    title: str
    head: str
    base: str = "main"
    body: str | None = None
    state: str = "open"
    draft: bool = False
    author: str | None = "bot"
    head_repository: str | None = None
    head_sha: str = "0" * 40
    merge_commit: str | None = None
    # The PR's own commits and where they forked, once it is merged.
    commits: list[str] = field(default_factory=list)
    fork_point: str | None = None
    labels: list[str] = field(default_factory=list)
    assignees: list[str] = field(default_factory=list)
    reviewers: list[str] = field(default_factory=list)
    milestone: int | None = None
    auto_merge: str | None = None
    updated: str = field(default_factory=now)
    created: str = field(default_factory=now)
    # Left as None, a merged PR was merged when it was last updated.
    merged_at: str | None = None
    # The commit whose message closed it.
    closed_by: str | None = None


@dataclass
class Issue:
    number: int
    title: str
    body: str
    author: str
    state: str = "open"
    labels: list[str] = field(default_factory=list)


class Hosted:
    def __init__(self, root, slug):
        self.slug = slug
        self.path = root / f"{slug}.git"
        self.pulls = {}
        self.issues = set()
        # Those of the issues that have a text, by number.
        self.written_issues = {}
        self.has_issues = True
        self.comments = []
        self.reactions = []
        # Reactor's own state for each commit.
        self.statuses = {}
        # For each commit: its statuses by context, Reactor's among them, and its check runs.
        self.commit_statuses = {}
        self.check_runs = {}
        self.check_suites = {}
        # Branch protection with a required check that is still running. Without it, auto-merge is refused.
        self.required_check_pending = False
        # Pairs of a pattern for branches and a rule's type. The queue has PRs' numbers, or is None.
        self.rules = []
        self.merge_queue = None
        self.allows_drafts = True
        self.allows_auto_merge = True
        self.merge_methods = {"merge", "squash", "rebase"}
        self.actions_may_create_pulls = True
        self.may_read_checks = True
        # A private repository is seen only by those in `permissions`.
        self.is_private = False
        # It refuses every token, and lets anyone read it without one.
        self.has_ip_allow_list = False
        # The repository that this one is a fork of.
        self.parent = None
        # By file name, such as {"reactor.yml": "disabled_fork"}.
        self.workflow_states = {}
        self.milestones = {}
        self.permissions = dict.fromkeys(("maintainer", "bot", "app[bot]", "github-actions[bot]"), "write")
        # What `git init --bare` would write, without its process.
        for folder in ("objects/info", "objects/pack", "refs/heads", "refs/tags"):
            (self.path / folder).mkdir(parents=True)
        (self.path / "HEAD").write_text("ref: refs/heads/main\n")
        (self.path / "config").write_text(CONFIG)

    def git(self, *arguments, **options):
        return git(self.path, *arguments, **options)

    def copy_from(self, other):
        """Starts as a fork of that repository's main."""
        shutil.copytree(other.path / "objects", self.path / "objects", dirs_exist_ok=True)
        (self.path / "refs/heads/main").write_text(other.tip() + "\n")

    def refuse_pushes(self, rule, condition):
        """As a ruleset does. `condition` is a shell test on $old and $new."""
        hook = self.path / "hooks/pre-receive"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(
            f"#!/bin/sh\nwhile read old new ref; do if {condition}; then\n"
            f'echo "error: GH013: Repository rule violations found for $ref."; echo "- {rule}"; exit 1; fi; done\n'
        )
        hook.chmod(0o755)

    def is_visible_to(self, login):
        return not self.is_private or login in self.permissions

    def tip(self, branch="main"):
        loose = self.path / "refs/heads" / branch
        if loose.is_file():
            return loose.read_text().strip()
        return self.git("rev-parse", "-q", "--verify", f"refs/heads/{branch}", check=False) or None

    def branches(self):
        return self.git("for-each-ref", "--format=%(refname:short)", "refs/heads").split()

    def read(self, revision, path):
        return self.git("show", f"{revision}:{path}") + "\n"

    def paths(self, revision):
        return self.git("ls-tree", "-rz", "--name-only", revision).rstrip("\0").split("\0")

    def message(self, revision):
        return self.git("log", "-1", "--format=%B", revision) + "\n"

    def branch(self, name, start="main"):
        self.git("branch", "-f", name, start)

    def commit(self, files, message="A change of the fork", branch="main", author=AUTHOR, merging=None):
        """A value in `files` is text, bytes, a (mode, content) pair, or None to delete the file."""
        return self.commits([(files, message)], branch, author, merging)

    def commits(self, changes, branch="main", author=AUTHOR, merging=None):
        def data(content):
            content = content.encode() if isinstance(content, str) else content
            return b"data %d\n%s\n" % (len(content), content)

        stream, parent = [], self.tip(branch)
        for files, message in changes:
            stamp = f"{author} {next(clock)} +0000"
            stream += [
                f"commit refs/heads/{branch}\nauthor {stamp}\ncommitter {stamp}\n".encode(),
                data(message + "\n"),
            ]
            stream += [f"{word} {sha}\n".encode() for word, sha in (("from", parent), ("merge", merging)) if sha]
            parent = None
            for path, value in files.items():
                mode, content = value if isinstance(value, tuple) else ("100644", value)
                if content is None or mode == "160000":
                    stream.append((f"M {mode} {content} {path}\n" if content else f"D {path}\n").encode())
                else:
                    stream += [f"M {mode} inline {path}\n".encode(), data(content)]
        self.git("fast-import", "--quiet", stdin=b"".join(stream))
        return self.tip(branch)

    def next_number(self):
        return max([0, *self.pulls, *self.issues]) + 1

    def add_issue(self, title, body, author):
        issue = Issue(self.next_number(), title, body, author)
        self.issues.add(issue.number)
        self.written_issues[issue.number] = issue
        return issue

    def add_pull(self, title, head, number=None, **fields):
        pull = Pull(number or self.next_number(), title, head, **fields)
        pull.head_repository = pull.head_repository or self.slug
        self.pulls[pull.number] = pull
        return pull

    def land(self, files, title="A fix", body="", number=None, branch="main", author=AUTHOR, **fields):
        """A PR of one commit, squashed."""
        pull = self.add_pull(title, "topic", number, base=branch, state="closed", **fields)
        pull.fork_point = self.tip(branch)
        pull.merge_commit = self.commit(files, f"{title} (#{pull.number})\n\n{body}".strip(), branch, author)
        pull.commits = [pull.merge_commit]
        return pull

    def land_series(self, changes, method, title="A series"):
        """A PR of several commits, whose branch is deleted after the merge."""
        self.branch("topic")
        self.commits(changes, "topic")
        pull = self.add_pull(title, "topic")
        self.merge(pull, method)
        self.git("branch", "-D", "topic")
        return pull

    def merge(self, pull, method="squash", keep="messages"):
        """As GitHub's button does. A squash keeps the "messages", the "body" or "nothing"."""
        base, head = self.tip(pull.base), self.tip(pull.head)
        tree = self._merged_tree(base, head)
        pull.fork_point = self.git("merge-base", base, head)
        pull.commits = self.git("rev-list", "--reverse", f"{base}..{head}").split()
        if method == "rebase":
            merged = head if pull.fork_point == base else self._rebased(pull.commits, base)
        elif method == "merge":
            subject = f"Merge pull request #{pull.number} from {pull.head}"
            merged = self.git("commit-tree", "-p", base, "-p", head, "-m", subject, "-m", pull.title, tree)
        else:
            messages = self.git("log", "--reverse", "--format=* %B", f"{base}..{head}")
            text = {"messages": messages, "body": pull.body, "nothing": ""}[keep]
            merged = self.git(
                "commit-tree", "-p", base, tree, stdin=f"{pull.title} (#{pull.number})\n\n{text}\n".encode()
            )
        self.git("update-ref", f"refs/heads/{pull.base}", merged)
        pull.state, pull.merge_commit, pull.head_sha, pull.updated = "closed", merged, head, now()
        pull.merged_at = pull.updated
        return merged

    def _merged_tree(self, ours, theirs):
        tree, *conflicts = self.git("merge-tree", "--write-tree", ours, theirs, check=False).split("\n")
        if conflicts or not tree:
            raise MergeConflictError("\n".join(conflicts))
        return tree

    def _rebased(self, commits, tip):
        for commit in commits:
            # The tip's files on the commit's parent, which makes that parent the base of the merge.
            ours = self.git("commit-tree", "-p", f"{commit}^", "-m", "The tip", f"{tip}^{{tree}}")
            tip = self.git(
                "commit-tree", "-p", tip, self._merged_tree(ours, commit), stdin=self.message(commit).encode()
            )
        return tip

    def add_check_run(self, sha, name, conclusion, url=None, status=None):
        """With no conclusion it is running. A second run of one name stands beside the first, as from another suite."""
        run = {
            "name": name,
            "status": status or ("completed" if conclusion else "in_progress"),
            "conclusion": conclusion,
            "html_url": url or f"https://ci.example.org/{name}",
            "started_at": now(),
        }
        self.check_runs.setdefault(sha, []).append(run)
        return run

    def add_status(self, sha, context, state, url=None, description=None):
        status = {
            "context": context,
            "state": state,
            "target_url": url,
            "description": description,
            "created_at": now(),
        }
        self.commit_statuses.setdefault(sha, {})[context] = status
        if context == "reactor":
            self.statuses[sha] = state
        return status

    def can_merge(self, pull):
        arguments = ["git", "merge-tree", "--write-tree", pull.base, pull.head]
        return subprocess.run(arguments, cwd=self.path, capture_output=True).returncode == 0

    def open_pulls(self):
        return [pull for pull in self.pulls.values() if pull.state == "open"]

    def only_pull(self):
        (pull,) = self.open_pulls()
        return pull

    def add_comment(self, number, body, author):
        comment = {"id": 1000 + len(self.comments), "number": number, "body": body, "author": author}
        self.comments.append(comment)
        return comment
