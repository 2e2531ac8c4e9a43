"""Write stored/ and home/shapes.csv. Run it with an interpreter in which speechbench 0.1.0 is installed.

Every command runs in a temporary copy of home/, which is also its home folder. speechbench stores the home folder
as ~, so the files hold no path of the machine that made them.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FOLDER = Path(__file__).parent
STORED = FOLDER / "stored"
SPEECHBENCH = [sys.executable, "-m", "speechbench"]
BRIEFLY = "--device cpu --threads 1 --rounds 1"
FAULTS = " ".join(
    f"--backend {fault}=torch --option {fault}.fault={fault}" for fault in ("stage", "silence", "second-batch")
)
#: Each stored run, with its command and its exit status.
RUNS = {
    "run": ("run preset.yaml --backend torch --backend fused --backend scaled.py --profile", 1),
    "replay": ("repro run/results.json", 0),
    "all-suites": (f"run all --preset smoke --backend mine --seconds 0.005 {BRIEFLY}", 0),
    "hooks": (
        "run projection --preset smoke --backend torch --backend negated=torch --option negated.negates=true "
        f"--backend int8 --backend bf16 --backend runtime {FAULTS} {BRIEFLY}",
        1,
    ),
    "too-large": (f"run projection --set lengths=lengths.txt --set largest_reference=10 {BRIEFLY}", 0),
    "validation": ("validate projection --device cpu --threads 1", 0),
    "reproduction": (f"repro packed-joiner {BRIEFLY}", 0),
    "known-report": (f"repro istft-bottleneck --preset smoke {BRIEFLY}", 0),
}


def speechbench(command, status=0):
    done = subprocess.run([*SPEECHBENCH, *command.split()], stdout=subprocess.PIPE)
    if done.returncode != status:
        sys.exit(f"{done.stdout.decode()}\n`speechbench {command}` ended with {done.returncode}, not {status}.")
    return done.stdout


def interrupt_after_first_round(command, out):
    results = Path(out, "results.json")
    with subprocess.Popen([*SPEECHBENCH, *command.split(), "--out", out]) as process:
        while process.poll() is None:
            if results.exists() and any(row["rounds"] for row in json.loads(results.read_text())["results"]):
                process.send_signal(signal.SIGINT)
                break
            time.sleep(0.005)
    if process.returncode != 130:
        sys.exit(f"`speechbench {command}` ended with {process.returncode} before it was interrupted.")


def make_files():
    speechbench("shapes manifest.jsonl --out shapes.csv")
    shutil.copy("shapes.csv", FOLDER / "home")
    # This file is not kept, so that a replay must do without it.
    Path("lengths.txt").write_text("20\n")
    for name, (command, status) in RUNS.items():
        speechbench(f"{command} --out {name}", status)
    interrupt_after_first_round("run preset.yaml", "interrupted")
    subprocess.run([sys.executable, "script.py", "functions"], check=True)
    for name in [*RUNS, "interrupted", "functions"]:
        (STORED / name).mkdir(parents=True, exist_ok=True)
        shutil.copy(Path(name, "results.json"), STORED / name)
        shutil.copy(Path(name, "results.csv"), STORED / name)
    (STORED / "comparison.json").write_bytes(speechbench("compare run replay --format json"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        home = shutil.copytree(FOLDER / "home", Path(temporary, "home").resolve())
        os.environ.update(HOME=str(home), PYTHONPATH=str(home / "site"))
        os.chdir(home)
        make_files()
