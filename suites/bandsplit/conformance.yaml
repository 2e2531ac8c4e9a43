# docs/validation.md explains the keys of `data`.
set: {dim: 16, depth: 2, heads: 2, head_dim: 8, channels: 1, hop_length: 512, seconds: 0.2}
cases:
  tiny: {core: true, data: &staged {staged: true}}
  stereo-batch: {core: true, set: {channels: 2, hop_length: 441, batch_size: 3}, data: *staged}
  real-width: {core: true, set: {dim: 384, depth: 1, heads: 8, head_dim: 48, mask_depth: 1, seconds: 0.3}, data: *staged}
  real-length: {core: true, set: {depth: 1, heads: 1, channels: 2, hop_length: 441, seconds: 8, mask_depth: 1}, data: *staged}

  training: {set: {mode: train, batch_size: 2}, data: *staged}
  training-deep-masks: {set: {mode: train, channels: 2, mask_depth: 4}, data: *staged}
  odd-sizes: {set: {dim: 13, heads: 3, head_dim: 6, depth: 1}, data: *staged}
  one-head-of-128: {set: {heads: 1, head_dim: 128, depth: 1}, data: *staged}
  as-many-frames-as-bands: {set: {seconds: 0.71}, data: *staged}
  four-frames: {set: {seconds: 0.08, hop_length: 1024}, data: *staged}
  quiet-and-loud-batch-mates: {set: {batch_size: 3}, data: {staged: true, gains: [1, 0.001, 100]}}
  silent-batch-mate: {set: {batch_size: 2}, data: {staged: true, gains: [1, 0]}}

  paper:
    large: true
    set: {dim: 384, depth: 6, heads: 8, head_dim: 48, channels: 2, hop_length: 441, seconds: 8}
    data: *staged
