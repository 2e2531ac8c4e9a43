"""An STFT backend in the short form, with the mistakes that real ones make. `fault` picks one."""

import torch

OPTIONS = {"fault": "honest"}
memory = {}


def stft(wave, n_fft, hop_length, window):
    fault = OPTIONS["fault"]
    if fault == "remembers-the-address":
        if wave.data_ptr() not in memory:
            memory[wave.data_ptr()] = torch.stft(wave, n_fft, hop_length, window=window, return_complex=True)
        return memory[wave.data_ptr()]
    window = torch.hann_window(n_fft, periodic=False) if fault == "symmetric-window" else window
    pad_mode = "constant" if fault == "zero-padding" else "reflect"
    spectrum = torch.stft(wave, n_fft, hop_length, window=window, pad_mode=pad_mode, return_complex=True)
    if fault == "overwrites-the-window":
        window.mul_(2)
    return spectrum.abs() if fault == "magnitude" else spectrum


def istft(spec, n_fft, hop_length, window, length):
    window = torch.hann_window(n_fft, periodic=False) if OPTIONS["fault"] == "symmetric-window" else window
    return torch.istft(spec, n_fft, hop_length, window=window, length=length - (OPTIONS["fault"] == "one-short"))
