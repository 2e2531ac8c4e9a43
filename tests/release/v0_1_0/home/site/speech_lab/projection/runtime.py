from speechbench import Optimizer


class Runtime(Optimizer):
    lacks = {"backward": "it computes no gradients"}
    mark = "handed over"

    def optimize(self, module, example):
        self.shape = tuple(example[0].shape)
        return module.forward

    def notes(self):
        return [f"Its example had the shape {self.shape}."]


OPTIMIZER = Runtime
