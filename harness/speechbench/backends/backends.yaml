backends:
  # This entry stands for every compile:NAME, where NAME is a backend of torch.compile.
  compile:
    module: .compile
    summary: torch.compile, with any of its backends
    open_options: options.
    options:
      mode: {type: str, help: "torch.compile's mode, such as max-autotune or reduce-overhead"}
      fullgraph: {type: bool, default: false, help: Fail if the graph breaks}
      dynamic: {type: bool, help: Compile for any shape at once (true) or never (false)}
      import: {type: str, help: A module that registers the compiler when it is imported, runs_code: true}
  onnxruntime:
    module: .onnxruntime
    summary: ONNX Runtime, from torch.onnx.export; inference only
    needs: [onnxruntime, onnxscript]
    install: extra:runtimes
    options:
      provider: {type: str, help: "The execution provider to use instead of the device's usual one"}
  webgpu:
    module: .webgpu
    summary: WebGPU through ONNX Runtime, on a GPU or a software adapter; inference only
    needs: [onnxruntime_ep_webgpu, onnxscript]
    install: "extra:webgpu; for a software adapter, make peers"
    options:
      adapter: {type: str, default: any, choices: [any, hardware], help: "With hardware, a software adapter is refused"}
  openvino:
    module: .openvino
    summary: OpenVINO, from convert_model; inference only
    needs: [openvino]
    install: extra:runtimes
    devices: [cpu]
