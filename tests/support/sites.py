"""One fork on either forge, with the steps that its maintainers take there. Upstream is on the GitHub test server."""

from dataclasses import dataclass


@dataclass
class Seen:
    """A PR as the forge's own page shows it."""

    number: int
    title: str
    body: str
    head: str
    state: str
    draft: bool
    labels: list[str]


class GitHubSite:
    def __init__(self, world):
        self.world = world
        self.path = world.fork.path
        self.settings()

    def settings(self, *parts):
        self.world.settings(*parts)

    def publish_main(self):
        """Brings the commits that a test made on `world.fork`."""

    def pulls(self):
        return [
            Seen(p.number, p.title, p.body, p.head, "merged" if p.merge_commit else p.state, p.draft, p.labels)
            for p in self.world.fork.pulls.values()
        ]

    def merge(self, number, method):
        self.world.fork.merge(self.world.fork.pulls[number], method)

    def close(self, number):
        pull = self.world.fork.pulls[number]
        pull.state, pull.head_sha = "closed", self.world.fork.tip(pull.head)
        self.world.fork.git("branch", "-D", pull.head)

    def set_status(self, sha, context, state):
        self.world.fork.add_status(sha, context, state, url="https://ci.example.org/1")

    def own_status(self, sha):
        return self.world.fork.statuses.get(sha)

    def require_check(self, context):
        self.world.fork.required_check_pending = True

    def will_auto_merge(self, number):
        return self.world.fork.pulls[number].auto_merge is not None


class GiteaSite:
    def __init__(self, world, gitea, private=True):
        self.world = world
        self.gitea = gitea
        self.slug = gitea.create(private=private)
        self.root = f"/repos/{self.slug}"
        self.path = gitea.folder / "repositories" / f"{self.slug}.git"
        self.publish_main()
        world.git("remote", "set-url", "origin", f"{gitea.url}/{self.slug}.git")
        world.environment["GITEA_TOKEN"] = gitea.bot_token
        self.settings()

    def settings(self, *parts):
        self.world.settings('forge = "gitea"', *parts)

    def publish_main(self):
        self.gitea.push(self.world.fork.path, self.slug, "main")

    def pulls(self):
        return [
            Seen(
                number=each["number"],
                title=each["title"].removeprefix("WIP: "),
                body=each["body"],
                head=each["head"]["label"],
                state="merged" if each["merged"] else each["state"],
                draft=each["draft"],
                labels=[label["name"] for label in each["labels"]],
            )
            for each in self.gitea.api("GET", f"{self.root}/pulls?state=all&sort=oldest")
        ]

    def merge(self, number, method):
        self.gitea.merge(self.slug, number, method)

    def close(self, number):
        pull = self.gitea.api("PATCH", f"{self.root}/pulls/{number}", {"state": "closed"})
        self.gitea.api("DELETE", f"{self.root}/branches/{pull['head']['ref']}")

    def set_status(self, sha, context, state):
        status = {"context": context, "state": state, "target_url": "https://ci.example.org/1"}
        self.gitea.api("POST", f"{self.root}/statuses/{sha}", status)

    def own_status(self, sha):
        statuses = self.gitea.api("GET", f"{self.root}/commits/{sha}/status")["statuses"] or ()
        return next((each["status"] for each in statuses if each["context"] == "reactor"), None)

    def require_check(self, context):
        rule = {
            "rule_name": "main",
            "enable_push": True,
            "enable_status_check": True,
            "status_check_contexts": [context],
        }
        self.gitea.api("POST", f"{self.root}/branch_protections", rule)

    def will_auto_merge(self, number):
        events = self.gitea.api("GET", f"{self.root}/issues/{number}/timeline")
        switches = [event["type"] for event in events if "scheduled_merge" in event["type"]]
        return switches[-1:] == ["pull_scheduled_merge"]
