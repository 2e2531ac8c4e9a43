summary: A matrix, multiplied by itself again and again
version: 1
workload: .workload:Power
parameters:
  size: {type: int, default: 384, min: 1}
  largest_reference: {type: int, default: 100000}
presets:
  quick: {rounds: 1, seconds: 0.2}
backends:
  torch: {module: .eager}
  jax: {module: .with_jax, options: {waits: {type: bool, default: true}}}
