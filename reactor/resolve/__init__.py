"""Resolves conflicts: by rule, by the fork's command, by a model, or by hand."""
