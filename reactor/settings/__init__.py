"""The fork's settings: their shape, and reading them as people save them."""
