# The recommended set-up, for a fork to call: `reactor init` writes the caller. docs/actions.md explains the jobs.
# The action is checked out, not named as `$/`, which actionlint and act do not take.
name: Reactor

on:
  workflow_call:
    inputs:
      reactor-repository:
        description: OWNER/REPO of this workflow. A reusable workflow is not told where it lives.
        type: string
        required: true
      reactor-ref:
        description: The commit or tag that follows the @ in the caller's `uses`.
        type: string
        required: true
      runner:
        description: The labels of the runner that plans and publishes, as JSON.
        type: string
        default: '"ubuntu-latest"'
      test-runner:
        description: The labels of the runners that run upstream's code, as JSON.
        type: string
        default: '"ubuntu-latest"'
      max-parallel:
        description: How many picks are tested at once.
        type: number
        default: 10
      app-id:
        description: A GitHub App to publish as, in place of GITHUB_TOKEN.
        type: string
        default: ""
      python:
        description: The Python to run on, 3.11 or later.
        type: string
        default: python3
      wheels:
        description: A folder on the runners with the wheels of action/requirements.txt.
        type: string
        default: ""
    secrets:
      app-private-key:
        description: That App's key. Only the publish job sees it.
        required: false
      upstream-token:
        description: A token that reads upstream, where it lives on another GitHub server.
        required: false
    outputs:
      pull-requests:
        description: The numbers of the backport PRs, as a JSON list.
        value: ${{ jobs.publish.outputs.pull-requests }}

permissions: {}

jobs:
  plan:
    name: Plan
    runs-on: ${{ fromJSON(inputs.runner) }}
    permissions:
      contents: read
      issues: write # Reactions, answers and labels.
      pull-requests: write # The same, on PRs.
    outputs:
      digest: ${{ steps.plan.outputs.plan-digest }}
      resolve: ${{ steps.plan.outputs.resolve }}
      matrix: ${{ steps.plan.outputs.matrix }}
      publish: ${{ steps.plan.outputs.publish }}
    steps:
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
          repository: ${{ inputs.reactor-repository }}
          ref: ${{ inputs.reactor-ref }}
          path: reactor
          persist-credentials: false
      - uses: ./reactor # zizmor: ignore[self-repository]
        id: plan
        with:
          phase: plan
          upstream-token: ${{ secrets.upstream-token }}
          work: ${{ runner.temp }}/reactor-work
          python: ${{ inputs.python }}
          wheels: ${{ inputs.wheels }}
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        if: ${{ !cancelled() && steps.plan.outputs.publish == 'true' }}
        with:
          name: reactor-plan
          path: ${{ runner.temp }}/reactor-work
          retention-days: 3
          overwrite: true

  resolve:
    name: Resolve
    needs: plan
    if: ${{ !cancelled() && needs.plan.outputs.resolve == 'true' }}
    runs-on: ${{ fromJSON(inputs.test-runner) }}
    permissions:
      contents: read
    outputs:
      digest: ${{ steps.resolve.outputs.resolutions-digest }}
    steps:
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
          repository: ${{ inputs.reactor-repository }}
          ref: ${{ inputs.reactor-ref }}
          path: reactor
          persist-credentials: false
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
          path: fork
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: reactor-plan
          path: ${{ runner.temp }}/reactor-work
      - uses: ./reactor # zizmor: ignore[self-repository]
        id: resolve
        with:
          phase: resolve
          token: ""
          repo: fork
          plan-digest: ${{ needs.plan.outputs.digest }}
          work: ${{ runner.temp }}/reactor-work
          python: ${{ inputs.python }}
          wheels: ${{ inputs.wheels }}
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: reactor-resolutions
          path: ${{ runner.temp }}/reactor-work/resolutions.json
          retention-days: 3
          overwrite: true

  test:
    name: Test
    needs: [plan, resolve]
    if: ${{ !cancelled() && needs.plan.outputs.publish == 'true' && needs.plan.outputs.matrix != '[]' }}
    runs-on: ${{ fromJSON(inputs.test-runner) }}
    permissions:
      contents: read
    strategy:
      fail-fast: false
      max-parallel: ${{ inputs.max-parallel }}
      matrix:
        job: ${{ fromJSON(needs.plan.outputs.matrix || '[0]') }}
    steps:
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
          repository: ${{ inputs.reactor-repository }}
          ref: ${{ inputs.reactor-ref }}
          path: reactor
          persist-credentials: false
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
          path: fork
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: reactor-plan
          path: ${{ runner.temp }}/reactor-work
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        if: ${{ needs.resolve.result == 'success' }}
        with:
          name: reactor-resolutions
          path: ${{ runner.temp }}/reactor-work
      - uses: ./reactor # zizmor: ignore[self-repository]
        with:
          phase: test
          token: ""
          repo: fork
          job: ${{ matrix.job }}
          plan-digest: ${{ needs.plan.outputs.digest }}
          resolutions-digest: ${{ needs.resolve.outputs.digest }}
          work: ${{ runner.temp }}/reactor-work
          python: ${{ inputs.python }}
          wheels: ${{ inputs.wheels }}
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: reactor-verdict-${{ matrix.job }}
          path: ${{ runner.temp }}/reactor-work/verdicts/${{ matrix.job }}.json
          retention-days: 3
          overwrite: true

  publish:
    name: Publish
    needs: [plan, resolve, test]
    if: ${{ !cancelled() && needs.plan.outputs.publish == 'true' }}
    runs-on: ${{ fromJSON(inputs.runner) }}
    permissions:
      contents: write # Reactor's own branches.
      issues: write # The answer to a command, and labels.
      pull-requests: write # The backport PRs.
      statuses: write # The gate's verdict.
    outputs:
      pull-requests: ${{ steps.publish.outputs.pull-requests }}
    steps:
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
          repository: ${{ inputs.reactor-repository }}
          ref: ${{ inputs.reactor-ref }}
          path: reactor
          persist-credentials: false
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: reactor-plan
          path: ${{ runner.temp }}/reactor-work
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        if: ${{ needs.resolve.result == 'success' }}
        with:
          name: reactor-resolutions
          path: ${{ runner.temp }}/reactor-work
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        if: ${{ needs.plan.outputs.matrix != '[]' }}
        with:
          pattern: reactor-verdict-*
          merge-multiple: true
          path: ${{ runner.temp }}/reactor-work/verdicts
      - uses: ./reactor # zizmor: ignore[self-repository]
        id: publish
        with:
          phase: publish
          app-id: ${{ inputs.app-id }}
          app-private-key: ${{ secrets.app-private-key }}
          upstream-token: ${{ secrets.upstream-token }}
          plan-digest: ${{ needs.plan.outputs.digest }}
          resolutions-digest: ${{ needs.resolve.outputs.digest }}
          work: ${{ runner.temp }}/reactor-work
          python: ${{ inputs.python }}
          wheels: ${{ inputs.wheels }}
