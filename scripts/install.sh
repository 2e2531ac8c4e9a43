#!/usr/bin/env bash
# Usage: install.sh PYTHON EXTRAS
# Installs this checkout with a comma-separated list of extras, unless they are installed already.
# If PYTHON is empty, it installs into .venv, which it creates if necessary.
set -euo pipefail
cd "$(dirname "$0")/.."

given_python=$1
python=${given_python:-.venv/bin/python}
extras=$2
if [ -z "$given_python" ] && ! { [ -x .venv/bin/pip ] && "$python" -c '' 2>/dev/null; }; then
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 10) and "error: speechbench needs Python 3.10 or later.")'
  echo "Creating .venv" >&2
  python3 -m venv .venv
fi
command -v "$python" >/dev/null || { echo "error: there is no interpreter $python." >&2; exit 2; }

# Each installed extra has a stamp file, which holds a checksum of the requirements at that time.
stamps=$("$python" -c 'import sys; print(sys.prefix)')/.speechbench
requirements=$(cat pyproject.toml constraints.txt | cksum)

is_installed() {
  local extra installed_from
  for extra in ${extras//,/ }; do
    [ "$(cat "$stamps-$extra" 2>/dev/null)" = "$requirements" ] || return 1
  done
  installed_from=$("$python" -c 'import speechbench; print(speechbench.__path__[0])' 2>/dev/null) || return 1
  [ "$installed_from" -ef harness/speechbench ]
}
if is_installed; then exit 0; fi

pins=$(mktemp)
# setuptools leaves metadata in the checkout, where a stale copy would hide newer entry points.
trap 'rm -rf "$pins" speechbench.egg-info' EXIT
pip_flags=(--quiet --constraint "$pins")
if [ -z "$given_python" ]; then
  cp constraints.txt "$pins"
  pip_flags+=(--no-compile) # pip would compile bytecode on one core. It is compiled on all cores below.
else
  # The user's own environment keeps the torch that it has.
  "$python" - >"$pins" <<'PINS'
from importlib.metadata import distributions

for found in distributions():
    if found.metadata["Name"] in ("torch", "torchaudio"):
        print(f"{found.metadata['Name']}=={found.version}")
PINS
fi

# It tries without a network first, because the packages may be installed already or lie in wheels/.
pip_install() {
  "$python" -m pip install "${pip_flags[@]}" --no-index --find-links wheels --no-build-isolation --editable "$1" >/dev/null 2>&1 ||
    "$python" -m pip install "${pip_flags[@]}" --editable "$1" >&2
}

echo "Installing speechbench[$extras]. The first time, this takes a few minutes." >&2
if ! pip_install ".[$extras]"; then
  [ -n "$given_python" ] || exit 1
  echo "warning: the extras $extras cannot be installed beside this torch, so their backends will be unavailable." >&2
  pip_install .
  exit 0
fi
if [ -z "$given_python" ]; then
  # Like pip, this ignores the few files that are not valid for this version of Python.
  "$python" -W ignore -m compileall -qq -j 0 -x '/site-packages/.*/tests/' .venv/lib || true
fi
for extra in ${extras//,/ }; do
  # An environment that cannot be written to gets no stamps, and is checked by pip each time.
  { echo "$requirements" >"$stamps-$extra"; } 2>/dev/null || true
done
