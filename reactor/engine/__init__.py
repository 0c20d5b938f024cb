"""Takes a run through its stages: pick, resolve, test, publish. A run can wait, and go on later."""
