from speechbench_suites.tts.step import Generation

OPTIONS = {"kv_cache": True}


class OwnGeneration(Generation):
    def notes(self):
        return [*super().notes(), "It is the package's own."]


BACKEND = OwnGeneration
