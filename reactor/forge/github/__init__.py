"""Everything that speaks to GitHub's API. The only importer of PyGithub."""
