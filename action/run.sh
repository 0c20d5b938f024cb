#!/usr/bin/env bash
# Turns the action's inputs into a call of `reactor event`, on the Python in $1.
set -euo pipefail
python=$1

for name in INPUT_RUN_TESTS INPUT_DRY_RUN; do
  if [[ "${!name}" != true && "${!name}" != false ]]; then
    echo "::error::The inputs 'run-tests' and 'dry-run' take true or false."
    exit 2
  fi
done

if [[ ! -e "$INPUT_REPO/.git" && ! -e "$INPUT_REPO/HEAD" ]]; then
  INPUT_REPO=$(mktemp -d "$RUNNER_TEMP/reactor-fork-XXXXXX")
  git init --quiet --bare "$INPUT_REPO"
  git -C "$INPUT_REPO" remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
fi

arguments=()
for option in repo upstream upstream-branch config phase work job plan-digest resolutions-digest; do
  name=INPUT_$(tr 'a-z-' 'A-Z_' <<<"$option")
  [[ -z "${!name:-}" ]] || arguments+=("--$option=${!name}")
done
read -r -d '' -a targets <<<"${INPUT_TARGET//,/ }" || true
for target in "${targets[@]}"; do
  arguments+=("--target=$target")
done
[[ "$INPUT_DRY_RUN" == false ]] || arguments+=(--dry-run)

if [[ "$INPUT_PHASE" == all && "$INPUT_RUN_TESTS" == true ]]; then
  echo "::warning::Upstream's code runs in a job that holds the write token. The reusable workflow keeps them apart."
elif [[ "$INPUT_PHASE" == all ]]; then
  arguments+=(--skip-tests --skip-resolver-command)
fi

exec "$python" -I -m reactor event "${arguments[@]}"
