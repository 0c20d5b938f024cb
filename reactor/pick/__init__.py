"""Applies upstream's commits in memory, and tells why one conflicts or may be wrong."""
