"""What to do when a pick conflicts: explain it, find what it needs, or propose a resolution."""
