summary: The RNN-T step, with half the tolerance
version: 1
workload: .workload:StrictRnnt
parameters:
  batch_size: {type: int, default: 2}
  max_frames: {type: int}
  batches: {type: int, default: 1}
  vocab: {type: int, default: 16}
  dim: {type: int, default: 8}
  shapes: {type: path, default: drawn-short, choices: [drawn-short]}
  scope: {type: str, default: step}
presets:
  quick: {rounds: 1}
backends:
  torch: {module: speechbench_suites.rnnt.backends.eager}
