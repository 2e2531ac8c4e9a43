import torch

from speechbench import Backend, Unsupported, stage


class RoundTrip(Backend):
    def __init__(self, setup):
        super().__init__(setup)
        if setup.case.params["op"] != "roundtrip":
            raise Unsupported("it makes only round trips")
        self.window = setup.tensor(setup.weights["window"])
        self.sizes = setup.case.params["n_fft"], setup.case.data["hop_length"]

    def place(self, inputs):
        return {"samples": self.setup.tensor(inputs["wave"])}

    def prepare(self, placed):
        return {**placed, "length": placed["samples"].shape[1]}

    def step(self, batch):
        with stage("there"):
            spectrum = torch.stft(batch["samples"], *self.sizes, window=self.window, return_complex=True)
        with stage("back"):
            return spectrum, torch.istft(spectrum, *self.sizes, window=self.window, length=batch["length"])

    def read(self, outputs):
        spectrum, wave = outputs
        return super().read({"spectrum": torch.view_as_real(spectrum), "wave": wave})

    def state(self):
        return {"window": self.window}

    def counters(self):
        return {"transforms": 2}

    def notes(self):
        return ["It is the package's own."]


BACKEND = RoundTrip
