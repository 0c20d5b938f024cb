name: A folder copy in place of actions/upload-artifact
description: act's artifact server refuses the uploads of the real one.
inputs:
  name: { description: The artifact }
  path: { description: A file or a folder }
  retention-days: { description: Ignored }
  overwrite: { description: Always so }
runs:
  using: composite
  steps:
    - shell: bash
      env: { NAME: "${{ inputs.name }}", SOURCE: "${{ inputs.path }}" }
      run: |
        rm -rf "${ARTIFACTS:?}/$NAME"
        mkdir -p "$ARTIFACTS/$NAME"
        [[ ! -d "$SOURCE" ]] || SOURCE+=/.
        cp -R "$SOURCE" "$ARTIFACTS/$NAME"
