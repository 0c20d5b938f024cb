"""What became of each upstream commit on a target, and the evidence for it."""
