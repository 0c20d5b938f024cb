"""Running commands on upstream's code, away from credentials. This is no sandbox: see docs/security.md."""
