"""Where the fork and upstream are hosted: one protocol, and the servers behind it."""
