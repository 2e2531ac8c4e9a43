# In YAML 1.1, 040 is the octal number 32, 1:30 is 90, and off is false.
Suite: rnnt
preset: smoke
set:
  shapes: shapes.csv
  vocab: 040
cases:
  narrow: &narrow {batch_size: 2, dim: 8, batches: 2}
  wide: {<<: *narrow, dim: 1_6}
backends: [torch, fused]
options:
  fused: {onednn: off, threshold: 1e-8}
rounds: 2
seconds: 0.005
timeout: 1:30
device: cpu
threads: 1
