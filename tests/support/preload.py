"""Imports all of Reactor and its libraries once, for the processes that the tests fork."""

import gc
import importlib
import pkgutil

import reactor

for module in pkgutil.walk_packages(reactor.__path__, "reactor."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
for library in ("git", "github", "jinja2.sandbox", "junitparser", "pathspec", "pyflakes.checker", "tomllib", "pytest"):
    importlib.import_module(library)
gc.freeze()
