"""Resolution from end to end: the rules, a command, a model, rounds, repair and fixups."""

import json

import pytest

from tests.support.github_server import TOKEN
from tests.support.model_server import KEY, ModelServer, Reply, call, finish
from tests.support.world import check, lines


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
    assert "Raw conflict" in draft.body and "<<<<<<< target" in draft.body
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
