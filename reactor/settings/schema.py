"""Every setting, with its default. docs/settings.md explains them."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import asdict, replace

DEFAULT_UPSTREAM = "triton-lang/triton"

Count = Annotated[int, Meta(ge=0)]
Seconds = Annotated[float, Meta(gt=0)]
Text = Annotated[str, Meta(min_length=1)]
Texts = tuple[Text, ...]
Sha = Annotated[str, Meta(pattern="^[0-9a-fA-F]{7,40}$")]
DraftOrStop = Literal["draft", "stop"]


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Message(Table, frozen=True):
    prefix: Annotated[str, Meta(pattern=r"^[^\r\n]*$", max_length=100)] = ""
    references: Literal["keep", "qualify"] = "qualify"
    signoff: bool = False
    cherry_picked_from: bool = False


class Signing(Table, frozen=True):
    sign: Literal["git", "gpg", "ssh", "no"] = "git"
    key: Text | None = None


class Paths(Table, frozen=True):
    exclude: Texts = ()
    warn: Texts = ()
    barrier: Texts = ()
    map: dict[str, str] = field(default_factory=dict)


class PullRequests(Table, frozen=True):
    labels: Texts = ()
    copy_labels: Texts = ()
    milestone: Text | None = None
    assignees: Texts = ()
    reviewers: Texts = ()
    auto_merge: Literal["no", "squash", "merge", "rebase"] = "no"


class Watch(Table, frozen=True):
    since: Sha | None = None
    paths: Texts = ()
    title: Text | None = None
    max_open: Count = 10
    max_drafts: Count = 10
    bundle: bool = False
    bundle_size: Annotated[int, Meta(ge=1, le=500)] = 40
    mode: Literal["pick", "merge"] = "pick"
    follow_ups: bool = False
    dashboard: bool = False


class Check(Table, frozen=True):
    name: Text
    run: Text
    kind: Literal["test", "lint"] = "test"
    paths: Texts = ()
    timeout: Seconds | None = None
    cannot_run: Texts = ()
    runs_to_end: bool = False


class Tests(Table, frozen=True):
    preset: Literal["auto", "triton", "none"] = "auto"
    install: Texts = ()
    build: Text | None = None
    lit: Text | None = None
    timeout: Seconds = 1800
    build_timeout: Seconds = 14400
    keep: Texts = ("/build*/", "/_build/", "/cmake-build*/", "/out/", "/target/")
    pass_env: Texts = ()
    share: Texts = ()
    checks: tuple[Check, ...] = ()
    ci: Texts = ()
    ci_timeout: Seconds = 86400
    ci_draft: bool = True


class ResolverSettings(Table, frozen=True):
    builtin: bool = True
    command: Text | None = None
    timeout: Seconds = 600
    pass_env: Texts = ()
    model: Annotated[str, Meta(pattern=r"^[\w-]+:\S+$")] | None = None
    base_url: Annotated[str, Meta(pattern=r"^https?://\S+$")] | None = None
    # None leaves it to each resolver's own default.
    may_edit: Texts | None = None
    rounds: Annotated[int, Meta(ge=1, le=10)] | None = None
    repair: bool = False
    ready: bool = False
    # The model's bounds: for one pick, and for one run of Reactor.
    max_requests: Annotated[int, Meta(ge=1)] = 50
    max_tokens: Annotated[int, Meta(ge=1)] = 1_000_000
    run_max_requests: Annotated[int, Meta(ge=1)] = 500
    run_max_tokens: Annotated[int, Meta(ge=1)] = 10_000_000
    run_timeout: Seconds = 3600


class Fixup(Table, frozen=True):
    name: Text
    run: Text
    paths: Texts = ()
    timeout: Seconds = 600


class Prerequisites(Table, frozen=True):
    max_candidates: Count = 40


class TargetSettings(Table, frozen=True):
    """The settings of one target. A key that its table does not give has the value that all targets share."""

    upstream_branch: Text | None = None
    message: Message = Message()
    paths: Paths = Paths()
    pull_request: PullRequests = PullRequests()
    watch: Watch = Watch()
    tests: Tests = Tests()


class Settings(Table, frozen=True):
    upstream: Text = DEFAULT_UPSTREAM
    upstream_branch: Text | None = None
    upstream_name: Annotated[str, Meta(pattern=r"^[\w.-]+/[\w.-]+$")] | None = None
    fork: Annotated[str, Meta(pattern=r"^[\w.-]+/[\w.-]+$")] | None = None
    forge: Literal["github", "gitea", "forgejo"] = "github"
    base: Sha | None = None
    targets: Texts = ()
    on_conflict: DraftOrStop = "draft"
    on_test_failure: DraftOrStop = "draft"
    message: Message = Message()
    commit: Signing = Signing()
    paths: Paths = Paths()
    pull_request: PullRequests = PullRequests()
    watch: Watch = Watch()
    tests: Tests = Tests()
    resolver: ResolverSettings = ResolverSettings()
    prerequisites: Prerequisites = Prerequisites()
    fixups: tuple[Fixup, ...] = ()
    backport_labels: dict[str, Text] = field(default_factory=dict)
    target: dict[str, TargetSettings] = field(default_factory=dict)

    def target_of_label(self, label: str) -> str | None:
        """The branch that a label on a PR of the fork asks it to be backported to."""
        for pattern, branch in self.backport_labels.items():
            if found := re.fullmatch(pattern, label):
                return found.expand(branch)
        found = re.fullmatch(r"backport\s+(\S+)", label, re.IGNORECASE)
        return found[1] if found else None

    def for_target(self, name: str) -> "Settings":
        """These settings as they apply to one branch of the fork."""
        own = self.target.get(name)
        return replace(self, **(asdict(own) if own else {}), target={})
