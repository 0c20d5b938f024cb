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
        description: The labels of the runner that plans, asks the model and publishes, as JSON.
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
      committer:
        description: The commits' committer, as `Name <email>`, for a signing key.
        type: string
        default: ""
      python:
        description: The Python to run on, 3.11 or later.
        type: string
        default: python3
      wheels:
        description: A folder on the runners with the wheels of action/requirements*.txt.
        type: string
        default: ""
    secrets:
      app-private-key:
        description: That App's key. Only the publish job sees it.
        required: false
      upstream-token:
        description: A token that reads upstream, where it is private or on another GitHub server.
        required: false
      model-key:
        description: The key for resolver.model. Only the model job sees it.
        required: false
      signing-key:
        description: A private SSH or OpenPGP key that signs the commits. Only the publish job sees it.
        required: false
    outputs:
      pull-requests:
        description: The numbers of the backport PRs, as a JSON list.
        value: ${{ jobs.publish.outputs.pull-requests }}

# No `permissions` here, nor on plan and publish, which so take the caller's: a called workflow does not start if it
# names one that its caller lacks. Every other job must name its own, or it would take the caller's too.
jobs:
  plan:
    name: Plan
    runs-on: ${{ fromJSON(inputs.runner) }}
    outputs:
      digest: ${{ steps.plan.outputs.plan-digest }}
      resolve: ${{ steps.plan.outputs.resolve }}
      model: ${{ steps.plan.outputs.model }}
      fixups: ${{ steps.plan.outputs.fixups }}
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
          repo: ${{ runner.temp }}/no-checkout # A self-hosted runner's workspace may hold another workflow's.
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

  # Each resolving job hands on all resolutions so far, named by their digest. If it fails, the earlier ones stand.
  resolve:
    name: Resolve
    needs: plan
    if: ${{ !cancelled() && needs.plan.outputs.resolve == 'true' }}
    runs-on: ${{ fromJSON(inputs.test-runner) }}
    permissions:
      contents: read
    outputs:
      digest: ${{ steps.upload.outcome == 'success' && steps.resolve.outputs.resolutions-digest || '' }}
    steps:
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
          repository: ${{ inputs.reactor-repository }}
          ref: ${{ inputs.reactor-ref }}
          path: reactor
          persist-credentials: false
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
          ref: ${{ github.event.repository.default_branch }}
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
        id: upload
        with:
          name: reactor-resolutions-${{ steps.resolve.outputs.resolutions-digest }}
          path: ${{ runner.temp }}/reactor-work/resolutions.json
          retention-days: 3
          overwrite: true

  # It holds the model's key, so it runs no command, and stays off the test runners.
  model:
    name: Model
    needs: [plan, resolve]
    if: ${{ !cancelled() && needs.plan.outputs.model == 'true' }}
    runs-on: ${{ fromJSON(inputs.runner) }}
    permissions:
      contents: read
    outputs:
      digest: ${{ steps.upload.outcome == 'success' && steps.model.outputs.resolutions-digest || '' }}
    env:
      RESOLUTIONS: ${{ needs.resolve.outputs.digest }}
    steps:
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
          repository: ${{ inputs.reactor-repository }}
          ref: ${{ inputs.reactor-ref }}
          path: reactor
          persist-credentials: false
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
          ref: ${{ github.event.repository.default_branch }}
          path: fork
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: reactor-plan
          path: ${{ runner.temp }}/reactor-work
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        if: ${{ env.RESOLUTIONS != '' }}
        with:
          name: reactor-resolutions-${{ env.RESOLUTIONS }}
          path: ${{ runner.temp }}/reactor-work
      - uses: ./reactor # zizmor: ignore[self-repository]
        id: model
        with:
          phase: model
          token: ""
          model-key: ${{ secrets.model-key }}
          repo: fork
          plan-digest: ${{ needs.plan.outputs.digest }}
          resolutions-digest: ${{ env.RESOLUTIONS }}
          work: ${{ runner.temp }}/reactor-work
          python: ${{ inputs.python }}
          wheels: ${{ inputs.wheels }}
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        id: upload
        with:
          name: reactor-resolutions-${{ steps.model.outputs.resolutions-digest }}
          path: ${{ runner.temp }}/reactor-work/resolutions.json
          retention-days: 3
          overwrite: true

  # Fixups run upstream's code, so those for the model's work need a job after it.
  fixups:
    name: Fixups
    needs: [plan, model]
    if: ${{ !cancelled() && needs.plan.outputs.fixups == 'true' && needs.model.outputs.digest != '' }}
    runs-on: ${{ fromJSON(inputs.test-runner) }}
    permissions:
      contents: read
    outputs:
      digest: ${{ steps.upload.outcome == 'success' && steps.resolve.outputs.resolutions-digest || '' }}
    env:
      RESOLUTIONS: ${{ needs.model.outputs.digest }}
    steps:
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
          repository: ${{ inputs.reactor-repository }}
          ref: ${{ inputs.reactor-ref }}
          path: reactor
          persist-credentials: false
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
          ref: ${{ github.event.repository.default_branch }}
          path: fork
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: reactor-plan
          path: ${{ runner.temp }}/reactor-work
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: reactor-resolutions-${{ env.RESOLUTIONS }}
          path: ${{ runner.temp }}/reactor-work
      - uses: ./reactor # zizmor: ignore[self-repository]
        id: resolve
        with:
          phase: resolve
          token: ""
          repo: fork
          plan-digest: ${{ needs.plan.outputs.digest }}
          resolutions-digest: ${{ env.RESOLUTIONS }}
          work: ${{ runner.temp }}/reactor-work
          python: ${{ inputs.python }}
          wheels: ${{ inputs.wheels }}
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        id: upload
        with:
          name: reactor-resolutions-${{ steps.resolve.outputs.resolutions-digest }}
          path: ${{ runner.temp }}/reactor-work/resolutions.json
          retention-days: 3
          overwrite: true

  test:
    name: Test
    needs: [plan, resolve, model, fixups]
    if: ${{ !cancelled() && needs.plan.outputs.publish == 'true' && needs.plan.outputs.matrix != '[]' }}
    runs-on: ${{ fromJSON(inputs.test-runner) }}
    permissions:
      contents: read
    strategy:
      fail-fast: false
      max-parallel: ${{ inputs.max-parallel }}
      matrix:
        job: ${{ fromJSON(needs.plan.outputs.matrix || '[0]') }}
    env:
      RESOLUTIONS: ${{ needs.fixups.outputs.digest || needs.model.outputs.digest || needs.resolve.outputs.digest }}
    steps:
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
          repository: ${{ inputs.reactor-repository }}
          ref: ${{ inputs.reactor-ref }}
          path: reactor
          persist-credentials: false
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
          ref: ${{ github.event.repository.default_branch }}
          path: fork
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: reactor-plan
          path: ${{ runner.temp }}/reactor-work
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        if: ${{ env.RESOLUTIONS != '' }}
        with:
          name: reactor-resolutions-${{ env.RESOLUTIONS }}
          path: ${{ runner.temp }}/reactor-work
      # Upstream's code writes this cache, so only this job may ever read it. No job with a secret restores any cache.
      - uses: actions/cache@cdf6c1fa76f9f475f3d7449005a359c84ca0f306 # v5.0.3
        if: ${{ runner.environment != 'self-hosted' }}
        with:
          path: ~/.cache/reactor/ccache
          key: reactor-untrusted-ccache-${{ runner.os }}-${{ runner.arch }}-${{ github.run_id }}-${{ matrix.job }}
          restore-keys: reactor-untrusted-ccache-${{ runner.os }}-${{ runner.arch }}-
      - uses: ./reactor # zizmor: ignore[self-repository]
        with:
          phase: test
          token: ""
          repo: fork
          job: ${{ matrix.job }}
          plan-digest: ${{ needs.plan.outputs.digest }}
          resolutions-digest: ${{ env.RESOLUTIONS }}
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
    needs: [plan, resolve, model, fixups, test]
    if: ${{ !cancelled() && needs.plan.outputs.publish == 'true' }}
    runs-on: ${{ fromJSON(inputs.runner) }}
    outputs:
      pull-requests: ${{ steps.publish.outputs.pull-requests }}
    env:
      RESOLUTIONS: ${{ needs.fixups.outputs.digest || needs.model.outputs.digest || needs.resolve.outputs.digest }}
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
        if: ${{ env.RESOLUTIONS != '' }}
        with:
          name: reactor-resolutions-${{ env.RESOLUTIONS }}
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
          repo: ${{ runner.temp }}/no-checkout
          app-id: ${{ inputs.app-id }}
          app-private-key: ${{ secrets.app-private-key }}
          signing-key: ${{ secrets.signing-key }}
          committer: ${{ inputs.committer }}
          upstream-token: ${{ secrets.upstream-token }}
          plan-digest: ${{ needs.plan.outputs.digest }}
          resolutions-digest: ${{ env.RESOLUTIONS }}
          work: ${{ runner.temp }}/reactor-work
          python: ${{ inputs.python }}
          wheels: ${{ inputs.wheels }}
