"""Getting started: setting a fork up, checking the set-up, and the demo's sample repositories."""
