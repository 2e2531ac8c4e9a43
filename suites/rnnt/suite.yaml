summary: The RNN-T joiner, loss and backward pass, on LibriSpeech-sized batches
version: 1
workload: .workload:RnntWorkload
throughput: {metric: frames_per_second, unit: frames/s}
published: speechbench_data.rnnt:published.yaml
golden: speechbench_data.golden:rnnt.json

parameters:
  batch_size: {type: int, default: 30, min: 1, excludes: [max_frames], help: "Utterances a batch, in the table's order"}
  max_frames: {type: int, min: 1, excludes: [batch_size], help: Sorted batches of at most this many frames before padding}
  batches: {type: int, default: 1, min: 1, help: Batches in one timed pass}
  vocab: {type: int, default: 500, min: 2, max: 1000000, help: "Output classes, the blank among them"}
  dim: {type: int, default: 512, min: 1, max: 65536, help: Width of the joiner's inputs}
  shapes:
    type: path
    default: drawn
    choices: [drawn, drawn-short, librispeech]
    help: "The (T, U) table: drawn from LibriSpeech's statistics, a tenth as long, the real one (a download), or a .pt or CSV file"
  scope: {type: str, default: step, choices: [step, loss], help: "The whole step, or the loss and its gradient alone"}

presets:
  quick:
    summary: Two utterances of real length, for a CPU
    set: {batch_size: 2}
    rounds: 4
    leave_out: {cpu: [warprnnt-numba]}
  batch-30:
    summary: Full-size batches of 30 utterances
    set: {batch_size: 30, batches: 8}
    schedule: {wait: 2, warmup: 6, active: 8, repeat: 1}
    leave_out: {cpu: [warprnnt-numba]}
  max-frames-10k:
    summary: Full-size sorted batches of at most 10,000 frames
    set: {max_frames: 10000, batches: 8}
    schedule: {wait: 2, warmup: 6, active: 8, repeat: 1}
    leave_out: {cpu: [warprnnt-numba]}
  smoke:
    summary: Tiny lattices, to try a set-up in seconds
    set: {batch_size: 2, vocab: 32, dim: 32, shapes: drawn-short}
    rounds: 4
    seconds: 0.2

backends:
  torch:
    module: .backends.eager
    summary: speechbench's own loss in plain PyTorch, on any device
  fused:
    module: .backends.fused
    summary: speechbench's joiner and loss in one, tile by tile. Exact, in little memory, on any device
    options:
      threshold: {type: float, default: 1.0e-9, min: 0, max: 0.5, help: Backward skips cells of less occupancy}
      onednn: {type: bool, default: true, help: "oneDNN's matrix products on an x86 CPU, in place of torch's usual ones"}
  torchaudio:
    module: .backends.torchaudio
    summary: torchaudio.functional.rnnt_loss
    needs: [torchaudio]
    install: "extra:rnnt, with a torchaudio built for your torch"
    devices: [cpu, cuda]
  k2:
    module: .backends.k2
    summary: k2.rnnt_loss
    needs: [k2]
    install: "make peers, in a clone"
    peer: k2
    devices: [cpu, cuda]
  k2-pruned:
    module: .backends.k2_pruned
    summary: k2's pruned loss (approximate)
    needs: [k2]
    install: "make peers, in a clone"
    peer: k2
    devices: [cpu, cuda]
    options: &pruning
      prune_range: {type: int, default: 5, min: 2, help: Label positions kept for each frame}
      lm_only_scale: {type: float, default: 0.25, min: 0, max: 1, help: Smoothing of the simple loss}
      simple_loss_scale: {type: float, default: 0.5, min: 0, help: Weight of the simple loss in backward; 0 leaves it out}
      project: {type: bool, default: true, help: Project both inputs to the vocabulary for the simple loss}
  fast-rnnt:
    module: .backends.fast_rnnt
    summary: fast_rnnt.rnnt_loss
    needs: [fast_rnnt]
    install: "make peers, in a clone"
    devices: [cpu, cuda]
  fast-rnnt-pruned:
    module: .backends.fast_rnnt_pruned
    summary: fast_rnnt's pruned loss (approximate)
    needs: [fast_rnnt]
    install: "make peers, in a clone"
    devices: [cpu, cuda]
    options: *pruning
  optimized-transducer:
    module: .backends.optimized_transducer
    summary: optimized_transducer, with a joiner that skips the padding
    needs: [optimized_transducer]
    install: "make peers, in a clone"
    devices: [cpu, cuda]
  warprnnt-numba:
    module: .backends.warprnnt_numba
    summary: warprnnt_numba; Python loops on a CPU
    needs: [warprnnt_numba, numba]
    install: extra:rnnt-numba
    devices: [cpu, cuda]
  speechbrain:
    module: .backends.speechbrain
    summary: SpeechBrain's Numba kernels
    needs: [speechbrain, numba]
    install: extra:rnnt-numba
    devices: [cuda]
  warp-rnnt:
    module: .backends.warp_rnnt
    summary: warp_rnnt's CUDA kernels
    needs: [warp_rnnt]
    install: pip install --no-build-isolation 'setuptools<81' warp_rnnt
    devices: [cuda]
