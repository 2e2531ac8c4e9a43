#!/usr/bin/env bash
# install.sh PYTHON EXTRAS: installs this checkout with those extras, unless that is done already.
# An empty PYTHON stands for .venv, which is then created.
set -euo pipefail
cd "$(dirname "$0")/.."

python=${1:-.venv/bin/python}
extras=$2
if [ -z "$1" ] && ! { [ -x .venv/bin/pip ] && "$python" -c '' 2>/dev/null; }; then
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 10) and "error: speechbench needs Python 3.10 or later.")'
  echo "Creating .venv" >&2
  python3 -m venv .venv
fi
command -v "$python" >/dev/null || { echo "error: there is no interpreter $python." >&2; exit 2; }

stamp=$("$python" -c 'import sys; print(sys.prefix)')/.speechbench-$extras
state=$(cat pyproject.toml constraints.txt | cksum)
installed_from=$("$python" -c 'import speechbench; print(speechbench.__path__[0])' 2>/dev/null || true)
if [ "$(cat "$stamp" 2>/dev/null)" = "$state" ] && [ "$installed_from" -ef harness/speechbench ]; then
  exit 0
fi

pins=$(mktemp)
# setuptools leaves metadata in the checkout, where a stale copy would hide newer entry points.
trap 'rm -rf "$pins" speechbench.egg-info' EXIT
if [ -z "$1" ]; then
  cp constraints.txt "$pins"
else
  "$python" - >"$pins" <<'PINS'
from importlib.metadata import distributions

for found in distributions():
    if found.metadata["Name"] in ("torch", "torchaudio"):
        print(f"{found.metadata['Name']}=={found.version}")
PINS
fi

pip_install() { "$python" -m pip install --quiet --constraint "$pins" "$@" >&2; }

echo "Installing speechbench[$extras]; the first time, this takes a few minutes" >&2
# First without a network: what is missing may be nothing, or lie in wheels/.
if ! pip_install --no-index --find-links wheels --no-build-isolation --editable ".[$extras]" 2>/dev/null &&
  ! pip_install --editable ".[$extras]"; then
  [ -n "$1" ] || exit 1
  echo "warning: the extras $extras cannot be installed beside this torch; their backends will be unavailable." >&2
  pip_install --no-index --find-links wheels --no-build-isolation --editable . 2>/dev/null || pip_install --editable .
  exit 0
fi
{ echo "$state" >"$stamp"; } 2>/dev/null || true
