import numpy as np
import pytest
import soundfile

from speechbench import UsageError
from speechbench_suites.audio.clip import Clip
from speechbench_suites.audio.convert import convert


def tone(rate, seconds=2.0, level=0.5):
    return level * np.sin(2 * np.pi * 440 * np.arange(round(rate * seconds)) / rate)


def converted(file, **settings):
    return convert(Clip(file.name, file, **settings)) / 32768


@pytest.mark.parametrize(
    ("name", "rate", "subtype", "channels", "allowed"),
    [
        ("a.wav", 16000, "PCM_16", 1, 1e-4),
        ("a.wav", 8000, "PCM_U8", 1, 0.02),
        ("a.wav", 8000, "ULAW", 1, 0.02),
        ("a.wav", 44100, "PCM_24", 2, 2e-3),
        ("a.wav", 96000, "FLOAT", 6, 2e-3),
        ("a.flac", 22050, "PCM_24", 2, 2e-3),
        ("a.mp3", 44100, None, 2, 0.03),
        ("a.ogg", 48000, "VORBIS", 1, 0.03),
        ("a.ogg", 48000, "OPUS", 2, 0.05),
    ],
)
def test_any_format_becomes_the_same_tone(tmp_path, name, rate, subtype, channels, allowed):
    soundfile.write(tmp_path / name, np.tile(tone(rate)[:, None], channels), rate, subtype)
    wave = converted(tmp_path / name)
    assert len(wave) == 32000
    assert np.abs(wave - tone(16000))[2000:-2000].max() < allowed


def test_channels_are_mixed_or_chosen_and_a_span_is_cut(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.stack([tone(16000), np.zeros(32000)], axis=1), 16000)
    assert converted(tmp_path / "a.wav").max() == pytest.approx(0.25, abs=1e-3)
    part = converted(tmp_path / "a.wav", offset_s=0.51, duration_s=1.0, channels=(0,))
    assert np.abs(part - tone(16000)[8160:24160]).max() < 1e-4
    with pytest.raises(UsageError, match=r"2\.00 s long.*beyond its end"):
        converted(tmp_path / "a.wav", offset_s=1.5, duration_s=1.0)


def test_audio_beyond_full_scale_is_turned_down_and_not_clipped(tmp_path):
    soundfile.write(tmp_path / "a.wav", tone(16000, level=3000.0), 16000, "FLOAT")
    assert np.abs(converted(tmp_path / "a.wav") - tone(16000, level=1.0)).max() < 1e-3


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3", "a.ogg", "a.aiff"])
@pytest.mark.parametrize("kept", [0.0, 0.001, 0.5, 0.9])
def test_a_file_that_was_cut_short_is_named(tmp_path, name, kept):
    file = tmp_path / name
    soundfile.write(file, np.random.RandomState(0).uniform(-0.5, 0.5, 64000), 16000)
    file.write_bytes(file.read_bytes()[: int(file.stat().st_size * kept)])
    with pytest.raises(UsageError, match=f"{name} is .*(empty|cut short)"):
        converted(file)


def test_a_wav_from_a_pipe_has_no_length_and_is_whole(tmp_path):
    file = tmp_path / "a.wav"
    soundfile.write(file, tone(16000), 16000)
    content = file.read_bytes()
    file.write_bytes(content[:4] + b"\xff" * 4 + content[8:40] + b"\xff" * 4 + content[44:])
    assert len(converted(file)) == 32000


@pytest.mark.parametrize(("samples", "cause"), [([], "holds no samples"), ([0.1, np.nan], "NaN"), (None, "not WAV")])
def test_other_bad_files_are_named(tmp_path, samples, cause):
    file = tmp_path / "a.wav"
    file.write_text("Dear reader," * 20) if samples is None else soundfile.write(file, samples, 16000, "FLOAT")
    with pytest.raises(UsageError, match=f"a.wav .*{cause}"):
        converted(file)
