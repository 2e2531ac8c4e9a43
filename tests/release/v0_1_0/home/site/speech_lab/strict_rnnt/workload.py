from speechbench_suites.rnnt.workload import RnntWorkload


class StrictRnnt(RnntWorkload):
    def adapt(self, functions, setup):
        backend = super().adapt(functions, setup)
        backend.mark = "strict"
        return backend

    def tolerance(self, output):
        return super().tolerance(output) / 2

    def errors(self, backend, answer, expected):
        errors = super().errors(backend, answer, expected)
        return {**errors, "negative_loss": float((answer["loss"] < 0).any())}

    def work(self, backend):
        """Only the forward product counts."""
        return {"flops": super().work(backend)["flops"] / 3}

    def metrics(self, backend, answer, expected, errors):
        metrics = super().metrics(backend, answer, expected, errors)
        return {**metrics, "mean_loss": metrics["loss"] / len(answer["loss"]), "negative_loss": errors["negative_loss"]}
