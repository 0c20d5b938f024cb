# For upstream's .github/workflows: tells a fork of each merge at once, where a schedule would take minutes.
# Set the variable REACTOR_FORK to OWNER/NAME, and the secret REACTOR_FORK_TOKEN to a token that may write its contents.
name: Tell the fork

on:
  push:
    branches: [main]

permissions: {}

jobs:
  dispatch:
    name: Dispatch
    runs-on: ubuntu-latest
    steps:
      # With no PR named, the fork takes all that its [watch] selects, so two merges in one push are both handled.
      - run: gh api "repos/$FORK/dispatches" -f event_type=reactor
        env:
          FORK: ${{ vars.REACTOR_FORK }}
          GH_TOKEN: ${{ secrets.REACTOR_FORK_TOKEN }}
