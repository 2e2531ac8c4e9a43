"""Another package's suite: a power of a matrix."""

from speechbench import Case, Suite


class PowerSuite(Suite):
    def smaller(self, case):
        return Case(f"size {case.params['size'] // 2}", {**case.params, "size": case.params["size"] // 2})


suite = PowerSuite(__name__)
