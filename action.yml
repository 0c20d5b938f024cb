name: Reactor
description: Backport upstream changes into this fork, on a schedule or by slash command.
branding:
  icon: git-pull-request
  color: blue

inputs:
  token:
    description: A token that may write contents, pull requests, issues and commit statuses.
    default: ${{ github.token }}
  app-id:
    description: A GitHub App to act as, in place of the token.
  app-private-key:
    description: That App's key.
  upstream-token:
    description: A token that reads upstream, where it is private or on another GitHub server.
  model-key:
    description: The key for resolver.model. A job that runs upstream's code refuses it.
  signing-key:
    description: A private SSH or OpenPGP key with no passphrase, to sign the commits. A job that runs upstream's code refuses it.
  committer:
    description: The commits' committer, as `Name <email>`. A signature counts only for the account that has that address.
  upstream:
    description: OWNER/NAME or a git URL, if not that of the settings.
  upstream-branch:
    description: The branch that changes come from, if not that of the settings.
  target:
    description: Branches of the fork, with spaces or commas between them, if not those of the settings.
  config:
    description: The settings file, if not .reactor/config.toml.
  repo:
    description: The fork's clone. If there is none at this path, Reactor makes its own.
    default: .
  run-tests:
    description: >-
      Run the gate, resolver.command and fixups in this job. They then run upstream's code on a machine
      that holds the write token, so prefer the reusable workflow.
    default: "false"
  dry-run:
    description: Work the result out, and write nothing.
    default: "false"
  python:
    description: The Python to run on, 3.11 or later.
    default: python3
  wheels:
    description: A folder with the wheels of action/requirements*.txt, for a runner without a package index.
  phase:
    description: For a workflow of several jobs, one of plan, resolve, model, test and publish.
    default: all
  work:
    description: The folder that the phases share.
    default: reactor-work
  job:
    description: For the test phase, a number from the plan's matrix.
  plan-digest:
    description: For the later phases, the plan phase's output of that name.
  resolutions-digest:
    description: For the later phases, that output of the last resolve or model phase.

outputs:
  pull-requests:
    description: The numbers of the backport PRs, as a JSON list.
    value: ${{ steps.run.outputs.pull-requests }}
  results:
    description: For each result its target, outcome, branch and pull_request, as a JSON list.
    value: ${{ steps.run.outputs.results }}
  plan-digest:
    description: From the plan phase, the digest of its plan.
    value: ${{ steps.run.outputs.plan-digest }}
  resolve:
    description: From the plan phase, whether the resolve phase has work.
    value: ${{ steps.run.outputs.resolve }}
  model:
    description: From the plan phase, whether the model phase has work.
    value: ${{ steps.run.outputs.model }}
  fixups:
    description: From the plan phase, whether the resolve phase must run again after the model phase.
    value: ${{ steps.run.outputs.fixups }}
  matrix:
    description: From the plan phase, the jobs to test, as a JSON list.
    value: ${{ steps.run.outputs.matrix }}
  publish:
    description: From the plan phase, whether the publish phase has work.
    value: ${{ steps.run.outputs.publish }}
  resolutions-digest:
    description: From the resolve and model phases, the digest of the resolutions so far.
    value: ${{ steps.run.outputs.resolutions-digest }}

runs:
  using: composite
  steps:
    - name: Install Reactor
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
        WHEELS: ${{ inputs.wheels }}
        WITH_MODEL: ${{ inputs.phase == 'model' || inputs.model-key != '' }}
      run: bash "$GITHUB_ACTION_PATH/action/install.sh" "$RUNNER_TEMP/reactor-python"

    - name: Run Reactor
      id: run
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        REACTOR_APP_ID: ${{ inputs.app-id }}
        REACTOR_APP_PRIVATE_KEY: ${{ inputs.app-private-key }}
        REACTOR_UPSTREAM_TOKEN: ${{ inputs.upstream-token }}
        REACTOR_MODEL_KEY: ${{ inputs.model-key }}
        INPUT_SIGNING_KEY: ${{ inputs.signing-key }}
        INPUT_COMMITTER: ${{ inputs.committer }}
        INPUT_UPSTREAM: ${{ inputs.upstream }}
        INPUT_UPSTREAM_BRANCH: ${{ inputs.upstream-branch }}
        INPUT_TARGET: ${{ inputs.target }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_REPO: ${{ inputs.repo }}
        INPUT_RUN_TESTS: ${{ inputs.run-tests }}
        INPUT_DRY_RUN: ${{ inputs.dry-run }}
        INPUT_PHASE: ${{ inputs.phase }}
        INPUT_WORK: ${{ inputs.work }}
        INPUT_JOB: ${{ inputs.job }}
        INPUT_PLAN_DIGEST: ${{ inputs.plan-digest }}
        INPUT_RESOLUTIONS_DIGEST: ${{ inputs.resolutions-digest }}
      run: bash "$GITHUB_ACTION_PATH/action/run.sh" "$RUNNER_TEMP/reactor-python/bin/python"
