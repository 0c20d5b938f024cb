"""Checks a set-up before the first run does, and gives a remedy for each finding. It changes nothing."""
