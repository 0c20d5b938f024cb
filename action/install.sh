#!/usr/bin/env bash
# Makes a Python environment in $1 with the pinned dependencies, and this checkout on its path.
# For macOS's bash 3.2, an empty array is unset, so none may be expanded.
set -euo pipefail
environment=$1
checkout=$(cd "$(dirname "$0")/.." && pwd)

if ! "$PYTHON" -I -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
  echo "::error::Reactor needs Python 3.11 or later. Name one in the input 'python'."
  exit 2
fi
requirements="requirements.txt"
[[ "${WITH_MODEL:-}" != true ]] || requirements="requirements-model.txt"
options=(--requirement "$checkout/action/$requirements")
[[ -z "${WHEELS:-}" ]] || options+=(--no-index --find-links "$WHEELS")

# -I keeps the fork's files, in the current folder, from being imported. Most modules are never used: no compiling.
"$PYTHON" -I -m venv "$environment"
"$environment/bin/python" -I -m pip install --quiet --disable-pip-version-check --require-hashes --no-compile \
  --only-binary :all: "${options[@]}"
packages=$("$environment/bin/python" -I -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
echo "$checkout" >"$packages/reactor.pth"
