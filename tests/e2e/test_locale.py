"""A Python that takes its arguments and file names for ASCII."""

import json
import os
import subprocess
import sys

from tests.support.world import lines


def test_an_accented_author_and_path_give_a_clean_pick(world):
    pull = world.upstream.land({"a.txt": lines(l5="é"), "größe.py": "1\n"}, "Café", author="Renée <r@example.org>")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONPATH": os.pathsep.join(sys.path)}
    # `world.run` forks from a Python that has chosen its encoding already.
    command = [sys.executable, "-m", "reactor", "backport", "--pr", str(pull.number), "--json"]

    done = subprocess.run(command, cwd=world.clone, env=world.environment | ascii_only, capture_output=True, check=True)

    (result,) = json.loads(done.stdout)["results"]
    assert result["outcome"] == "clean"
    assert world.fork.git("log", "-1", "--format=%an", result["branch"]) == "Renée"
    assert "größe.py" in world.fork.paths(result["branch"])
