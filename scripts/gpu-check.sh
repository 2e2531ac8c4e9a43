#!/usr/bin/env bash
# Usage: gpu-check.sh PYTHON FOLDER [FLAGS OF `speechbench run`]
# Runs the GPU tests and every suite's full-size presets, and writes their reports into FOLDER. It needs no network.
# A part that fails does not stop the others.
set -uo pipefail
cd "$(dirname "$0")/.."

python=$1 folder=$2
shift 2
device=()
if [[ " $* " =~ \ --device\ ([^ ]+) ]]; then
  export SPEECHBENCH_TEST_DEVICE=${BASH_REMATCH[1]}
  device=(--device "$SPEECHBENCH_TEST_DEVICE")
elif ! "$python" -c 'import sys; from speechbench.worker.machine.interpreter import describe_interpreter as d; sys.exit(len(d().devices) < 2)'; then
  echo "error: torch finds no accelerator here. \`speechbench doctor\` shows what it does find." >&2
  exit 2
fi
mkdir -p "$folder"
status=0

part() {
  local name=$1 start=$SECONDS code
  shift
  "$@" 2>&1 | tee "$folder/$name.txt"
  code=$?
  echo "$name: exit $code after $((SECONDS - start)) s" >>"$folder/summary.txt"
  [ $code -eq 0 ] || status=1
}

# Three rounds are the fewest that give a usable interval.
preset() {
  local suite=$1 name=$2
  shift 2
  part "$suite-$name" "$python" -m speechbench run "$suite" --preset "$name" --rounds 3 --timeout 60 --out "$folder/$suite-$name" "$@"
}

: >"$folder/summary.txt"
part doctor "$python" -m speechbench doctor
part tests "$python" -m pytest tests/gpu --junitxml "$folder/tests.xml"
part validate "$python" -m speechbench validate all --backend torch --case tiny --case batched --out "$folder/validate" ${device[@]+"${device[@]}"}
# Each preset keeps its sizes. It gets fewer batches, operations and backends, so that the whole check takes minutes.
preset rnnt batch-30 --set batches=4 "$@"
preset rnnt max-frames-10k --set batches=4 "$@"
preset stft quick --set op=roundtrip --backend torch --backend conv "$@"
preset bandsplit paper --set depth=6 --backend torch --backend torch-math "$@"
preset whisper random --set model=random-medium --set audio=samples --set batch_size=8 --backend torch "$@"
preset tts sizes --set size=small --set seconds=2 "$@"

echo "all: $SECONDS s" >>"$folder/summary.txt"
cat "$folder/summary.txt"
echo "Reports are in $folder"
exit $status
