"""Turns a tested series into commits, a branch and a pull request."""
