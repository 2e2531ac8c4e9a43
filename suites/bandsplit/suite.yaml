summary: BS-RoFormer, the band-split transformer for music separation, in inference and training
version: 1
workload: .workload:BandsplitWorkload
throughput: {metric: audio_seconds_per_second, unit: × real time}
shared_defaults: [onnxruntime, openvino]
shows_stages: true
golden: speechbench_data.golden:bandsplit.json

parameters:
  mode: {type: str, default: eval, choices: [eval, train], help: "train adds the loss and backward, but no optimiser"}
  dim: {type: int, default: 384, min: 1, max: 8192, help: Width of each band's features}
  depth: {type: int, default: 6, min: 1, max: 256, help: "Blocks, each attending over time and then over bands"}
  heads: {type: int, default: 8, min: 1, max: 256}
  head_dim: {type: int, default: 48, min: 2, max: 1024}
  mask_depth: {type: int, default: 2, min: 1, max: 16, help: Linear layers in each band's mask network}
  channels: {type: int, default: 2, min: 1, max: 2}
  hop_length: {type: int, default: 441, min: 1, max: 1024}
  seconds: {type: float, default: 8.0, min: 0.08, max: 3600, help: "At 44.1 kHz, rounded down to whole hops"}
  batch_size: {type: int, default: 1, min: 1, max: 4096}

presets:
  quick:
    summary: A small model on 2 s of mono, for a CPU
    set: {mode: [eval, train], dim: 64, depth: 2, heads: 4, head_dim: 16, channels: 1, hop_length: 512, seconds: 2}
    rounds: 4
  paper:
    summary: The paper's two models, of 72.2 M and 93.4 M parameters, on 8 s of stereo
    set: {depth: [6, 12]}
  report:
    summary: The 383.8 M model of a public report that blamed its ISTFT, on 2 × 4 s of mono
    set: {depth: 12, head_dim: 64, mask_depth: 4, channels: 1, hop_length: 512, seconds: 4, batch_size: 2}
  smoke:
    summary: A tiny model, to try a set-up in seconds
    set: {dim: 16, depth: 1, heads: 2, head_dim: 8, channels: 1, hop_length: 512, seconds: 0.2, batch_size: 2}
    rounds: 4
    seconds: 0.2
    leave_out: {any: [onnxruntime, openvino]}

backends:
  torch:
    module: .backends.eager
    summary: Eager PyTorch, with fused attention
  torch-math:
    module: .backends.written_out
    summary: Eager PyTorch, with attention as two products and a softmax
