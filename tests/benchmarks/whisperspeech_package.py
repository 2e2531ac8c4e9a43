"""Our TTS beside the whisperspeech package's, at the same weights: `make whisperspeech-benchmark`."""

import subprocess
import sys
import tempfile
from pathlib import Path

SUPPORT = Path(__file__).parent.parent / "support"

if __name__ == "__main__":
    sys.path.append(str(SUPPORT))
    from library_whisperspeech import save_random_models

    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "speechbench", "run", "tts"]
        command += [f"--set={name}={file}" for name, file in save_random_models(Path(folder)).items()]
        command += ["--backend", f"package={SUPPORT / 'library_whisperspeech.py'}", "--backend", "torch"]
        sys.exit(subprocess.run([*command, *sys.argv[1:]]).returncode)
