from speechbench_suites.bandsplit.step import NetworkStep


class OwnNetwork(NetworkStep):
    def estimate_mask(self, spectrum):
        return super().estimate_mask(spectrum.contiguous())

    def notes(self):
        return [*super().notes(), "It is the package's own."]


BACKEND = OwnNetwork
