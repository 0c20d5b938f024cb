"""Which later commits a stop names as waiting on its pick."""

from reactor.engine.stop import building_on
from reactor.git.repo import Repo
from reactor.pick.picker import Picker
from reactor.settings.schema import Paths
from tests.support.hosted import Hosted


def test_a_commit_builds_on_the_lines_that_it_changes_wherever_they_have_moved(tmp_path):
    hosted = Hosted(tmp_path, "example/waiting")
    root = hosted.commit({"a": "1\n2\n3\n4\n5\n6\n"})
    history = {
        "the pick": {"a": "1\n2\n3\nx\ny\n5\n6\n"},
        "moves its lines down": {"a": "0\n1\n2\n3\nx\ny\n5\n6\n"},
        "inserts between them, and adds a file": {"a": "0\n1\n2\n3\nx\nz\ny\n5\n6\n", "b": "b\n"},
        "changes another line": {"a": "0\n1\n2\n3\nx\nz\ny\n5\nsix\n"},
        "appends to that file": {"b": "b\nc\n"},
    }
    tip = hosted.commits([(files, message) for message, files in history.items()])
    repo = Repo(hosted.path)
    pick, *later = repo.log("--reverse", tip, f"^{root}")

    waiting = building_on(Picker(repo, root, Paths()), pick, later)

    assert [commit.subject for commit in waiting] == ["inserts between them, and adds a file", "appends to that file"]
