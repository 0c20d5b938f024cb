"""Where a hunk may land, in a pick and in a merge alike."""

import pytest

from reactor.errors import UsageError
from reactor.pick.review import review_clean_pick, review_merge
from reactor.pick.route import Leg
from tests.support.picking import Pair
from tests.support.world import lines


@pytest.fixture(params=["pick", "merge"])
def take(request):
    def take(pair, commit, **paths):
        """The files that change, those that conflict, and the warnings."""
        picker, before = pair.picker(**paths), pair.repo.tree_of("fork")
        merge = picker.apply(before, commit) if request.param == "pick" else picker.merge_history(commit)
        if merge.conflicts:
            said = ""
        elif request.param == "pick":
            said = " ".join(review_clean_pick(picker, commit, before, merge.tree))
        else:
            said = " ".join(review_merge(picker, Leg(pair.repo.find("fork"), commit, merge.tree)))
        changed = [change.path for change in pair.repo.changes(before, merge.tree)]
        return changed, [conflict.path for conflict in merge.conflicts], said

    return take


def test_a_fix_for_a_file_that_the_fork_never_had_lands_in_no_other(tmp_path):
    pair = Pair(tmp_path, {"keep": "x\n"})
    pair.fork({"serial.py": lines(l1="serial"), "usb.py": lines(l1="usb")})
    pair.upstream({"radio.py": lines(l1="radio")})
    before = pair.repo.tree_of("fork")

    merge = pair.picker().apply(before, pair.upstream({"radio.py": lines(l1="radio", l9="fix")}))

    assert [conflict.path for conflict in merge.conflicts] == ["radio.py"]
    assert [change.path for change in pair.repo.changes(before, merge.tree)] == ["radio.py"]


def test_a_file_that_the_fork_removed_is_not_taken_for_one_that_it_added_apart(tmp_path, take):
    pair = Pair(tmp_path, {"radio.py": lines(l1="radio"), "a.py": lines(l2="a", l3="a") * 3, "keep": "x\n"})
    pair.fork({"serial.py": lines(l1="serial")})
    pair.fork({"radio.py": None})
    pair.fork({"a.py": None, "b.py": lines(l2="a", l3="a") * 3})
    fix = {"radio.py": lines(l1="radio", l9="fix"), "a.py": lines(l2="a", l3="a") * 3 + "fix\n"}

    assert take(pair, pair.upstream(fix))[:2] == (["b.py", "radio.py"], ["radio.py"])


def test_renames_on_both_sides_lead_to_the_file(tmp_path):
    pair = Pair(tmp_path, {"a.py": lines(), "keep": "x\n"})
    pair.fork({"a.py": None, "b.py": lines()})
    pair.fork({"b.py": None, "c.py": lines(l1="own")})
    pair.upstream({"a.py": None, "z.py": lines()})

    _, _, before, after = pair.clean_pick(pair.upstream({"z.py": lines(l9="fix")}))

    assert [change.path for change in pair.repo.changes(before, after)] == ["c.py"]


def test_a_new_file_does_not_follow_a_folder_that_only_looks_moved(tmp_path):
    pair = Pair(tmp_path, {"keep": "x\n"})
    pair.fork({"serial/driver.py": lines(l1="serial")})
    pair.upstream({"radio/driver.py": lines(l1="radio")})

    _, _, before, after = pair.clean_pick(pair.upstream({"radio/new.py": "new\n"}))

    assert [change.path for change in pair.repo.changes(before, after)] == ["radio/new.py"]


@pytest.mark.parametrize("change", [{"Makefile": lines(l9="fix")}, {"new.c": "new\n"}])
def test_upstream_in_a_folder_of_the_fork_needs_the_map(tmp_path, take, change):
    start = {"Makefile": lines(), "README": "The library\n", "src/lib.c": "int lib;\n"}
    pair = Pair(tmp_path, start)
    own = {"Makefile": lines(l1="own"), "README": "The product\n", "src/lib.c": None, "src/main.c": "int main;\n"}
    pair.fork(own | {f"vendor/lib/{path}": text for path, text in start.items()})
    commit = pair.upstream(change)

    with pytest.raises(UsageError, match='"" = "vendor/lib/"'):
        take(pair, commit)
    _, _, before, after = pair.clean_pick(commit, map={"": "vendor/lib/"})
    assert [each.path for each in pair.repo.changes(before, after)] == [f"vendor/lib/{path}" for path in change]


@pytest.mark.parametrize(
    ("path", "unreleased", "released"),
    [
        ("CHANGELOG.md", "## Unreleased\n\n### Fixed\n", "## 1.1\n\n### Fixed\n"),
        ("NEWS.rst", "Unreleased\n==========\n", "1.1\n===\n"),
        ("ChangeLog", "Next version:\n", "Version 1.1:\n"),
        ("docs/whatsnew.md", "# News\n\n## Unreleased\n", "# News\n\n## 1.1\n"),
    ],
)
def test_an_entry_lands_under_a_heading_that_the_fork_has_released(tmp_path, take, path, unreleased, released):
    entries = "\n- One\n- Two\n- Three\n"
    pair = Pair(tmp_path, {path: unreleased + entries})
    pair.fork({path: released + entries})

    assert "but line" in take(pair, pair.upstream({path: f"{unreleased}{entries}- Four\n"}))[2]


def test_a_retitled_document_takes_an_edit_without_a_word(tmp_path, take):
    pair = Pair(tmp_path, {"README.md": f"# Theirs\n\n## Use\n\n{lines()}"})
    pair.fork({"README.md": f"# Ours\n\n## Use\n\n{lines()}"})

    assert take(pair, pair.upstream({"README.md": f"# Theirs\n\n## Use\n\n{lines(l9='fix')}"})) == (
        ["README.md"],
        [],
        "",
    )


@pytest.mark.parametrize(
    ("attributes", "conflicts", "warns"),
    [
        ({"my data/.gitattributes": "*.txt -merge\n"}, True, False),
        ({"my data/.gitattributes": "# Tables\n/deep/a.txt binary"}, True, False),
        ({"my data/.gitattributes": "/a.txt -merge\n"}, False, False),
        ({"other/.gitattributes": "*.txt -merge\n"}, False, False),
        ({".gitattributes": "*.txt -merge\n", "my data/deep/.gitattributes": "a.txt merge\n"}, False, False),
        ({".gitattributes": "*.txt merge=ours\n"}, False, True),
        ({"my data/.gitattributes": "a.txt merge=ours\n"}, False, True),
        ({".gitattributes": "*.lock merge=ours\n"}, False, False),
    ],
)
def test_the_targets_attributes_say_how_a_file_is_merged(tmp_path, take, attributes, conflicts, warns):
    path = "my data/deep/a.txt"
    pair = Pair(tmp_path, {path: lines()})
    pair.fork({path: lines(l1="own"), **attributes})

    _, conflicted, said = take(pair, pair.upstream({path: lines(l9="fix")}))

    assert (bool(conflicted), "driver 'ours'" in said) == (conflicts, warns)


@pytest.mark.parametrize(("path", "line"), [("a.py", "import os\n"), ("a.c", "#include <math.h>\n")])
def test_both_sides_add_one_import_far_apart(tmp_path, take, path, line):
    pair = Pair(tmp_path, {path: lines()})
    pair.fork({path: line + lines()})

    assert "twice" in take(pair, pair.upstream({path: f"{lines()}{line}more\n"}))[2]
