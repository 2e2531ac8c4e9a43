backends:
  # Stands for compile:NAME, with any backend of torch.compile.
  compile:
    module: .compile
    summary: torch.compile, with any of its backends
    open_options: options.
    options:
      mode: {type: str, help: "torch.compile's mode, such as max-autotune or reduce-overhead"}
      fullgraph: {type: bool, default: false, help: Fail at a graph break}
      dynamic: {type: bool, help: Compile for any shape at once (true) or never (false)}
      import: {type: str, help: A module that registers the compiler when it is imported, runs_code: true}
  onnxruntime:
    module: .onnxruntime
    summary: ONNX Runtime, from torch.onnx.export; inference only
    needs: [onnxruntime, onnxscript]
    install: make setup
    options:
      provider: {type: str, help: "The execution provider, if not the device's usual one"}
  openvino:
    module: .openvino
    summary: OpenVINO, from convert_model; inference only
    needs: [openvino]
    install: make setup
    devices: [cpu]
