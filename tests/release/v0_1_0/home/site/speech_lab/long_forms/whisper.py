from speechbench_suites.whisper.step import Hypothesis, OwnModel, Transcriber

OPTIONS = {"kv_cache": True}


class EncoderOnlyStages(OwnModel):
    def run_stages(self, given):
        return {"encoder": super().run_stages(given)["encoder"]}


class Wrapper(Transcriber):
    def __init__(self, setup):
        super().__init__(setup)
        self.model = EncoderOnlyStages(setup)

    def transcribe(self, windows, limit):
        return [Hypothesis(each.tokens, logits=each.logits) for each in self.model.transcribe(windows, limit)]

    def run_stages(self, given):
        return self.model.run_stages(given)

    def notes(self):
        return [f"It decodes at most {self.options.max_tokens} tokens.", "It is the package's own."]


BACKEND = Wrapper
