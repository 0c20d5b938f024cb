name: Reactor

# A comment runs the default branch's workflow, and Reactor checks its author's permission first.
on: # zizmor: ignore[dangerous-triggers]
  schedule:
    - cron: "17,47 * * * *"
  repository_dispatch:
    types: [reactor]
  workflow_dispatch:
    inputs:
      pr:
        description: Upstream PRs to backport. Leave it empty for what [watch] selects.
        required: false
      target:
        description: Branches, if not those of the settings.
        required: false
  issue_comment:
    types: [created]
  push:
    branches: ["main"]

permissions: {}

jobs:
  reactor:
    name: Reactor

    if: >-
      github.event_name != 'issue_comment'
      || contains(github.event.comment.body, '/reactor')
      || contains(github.event.comment.body, '/backport')
    # A newer run cancels a waiting one of its group. That is harmless for the queue, which
    # looks at everything each time, but it would lose a command: those get a group each.
    concurrency:
      group: >-
        reactor-${{ (github.event_name == 'schedule'
        || (github.event_name == 'repository_dispatch' && toJSON(github.event.client_payload) == '{}'))
        && 'queue' || github.run_id }}
      cancel-in-progress: false
    permissions:
      contents: write # The publish job pushes Reactor's branches.
      pull-requests: write # It opens PRs, and the plan job answers on them.
      issues: write # Reactions, answers and labels.
      statuses: write # The gate's verdict.
    uses: example/reactor/.github/workflows/reactor.yml@v1 # zizmor: ignore[unpinned-uses]
    with:
      reactor-repository: example/reactor
      reactor-ref: "v1"

      app-id: ${{ vars.REACTOR_APP_ID }}
      # test-runner: '["self-hosted", "linux"]'
    secrets:
      app-private-key: ${{ secrets.REACTOR_APP_PRIVATE_KEY }}
