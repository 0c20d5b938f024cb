"""Wording: templates, the commit format's fixed lines, and keeping upstream's text inert."""
