"""WebGPU with its convolutions really left to the CPU, as when a kernel is missing."""

import onnx
import onnxruntime

from speechbench.backends.webgpu import WebGpu

OPTIONS = {"adapter": "any"}


class OPTIMIZER(WebGpu):
    def open_session(self, model, options):
        names = [node.name for node in onnx.load(model, load_external_data=False).graph.node if node.op_type == "Conv"]
        options.add_provider_for_devices([self._adapter], {"forceCpuNodeNames": "\n".join(names)})
        return onnxruntime.InferenceSession(str(model), options)
