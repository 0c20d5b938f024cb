"""init, doctor and demo."""

from tests.support.world import check


def findings(world, expect=0, **variables):
    found = world.run("doctor --json", expect, **variables).json["findings"]
    assert all(each["remedy"] for each in found if each["level"] != "ok")
    return {each["subject"]: each["message"] for each in found if each["level"] != "ok"}


def test_after_init_the_schedule_takes_only_what_is_new(world):
    world.new_files(1)

    ran = world.run("init --action example/reactor@v1")

    assert "create and approve pull requests" in ran.out
    workflow = (world.clone / ".github/workflows/reactor.yml").read_text()
    assert "uses: example/reactor/.github/workflows/reactor.yml@v1" in workflow
    world.new_files(1)
    assert world.event("schedule").result["picks"][0]["pr"] == 2


def test_init_overwrites_nothing_and_invents_no_name(world):
    world.settings("# Mine.")

    document = world.run("init --json").json

    assert (document["written"], (world.clone / ".reactor/config.toml").read_text()) == ([], "# Mine.\n")
    assert "--action" in document["warnings"][0]
    assert "OWNER/REPO@REF" in world.run("init --action reactor", expect=2).err


def test_init_names_the_wheel_that_matches(make_world):
    world = make_world({"python/triton/__init__.py": "__version__ = '3.7.4+fb'\n"})
    world.fork.git("tag", "v3.7.4")

    world.run("init")

    assert 'install = ["fbtriton==3.7.4", ' in (world.clone / ".reactor/config.toml").read_text()


def test_doctor_finds_nothing_in_a_good_set_up_and_changes_nothing(world):
    world.fork.commit({".github/workflows/reactor.yml": "name: Reactor\n"})
    world.settings(check("sh test.sh $REACTOR_JUNIT"))

    assert findings(world) == {}
    assert (world.fork.branches(), world.github.writes()) == (["main"], [])


def test_doctor_gives_a_remedy_for_each_finding(world):
    assert set(findings(world)) == {"gate", "workflow"}
    assert "no token" in findings(world, 1, GITHUB_TOKEN=None)["token"]
    world.fork.permissions["bot"] = "read"
    world.fork.commit({".reactor/templates/commit.txt.j2": "{% if"})
    world.settings('upstream = "no/such"')
    assert {"token", "remotes", "templates"} <= set(findings(world, 1))
    world.settings("upstrem = 1")
    assert "line 1" in findings(world, 2)["settings"]


def test_the_demo_runs_the_real_road_with_no_token(world):
    ran = world.run("demo --json", folder=world.folder, GITHUB_TOKEN=None)

    shown = [(each["outcome"], each["tests"]["verdict"]) for each in ran.json["results"]]
    assert shown[:4] == [("clean", "passed"), ("clean", "failed"), ("conflict", "skipped"), ("resolved", "skipped")]
    assert "Reactor Backport Revision: " in ran.err and world.github.calls == []
