"""Gitea and Forgejo, whose APIs are the same in all that Reactor uses."""
