"""The tests that run before a PR opens, judged against the base."""
