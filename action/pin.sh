#!/usr/bin/env bash
# Writes the action's hashed requirements from pyproject.toml. Add --upgrade to move the pins that still fit.
set -euo pipefail
cd "$(dirname "$0")/.."
compile=(uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --generate-hashes
  --no-header --no-annotate "$@")

"${compile[@]}" --output-file action/requirements.txt
"${compile[@]}" --extra model --constraints action/requirements.txt --output-file action/requirements-model.txt
