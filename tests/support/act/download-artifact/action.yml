name: A folder copy in place of actions/download-artifact
description: As with the real one, a missing name is an error, and a pattern may match nothing.
inputs:
  name: { description: The artifact }
  pattern: { description: Several artifacts }
  merge-multiple: { description: Always so }
  path: { description: The folder to fill }
runs:
  using: composite
  steps:
    - shell: bash
      env: { NAMES: "${{ inputs.name || inputs.pattern }}", DESTINATION: "${{ inputs.path }}" }
      run: |
        shopt -s nullglob
        mkdir -p "$DESTINATION"
        for artifact in "$ARTIFACTS"/$NAMES; do cp -R "$artifact/." "$DESTINATION"; done
