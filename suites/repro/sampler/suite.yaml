summary: Euler steps of a flow-matching sampler over mel frames
version: 1
workload: .workload:SamplerWorkload

parameters:
  steps: {type: int, default: 10, min: 1, max: 10000}
  width: {type: int, default: 80, min: 1, max: 8192}
  blocks: {type: int, default: 2, min: 1, max: 256}
  frames: {type: int, default: 200, min: 1, max: 100000}

presets:
  quick: {summary: For a CPU, set: {steps: [10, 20, 30, 40, 50]}, rounds: 3, seconds: 0.3}
  full: {summary: "The report's steps, at about its time for each", set: {steps: [10, 20, 30, 40, 50], width: 384, blocks: 8, frames: 750}}
  smoke: {summary: To try a set-up, set: {steps: [10, 50], width: 16, blocks: 1}, rounds: 2, seconds: 0.1}

backends:
  torch:
    module: .workload
