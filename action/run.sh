#!/usr/bin/env bash
# Turns the action's inputs into a call of `reactor event`, on the Python in $1.
# For macOS's bash 3.2, an empty array is unset, so none may be expanded.
set -euo pipefail -o noglob
python=$1

refuse() {
  echo "::error::$1"
  exit 2
}

runs_upstreams_code() {
  [[ "$INPUT_PHASE" == resolve || "$INPUT_PHASE" == test || ("$INPUT_PHASE" == all && "$INPUT_RUN_TESTS" == true) ]]
}

# A self-hosted runner keeps its workspace, so a clone there may be of any branch, or of a stranger's PR.
is_left_by_another_job() {
  [[ "${RUNNER_ENVIRONMENT:-}" == self-hosted && "$INPUT_REPO" == . ]] || return 1
  [[ "$(git rev-parse --quiet --verify HEAD)" != "${GITHUB_SHA:-none}" ]] && return 0
  [[ -n "$(git status --porcelain --ignored --untracked-files=all -- .reactor)" ]]
}

use_an_empty_clone() {
  INPUT_REPO=$(mktemp -d "$RUNNER_TEMP/reactor-fork-XXXXXX")
  # git 3 would choose SHA-256, and would not look into a bare repository.
  git init --quiet --object-format=sha1 --initial-branch=main "$INPUT_REPO"
  git -C "$INPUT_REPO" remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
}

set_for_git() {
  local count=${GIT_CONFIG_COUNT:-0}
  export "GIT_CONFIG_KEY_$count=$1" "GIT_CONFIG_VALUE_$count=$2" "GIT_CONFIG_COUNT=$((count + 1))"
}

# The key lies in a folder of its own, which goes when this script ends.
sign_with() {
  keys=$(mktemp -d "$RUNNER_TEMP/reactor-keys-XXXXXX")
  trap 'rm -rf "$keys"' EXIT
  (umask 077 && printf '%s\n' "${1//$'\r'/}" >"$keys/key")
  set_for_git commit.gpgSign true
  if [[ "$1" == *"BEGIN PGP"* ]]; then
    export GNUPGHOME=$keys
    trap 'gpgconf --kill all; rm -rf "$keys"' EXIT
    gpg --batch --quiet --import "$keys/key"
    set_for_git user.signingKey "$(gpg --list-secret-keys --with-colons | awk -F: '/^fpr/ && !seen++ { print $10 }')"
  else
    set_for_git gpg.format ssh
    set_for_git user.signingKey "$keys/key"
  fi
}

for name in INPUT_RUN_TESTS INPUT_DRY_RUN; do
  if [[ "${!name}" != true && "${!name}" != false ]]; then
    refuse "The inputs 'run-tests' and 'dry-run' take true or false."
  fi
done

# Hiding the variable would not do: without a sandbox, upstream's code can read the runner's other processes.
if [[ -n "${REACTOR_MODEL_KEY:-}" ]] && runs_upstreams_code; then
  refuse "This job runs upstream's code, so it may not hold 'model-key'. The reusable workflow keeps them apart."
fi
if [[ -n "${INPUT_SIGNING_KEY:-}" ]]; then
  if runs_upstreams_code; then
    refuse "This job runs upstream's code, so it may not hold 'signing-key'. The reusable workflow keeps them apart."
  fi
  sign_with "$INPUT_SIGNING_KEY"
fi
unset INPUT_SIGNING_KEY
if [[ -n "${INPUT_COMMITTER:-}" ]]; then
  name_and_address='^(.+) <([^<>]+)>$'
  [[ "$INPUT_COMMITTER" =~ $name_and_address ]] || refuse "The input 'committer' takes a name, then an address in <>."
  export GIT_COMMITTER_NAME=${BASH_REMATCH[1]} GIT_COMMITTER_EMAIL=${BASH_REMATCH[2]}
fi
if [[ "$INPUT_PHASE" == model ]]; then
  unset GITHUB_TOKEN GH_TOKEN REACTOR_APP_ID REACTOR_APP_PRIVATE_KEY REACTOR_UPSTREAM_TOKEN
fi

secrets=${GITHUB_TOKEN:-}${REACTOR_APP_PRIVATE_KEY:-}${REACTOR_UPSTREAM_TOKEN:-}
if [[ "$INPUT_PHASE" != all && -z "$secrets" ]] && runs_upstreams_code; then
  export REACTOR_SANDBOX=${REACTOR_SANDBOX:-optional}
fi

if [[ ! -e "$INPUT_REPO/.git" && ! -e "$INPUT_REPO/HEAD" ]]; then
  use_an_empty_clone
elif is_left_by_another_job; then
  echo "::notice::The workspace holds no clean checkout of this run's commit, so the default branch's settings are" \
    "used. To use that checkout all the same, give its full path as 'repo'."
  use_an_empty_clone
fi

arguments=(event)
for option in repo upstream upstream-branch config phase work job plan-digest resolutions-digest; do
  name=INPUT_$(tr 'a-z-' 'A-Z_' <<<"$option")
  [[ -z "${!name:-}" ]] || arguments+=("--$option=${!name}")
done
for target in ${INPUT_TARGET//,/ }; do
  arguments+=("--target=$target")
done
[[ "$INPUT_DRY_RUN" == false ]] || arguments+=(--dry-run)

if [[ "$INPUT_PHASE" == all ]]; then
  if runs_upstreams_code; then
    echo "::warning::Upstream's code runs in a job that holds the write token, and resolver.model does not run." \
      "The reusable workflow keeps them apart."
  else
    arguments+=(--skip-tests --skip-resolver-command)
  fi
  [[ -n "${REACTOR_MODEL_KEY:-}" ]] || arguments+=(--skip-model)
fi

"$python" -I -m reactor "${arguments[@]}"
