"""Turns Actions events and slash commands into the same requests as the command line makes."""
