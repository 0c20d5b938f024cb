"""What docs/stability.md promises. Add to these lists freely; taking anything away breaks a user's program."""

import json
import re
import tomllib
from pathlib import Path

import jsonschema
import pytest
import typer
import yaml

from reactor.cli.app import make_app
from reactor.settings.json_schema import settings_schema
from reactor.settings.reading import parse_settings
from tests.support.world import check, lines

ROOT = Path(__file__).parents[2]
PLACE = "--target -t --repo --upstream --upstream-branch --remote --push-remote --config --json"
PICKING = f"{PLACE} --dry-run --no-submit --skip-tests --skip-lint"
STATUS = f"{PLACE} --pr --commit-hash --state --path --author --forecast --blockers --follow-ups --all --html --max-age"
STATUS += " --carried"
DECISION = f"{PLACE} --pr --commit-hash --reason --and-blocked --undo --dry-run --no-submit"
FLAGS = {
    "backport": f"{PICKING} --pr --commit-hash --retest --with-deps --bundle --pause --no-resolve --force --note",
    "cherrypick": f"{PICKING} --num-commits -n --from-frontier --retest --with-deps --bundle --no-resolve --note "
    "--pause --extend --until",
    "backout": f"{PICKING} --pr --commit-hash --reason --pause --retest --no-resolve",
    "review": "number --repo --upstream --upstream-branch --remote --push-remote --config --json",
    "merge": f"{PICKING} --to --revert --pause --retest --no-resolve --note",
    "rebase": f"{PICKING} --from --onto --pause --retest --no-resolve --note",
    "status": STATUS,
    "sync-gap": STATUS,
    "defer": DECISION,
    "wont-port": DECISION,
    "resolve": f"{PICKING} --pr --commit-hash --with-deps --note --bundle --pause",
    "continue": f"{PICKING} --pr --reason --retest --note --skip --publish --defer --wont-port",
    "abort": "--pr --target -t --repo --json",
    "event": f"{PICKING} --no-resolve --phase --work --job --plan-digest --resolutions-digest --skip-resolver-command "
    "--skip-model",
    "poll": f"{PICKING} --no-resolve --skip-resolver-command --skip-model",
    "init": "--action --forge --target -t --repo --upstream --upstream-branch --remote --json",
    "doctor": PLACE,
    "demo": "--keep --json",
}
TEMPLATE_VARIABLES = {
    "commit.txt.j2": "title verb pr sha source target note prerequisite_of quote dropped revision skipped command "
    "conflicts resolutions resolutions[0].path resolutions[0].action resolutions[0].reason resolutions[0].by",
    "pull_request.md.j2": "target upstream outcome is_bundle needs warnings note selector characters items "
    "tests.verdict tests.reason tests.new_failures tests.known_failures tests.not_run tests.flaky tests.checks "
    "picks[0].pr picks[0].sha picks[0].link picks[0].subject picks[0].quote picks[0].outcome picks[0].taken "
    "picks[0].reason picks[0].prerequisite picks[0].reverted_by picks[0].reverts picks[0].conflicts "
    "picks[0].differences picks[0].resolutions",
    "title.txt.j2": "subject title pr target outcome",
    "decision.txt.j2": "title state target source reason selector revisions",
    "decision.md.j2": "state target source reason selector",
    "comment.md.j2": "remarks errors planned results",
    "status.md.j2": "named targets",
    "help.md.j2": "mistake",
}


def names(listed):
    return set(listed.split())


def doc(name):
    return (ROOT / "docs" / name).read_text()


def keys(table, prefix=""):
    for name, value in table.items():
        value = value[0] if value and isinstance(value, list) else value
        is_table = isinstance(value, dict) and name not in ("map", "backport_labels")
        yield from keys(value, f"{prefix}{name}.") if is_table else [prefix + name]


def test_commands_and_flags():
    commands = typer.main.get_command(make_app()).commands
    found = {name: {flag for each in command.params for flag in each.opts} for name, command in commands.items()}

    assert found == {name: names(flags) for name, flags in FLAGS.items()}
    assert set().union(*found.values()) - {"number"} <= set(re.findall(r"(?<![\w-])--?[a-z-]+", doc("commands.md")))


def test_every_setting_keeps_its_name_and_is_documented():
    samples = [path.read_bytes() for path in sorted((ROOT / "tests/stored").glob("config*.toml"))]
    used = set()
    for sample in samples:
        parse_settings(sample, "sample")
        jsonschema.validate(table := tomllib.loads(sample.decode()), json.loads(doc("settings.schema.json")))
        used |= {key.rpartition(".")[2] for key in keys(table)}

    tables = settings_schema()["$defs"].values()
    declared = {name for each in tables for name, key in each["properties"].items() if "$ref" not in key}
    assert used == declared - {"checks", "fixups", "target"}
    assert [key for key in used if f"`{key}`" not in doc("settings.md")] == []


def test_the_published_schema_is_current():
    assert json.loads(doc("settings.schema.json")) == json.loads(json.dumps(settings_schema())), "run `make schema`"


def test_the_inputs_of_the_action_and_the_workflow():
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    workflow = yaml.safe_load((ROOT / ".github/workflows/reactor.yml").read_text())[True]["workflow_call"]

    assert set(action["inputs"]) == names(
        "token app-id app-private-key upstream-token upstream upstream-branch target config repo run-tests dry-run "
        "python wheels phase work job plan-digest resolutions-digest model-key signing-key committer"
    )
    assert set(action["outputs"]) == names(
        "pull-requests results plan-digest resolve matrix publish resolutions-digest model fixups"
    )
    assert set(workflow["inputs"]) == names(
        "reactor-repository reactor-ref runner test-runner max-parallel app-id committer python wheels"
    )
    assert set(workflow["secrets"]) == names("app-private-key upstream-token model-key signing-key")
    assert [name for name in (*action["inputs"], *workflow["inputs"]) if f"`{name}`" not in doc("actions.md")] == []


def test_the_keys_of_the_json(world):
    world.settings(check("true"))
    world.clean_pull()
    world.upstream.land({"a.txt": lines(l5="fixed again")})
    world.new_files(1)

    assert set(keys(world.run("backport --pr 2 --with-deps --json").json)) == {"schema", "error"} | {
        f"results.{key}"
        for key in names(
            "target outcome branch commit tree published warnings error needs.pr needs.sha text.title text.body "
            "picks.pr picks.sha picks.outcome picks.reason picks.prerequisite picks.conflicts picks.resolved "
            "picks.dropped tests.verdict tests.reason tests.new_failures tests.known_failures tests.not_run "
            "tests.flaky tests.checks.name tests.checks.verdict tests.checks.reason tests.checks.passed "
            "tests.checks.added tests.checks.log pull_request.number pull_request.url pull_request.draft "
            "pull_request.created picks.action picks.resolved_by picks.fixed_up picks.needs picks.follow_ups "
            "tests.changed_failures"
        )
    }
    assert set(keys(world.status())) == names(
        "target pin frontier lag_days pin_lag_days counts.landed counts.pending counts.open entries.sha entries.pr "
        "entries.subject entries.author entries.committed entries.state entries.evidence.kind entries.evidence.commit "
        "entries.evidence.pull_request entries.forecast entries.conflicts entries.evidence.sure "
        "waiting oldest_waiting.pr oldest_waiting.sha oldest_waiting_days lacking_follow_ups entries.follow_ups "
        "entries.missing_follow_ups entries.reverted_by entries.missing_parts entries.waits_for entries.markers"
    )
    (decision,) = world.run("defer --pr 3 --reason Later --json").json["decisions"]
    assert set(decision) == names("target pr sha decision branch commit pull_request")
    assert set(world.run("doctor --json").json["findings"][0]) == names("subject level message remedy code")
    assert set(world.run("init --json").json) == names("schema error written kept warnings")
    assert set(keys(world.run("backport --json", expect=2).json)) == names("schema error.code error.message results")


@pytest.mark.parametrize("extra", ["", "no_such_variable"])
def test_the_variables_of_the_templates(world, extra):
    for name, variables in TEMPLATE_VARIABLES.items():
        uses = "".join(f"{{% set _ = {variable} | string %}}" for variable in f"{variables} {extra}".split())
        world.fork.commit({f".reactor/templates/{name}": uses + (ROOT / "templates" / name).read_text()})
    world.fork.commit({"a.txt": lines(l4="the line before")})
    world.clean_pull()
    world.new_files(1)

    ran = world.say("/backport 1\n/reactor defer 2 Later\n/reactor status\n/reactor help", expect=2 if extra else 0)

    assert (len(world.fork.open_pulls()), "is undefined" in ran.text) == ((0, True) if extra else (2, False))
    documented = set(re.findall(r"\w+", doc("templates.md")))
    assert set(re.findall(r"[a-z_]+", " ".join(TEMPLATE_VARIABLES.values()))) <= documented
