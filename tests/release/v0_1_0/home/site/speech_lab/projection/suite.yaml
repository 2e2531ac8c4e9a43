# In YAML 1.1, yes, no, on and off are booleans, 020 is the octal number 16, and 1:30 is 90.
summary: A projection of frames
version: 3
workload: .workload:Projection
throughput: {metric: frames_per_second, unit: frames/s}
shows_stages: yes

parameters:
  width: &size {type: int, default: 020, min: 1, max: 1_000}
  largest_reference: {<<: *size, default: 1_000}
  counts_work: {type: bool, default: off}
  lengths: {type: path, default: short, choices: [short]}

presets:
  quick: &briefly {rounds: 1, seconds: 0.005, timeout: 1:30}
  smoke: {<<: *briefly, set: {counts_work: on}}

backends:
  torch:
    module: .eager
    options:
      negates: {type: bool, default: no}
      fault: {type: str, default: none, choices: [none, stage, silence, second-batch]}
  int8: {module: .long_form, default: no, options: {precision: {type: str, default: int8}}}
  bf16: {module: .long_form, default: no, options: {precision: {type: str, default: bf16}}}
  mine: {module: .long_form, default: no, options: {precision: {type: str}}}
  runtime: {module: .runtime, default: no}
