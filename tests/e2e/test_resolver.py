"""Automatic resolution: what is proposed, and what is left."""

import json

import pytest

from tests.support.github_server import TOKEN
from tests.support.world import check, lines

# Each is a file name, then the base, the fork's, upstream's and the result, with | for a line's end.
CASES = {
    "edits that only touch": ("f.cpp", "a();|b();|", "A();|b();|", "a();|B();|", "A();|B();|"),
    "a change that is held": ("f.td", "a|z|", "a|new|own|z|", "a|new|z|", "a|new|own|z|"),
    "reformatting": ("f.cpp", "f(a, b);|", "f(a,|  b);|", "f(a, c);|", "f(a, c);|"),
    "separate words": ("f.cpp", "f(a, b);|", "g(a, b);|", "f(a, c);|", "g(a, c);|"),
    "imports": ("f.py", "import a|", "import a|import c|", "import a|import b|", "import a|import b|import c|"),
    "one test file": ("test/f.mlir", "// a|", "// a|// own|", "// a|// new|", "// a|// own|// new|"),
    "one word, two ways": ("f.cpp", "x = 1;|", "x = 2;|", "x = 3;|", None),
    "statements at one place": ("f.cpp", "a();|", "a();|own();|", "a();|other();|", None),
    "a name that the fork dropped": ("f.cpp", "int old;|b();|", "int own;|b();|", "int old;|b(old);|", None),
    "indentation is meaning": ("f.py", "if 1:|  a = 1|b = 1|", "if 1:|  a = 1|  b = 1|", "if 1:|  a = 1|del a|", None),
    "one name, defined twice": ("f.py", "a = 1|", "a = 1|def f(): return 1|", "a = 1|def f(): return 2|", None),
    "an edit to a deleted line": ("f.cpp", "a();|b(1);|c();|", "a();|c();|", "a();|b(2);|c();|", None),
}


@pytest.mark.parametrize("name", CASES)
def test_what_can_be_explained_is_resolved_and_the_rest_is_left(make_world, name):
    path, base, ours, theirs, expected = (each and each.replace("|", "\n") for each in CASES[name])
    world = make_world({path: base})
    world.fork.commit({path: ours})

    result = world.backport(world.upstream.land({path: theirs}), options="--dry-run", expect=0 if expected else 3)

    assert result["outcome"] == ("resolved" if expected else "conflict")
    assert expected is None or world.git("show", f"{result['tree']}:{path}") + "\n" == expected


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


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("echo more >> a.txt", "left conflict markers"),
        ("echo done > a.txt; echo stray >> b.txt", "b.txt"),
        ("echo done > a.txt; echo stray > new.txt", "new.txt"),
        ("echo done > a.txt; exit 1", "exit status 1"),
    ],
)
def test_a_tools_bad_result_is_not_used(world, command, said):
    world.settings(f'resolver.command = "{command}"')

    result = world.backport(world.conflicting_pull(), expect=3)

    assert said in result["warnings"][-1]
    assert world.fork.git("diff", "--name-only", "main", result["branch"]) == "a.txt"
