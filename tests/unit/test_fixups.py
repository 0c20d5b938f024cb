"""Formatters and generators that run after a pick."""

import pytest

from reactor.model import no_progress
from reactor.resolve.fixups import checked_fixups, run_fixups, wanted_fixups
from reactor.resolve.resolution import Answer, Resolution, ResolvedBy
from reactor.settings.schema import Fixup
from tests.support.resolver_task import Picking

UPPER = Fixup(name="upper", run=r"sed -i 's/.*/\U&/' $REACTOR_CHANGED", paths=("*.py",))


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("REACTOR_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def picking(tmp_path):
    base = {"old.py": "old\n", "gone.py": "gone\n", ".github/ci.yml": "ci\n"}
    return Picking(tmp_path, base, {"own.txt": "own\n"}, {"new.py": "new\n", "gone.py": None, "notes.txt": "notes\n"})


def fix(picking, *fixups, tree=None):
    return run_fixups(picking.fork, fixups, picking.task.before, tree or picking.task.merge.tree, no_progress)


def test_each_fixup_gets_the_picks_matching_files_and_the_earlier_ones_edits(picking):
    generate = Fixup(name="list", run="cat *.py > all.txt; echo more >> new.py")

    answer = fix(picking, UPPER, Fixup(name="docs", run="exit 1", paths=("*.md",)), generate)

    assert picking.files(answer) == {"all.txt": "NEW\nold\n", "new.py": "NEW\nmore\n"}
    assert [each.action for each in answer.resolutions] == [
        "Changed by the fixup list.",
        "Changed by the fixups upper, list.",
    ]
    assert answer.complaint is None


def test_odd_names_reach_an_unquoted_command_whole_and_alone(picking):
    names = ["a b.py", "*.py", "-n.py", "[o]ld.py", "[id].py", "$(touch x).py", "two\nlines.py", "é\\'.py"]
    files = {name: picking.blob("text\n") for name in names}
    tree = picking.repo.edit_tree(picking.task.before, {**files, "link.py": picking.blob("old.py", "120000")})

    answer = fix(picking, UPPER, tree=tree)

    assert (picking.files(answer), answer.complaint) == (dict.fromkeys(names, "TEXT\n"), None)


def test_more_names_than_a_variable_holds_are_given_in_batches(picking):
    names = [f"{'d' * 200}/{'f' * 200}{number}.py" for number in range(400)]
    tree = picking.repo.edit_tree(picking.task.before, dict.fromkeys(names, picking.blob("text\n")))

    assert picking.files(fix(picking, UPPER, tree=tree)) == dict.fromkeys(names, "TEXT\n")


def test_a_deletion_runs_a_generator_but_no_formatter(picking):
    tree = picking.repo.edit_tree(picking.task.before, {"gone.py": None})
    formatter = Fixup(name="format", run="touch ran $REACTOR_CHANGED")

    assert picking.files(fix(picking, formatter, Fixup(name="list", run="ls *.py > list"), tree=tree)) == {
        "list": "old.py\n"
    }


def test_a_failed_fixup_loses_its_edits_and_a_protected_file_never_changes(picking):
    failing = Fixup(name="broken", run="echo half > old.py; echo no such tool; exit 7")
    linking = Fixup(name="link", run="ln -s /etc/passwd link")
    greedy = Fixup(name="greedy", run="echo x | tee notes.txt .github/ci.yml")

    answer = fix(picking, failing, linking, greedy, UPPER)

    assert picking.files(answer) == {"new.py": "NEW\n", "notes.txt": "x\n"}
    for said in ("broken ended with exit status 7", "no such tool", "link wrote a link", "greedy changed .github/ci"):
        assert said in answer.complaint


def test_the_checkout_is_kept_between_picks_without_the_last_ones_edits(picking):
    inode = Fixup(name="inode", run="ls -i own.txt >> notes.txt; stat -c %z own.txt >> notes.txt; echo x >> stray")

    first, second = fix(picking, inode), fix(picking, inode)

    assert first == second and picking.files(second)["stray"] == "x\n"


def test_what_another_job_hands_over_is_checked_again(picking):
    def handed(path, by=ResolvedBy.FIXUP):
        answer = Answer((Resolution(path, picking.blob("x"), by, "Changed.", "Why."),))
        return checked_fixups(picking.repo, picking.task.merge.tree, answer).resolutions

    assert handed("old.py")
    assert not (handed(".reactor/config.toml") or handed("../x") or handed("old.py/x") or handed("x", ResolvedBy.HAND))


def test_a_fixup_is_wanted_for_a_matching_path():
    always = Fixup(name="always", run="true")

    assert wanted_fixups([UPPER, always], ["a.txt"]) == [always]
    assert wanted_fixups([UPPER, always], iter(["lib/a.py"])) == [UPPER, always]
    assert wanted_fixups([UPPER, always], [".github/a.py"]) == []
