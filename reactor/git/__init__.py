"""Everything that runs git. The only importer of GitPython."""
