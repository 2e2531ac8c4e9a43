"""Synthesises the sample clips in data/whisper from our own sentences, with the piper voice en_US-ljspeech-medium.

    pip install piper-tts && python scripts/make_sample_clips.py

Changing the clips changes the workload, so raise `version` in suites/whisper/suite.yaml if you commit new ones.
"""

from __future__ import annotations

import csv
from pathlib import Path

import numpy as np
import soundfile
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig
from scipy.signal import resample_poly

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SAMPLE_RATE = 16000
FOLDER = Path(__file__).parent.parent / "data" / "whisper"
SENTENCES = {
    "short": {
        "window": "Please close the window before you leave the house.",
        "train": "A small green train crosses the valley twice a day, whether or not anybody is waiting for it at the "
        "station on the other side.",
    },
    "long": {
        "question": "Did you remember to water the garden?",
        "bread": "My neighbor bakes bread every morning, and the smell of it wakes the whole street long before "
        "the sun comes up.",
        "clock": "The clock in the old library stopped during the winter, and nobody noticed until the students "
        "came back in the spring and began to arrive late for everything.",
        "river": "We followed the river for most of the afternoon, hoping to find a bridge. When the light began to "
        "fade, we gave up, took off our shoes, and walked across. The water was colder than it looked, but it never "
        "came above our knees, and we felt rather foolish for having waited so long.",
        "measure": "It is easy to measure the wrong thing with great care.",
        "market": "On market days the square fills with people who have come to buy nothing at all. They talk about "
        "the weather, complain about the price of apples, and go home happy.",
    },
}


def main() -> None:
    model, settings = (hf_hub_download("rhasspy/piper-voices", VOICE + suffix) for suffix in ("", ".json"))
    voice = PiperVoice.load(model, settings)
    # With the noise switched off the voice sounds flatter, but it is the same on every run.
    steady = SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0, volume=0.8)
    for group, sentences in SENTENCES.items():
        (FOLDER / group).mkdir(parents=True, exist_ok=True)
        for name, text in sentences.items():
            wave = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text, steady)])
            wave = resample_poly(wave, SAMPLE_RATE, voice.config.sample_rate)
            soundfile.write(FOLDER / group / f"synthetic-{name}.flac", wave, SAMPLE_RATE, compression_level=1.0)
        with (FOLDER / group / "metadata.csv").open("w", newline="") as file:
            rows = [(f"synthetic-{name}.flac", text) for name, text in sentences.items()]
            csv.writer(file, lineterminator="\n").writerows([("file_name", "transcription"), *rows])


if __name__ == "__main__":
    main()
