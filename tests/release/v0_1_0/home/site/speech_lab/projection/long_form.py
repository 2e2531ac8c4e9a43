from speechbench import Backend


class LongForm(Backend):
    mark = "long form"

    def __init__(self, setup):
        super().__init__(setup)
        self.precision = setup.options["precision"]
        self.weight = setup.tensor(setup.weights["weight"])

    def step(self, batch):
        return {"projected": batch["frames"] @ self.weight}


BACKEND = LongForm
