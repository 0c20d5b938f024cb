"""Reactor, a backport bot. Every Python module is internal: see docs/stability.md."""

__version__ = "0.1.0"
