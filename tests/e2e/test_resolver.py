"""Resolution from end to end: the rules, a command, a model, rounds, repair and fixups."""

import json
import re

import pytest

from tests.support.github_server import TOKEN
from tests.support.model_server import KEY, ModelServer, Reply, call, finish
from tests.support.world import check, lines, program


@pytest.fixture
def model():
    server = ModelServer()
    yield server
    server.close()


def resolver(**settings):
    return "[resolver]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())


def test_a_resolution_is_a_gated_proposal_that_never_auto_merges(world):
    world.fork.commit({"a.txt": lines(l4="the fork's own")})
    world.settings('pull_request.auto_merge = "squash"', check("! grep -q '<<<' a.txt"))
    pull = world.clean_pull()

    result = world.backport(pull)

    draft = world.fork.only_pull()
    assert (result["picks"][0]["resolved"], result["tests"]["verdict"]) == (["a.txt"], "passed")
    assert (draft.draft, draft.auto_merge, draft.title) == (True, None, "[Cherry-pick][RESOLVED] 'A fix (#1)'")
    assert "```\n\nConflict Resolution:\n- File: `a.txt`\n  Action: Applied both" in world.fork.message(draft.head)
    assert "Resolved by Reactor" in draft.body and "changes the same lines as upstream's patch" in draft.body
    assert world.backport(pull, options="--no-resolve --dry-run", expect=3)["outcome"] == "conflict"


def test_the_forks_own_tool_resolves_what_is_left_without_a_token(world):
    command = f'env > {world.folder}/seen; git checkout --theirs -- "$REACTOR_CONFLICTS"'
    world.settings(f"resolver.command = {json.dumps(command)}", check("! grep -q own a.txt"))

    result = world.backport(world.conflicting_pull())

    assert (result["outcome"], result["tests"]["verdict"], result["pull_request"]["draft"]) == (
        "resolved",
        "passed",
        True,
    )
    assert world.fork.read(result["branch"], "a.txt") == lines(l5="upstream's new")
    assert TOKEN not in (world.folder / "seen").read_text()


def test_a_tools_bad_result_leaves_the_plain_conflict_draft(world):
    world.settings(resolver(command="echo done > a.txt; echo stray >> b.txt"))

    result = world.backport(world.conflicting_pull(), expect=3)

    assert any("b.txt" in warning for warning in result["warnings"])
    assert world.fork.git("diff", "--name-only", "main", result["branch"]) == "a.txt"


def test_a_resolution_that_changes_nothing_is_present(world):
    world.fork.commit({"a.txt": lines(l5="fixed\nand more")})

    result = world.backport(world.clean_pull())

    assert (result["outcome"], world.fork.open_pulls()) == ("present", [])


def test_a_model_gets_a_second_round_and_its_work_opens_ready_but_never_merges(world, model):
    seen = world.folder / "seen"
    world.settings(
        'pull_request.auto_merge = "squash"',
        'tests.pass_env = ["*"]',
        resolver(**model.settings(), ready=True),
        check(f"env > {seen}; ! grep wrong a.txt"),
    )
    model.will(
        call("resolve_conflict", path="a.txt", number=1, text="a wrong guess"),
        finish(),
        call("resolve_conflict", path="a.txt", number=1, text="both") + call("write_file", path="b.txt", text="new\n"),
        finish(files={"a.txt": "Kept both aims.", "b.txt": "It names the line."}),
    )
    pull = world.conflicting_pull()

    result = world.backport(pull, OPENAI_API_KEY=KEY)

    opened = world.fork.only_pull()
    assert (result["outcome"], result["tests"]["verdict"]) == ("resolved", "passed")
    assert (opened.draft, opened.auto_merge) == (False, None)
    assert (world.fork.read(opened.head, "a.txt"), world.fork.read(opened.head, "b.txt")) == (lines(l5="both"), "new\n")
    assert "What the gate found" in model.requests[2].text and "+a wrong guess" in model.requests[2].text
    assert "4 requests, 480 tokens" in opened.body and "It names the line." in world.fork.message(opened.head)
    assert KEY not in seen.read_text() and TOKEN not in str(model.requests)

    world.fork.commit({"other.txt": "the target moves on\n"})
    assert world.backport(pull, OPENAI_API_KEY=KEY)["outcome"] == "resolved"
    assert len(model.requests) == 4


def test_a_model_is_needed_only_for_a_conflict_and_its_failure_leaves_the_draft(world, model):
    world.settings(resolver(**model.settings("anthropic")))
    model.will(Reply(status=429))
    (clean,) = world.new_files(1)
    pull = world.conflicting_pull()

    assert world.backport(clean, options="--dry-run")["outcome"] == "clean"
    assert "ANTHROPIC_API_KEY is not set" in world.run(f"backport --pr {pull.number}", expect=2).text
    result = world.backport(pull, expect=3, ANTHROPIC_API_KEY=KEY)

    assert result["outcome"] == "conflict" and "rate limit" in world.fork.only_pull().body


@pytest.mark.parametrize(
    ("more", "is_draft"),
    [
        ("true", False),
        ("""echo '{"confidence": "unsure"}' > $REACTOR_REPORT""", True),
        ("echo skip > test_a.txt", True),
    ],
)
def test_a_clean_pick_that_fails_is_repaired_and_is_ready_only_if_nothing_is_in_doubt(world, more, is_draft):
    command = f'grep -q "What the gate found" "$REACTOR_BRIEF" && sed -i s/fixed/adapted/ a.txt && {more}'
    world.settings(resolver(command=command, repair=True, ready=True, may_edit=["test_*"]), check("! grep fixed a.txt"))

    result = world.backport(world.clean_pull())

    assert (result["outcome"], result["tests"]["verdict"]) == ("resolved", "passed")
    assert world.fork.read(result["branch"], "a.txt") == lines(l5="adapted")
    assert world.fork.only_pull().draft == is_draft


def test_what_a_fixup_changes_is_tested_and_goes_into_the_picks_commit(world):
    fixup = '[[fixups]]\nname = "shout"\nrun = "sed -i s/fixed/FIXED/ $REACTOR_CHANGED"\npaths = ["*.txt"]'
    world.settings(fixup, check("! grep fixed a.txt"))

    result = world.backport(world.clean_pull())

    assert (result["outcome"], result["tests"]["verdict"]) == ("clean", "passed")
    assert world.fork.read(result["branch"], "a.txt") == lines(l5="FIXED")
    assert world.fork.git("rev-list", "--count", f"main..{result['branch']}") == "1"
    assert "fixup shout" in world.fork.message(result["branch"])


def test_a_second_round_mends_one_line_of_a_first_that_does_not_compile(make_world, model):
    def source(number):
        return f"int scale(int x);\nint main(void) {{\n  int size = {number};\n  return size == 0;\n}}\n"

    world = make_world({"main.c": source(1), "notes.txt": "one\n"})
    world.fork.commit({"main.c": source(2)})
    world.settings(resolver(**model.settings()), check(f"{program('cc')} -c main.c -o /dev/null"))
    model.will(
        call("resolve_conflict", path="main.c", number=1, text="  int size = sise;")
        + call("write_file", path="notes.txt", text="both\n"),
        finish(files={"notes.txt": "It explains the size."}),
        call("edit_file", path="main.c", old_text="sise", new_text="6"),
        finish("unsure", "The size is a guess."),
    )

    result = world.backport(world.upstream.land({"main.c": source(3)}), OPENAI_API_KEY=KEY)

    assert re.search(r"main.c:3:\d+: error: .*sise", model.requests[2].text)
    assert (result["tests"]["verdict"], world.fork.read(result["branch"], "main.c")) == ("passed", source(6))
    assert world.fork.read(result["branch"], "notes.txt") == "both\n"
    assert "It explains the size." in world.fork.message(result["branch"])
    world.fork.commit({"elsewhere": "x\n"})
    world.run("backport --pr 1", OPENAI_API_KEY=KEY)
    assert "The size is a guess." in world.fork.only_pull().body.partition("\n")[0] and len(model.requests) == 4


def test_a_commands_second_round_gets_the_conflict_again(world):
    command = 'grep -q "<<<" a.txt && echo "round $REACTOR_ROUND" > a.txt'
    world.settings(resolver(command=command, rounds=2), check("! grep 'round 1' a.txt"))

    result = world.backport(world.conflicting_pull())

    assert world.fork.read(result["branch"], "a.txt") == "round 2\n"


@pytest.mark.parametrize("says_why", [True, False])
def test_an_adapted_test_is_shown_first_and_needs_the_models_word(world, model, says_why):
    world.settings(resolver(**model.settings()))
    world.fork.commit({"a.txt": lines(l5="the fork's own")})
    pull = world.upstream.land({"a.txt": lines(l5="new"), "tests/test_new.py": "assert new_pass()\n"})
    model.will(
        call("keep_side", path="a.txt", number=1, side="upstream")
        + call("edit_file", path="tests/test_new.py", old_text="new_pass", new_text="old_pass"),
        finish(files={"tests/test_new.py": "The fork lacks that pass."} if says_why else {}),
    )

    world.backport(pull, OPENAI_API_KEY=KEY)

    opening = world.fork.only_pull().body.partition("Backports")[0]
    assert "changed a test:** `tests/test_new.py`" in opening and ("did not say why" in opening) != says_why


def test_a_model_that_declines_is_not_asked_at_each_schedule_and_a_dry_run_says_that_it_pays(world, model):
    world.fork.commit({".reactor/config.toml": f'on_conflict = "stop"\n{resolver(**model.settings())}'})
    pull = world.conflicting_pull()
    model.will(finish("declined", "It needs a rewrite."))

    for name in ("first", "second"):
        world.run("poll", folder=world.new_clone(name), OPENAI_API_KEY=KEY)

    assert len(model.requests) == 1
    assert "costs money" in world.backport(pull, options="--dry-run", expect=3, OPENAI_API_KEY=KEY)["warnings"][-1]


def test_the_brief_names_the_missing_commit_that_wrote_the_base(world, model):
    world.settings(resolver(**model.settings()))
    world.conflicting_pull()
    model.will(finish("declined"))

    world.backport(world.upstream.land({"a.txt": lines(l5="newer still")}), expect=3, OPENAI_API_KEY=KEY)

    assert re.search(r"## Missing prerequisites\n[^#]*A fix \(#1\)", model.requests[0].text)


def test_poll_can_be_told_to_run_no_command_and_ask_no_model(world, model):
    ran = world.folder / "ran"
    world.settings(resolver(command=f"touch {ran}", model="openai:test", base_url=model.url))
    world.conflicting_pull()

    result = world.run("poll --json --skip-resolver-command --skip-model", OPENAI_API_KEY=KEY).result

    assert (result["outcome"], ran.exists(), model.requests) == ("conflict", False, [])
