# The cases that `speechbench validate tts` checks.
set: {size: micro, seconds: 0.2}
cases:
  one-item: {core: true}
  batched: {core: true, set: {batch_size: 3}}
  real-size: {core: true, set: {size: tiny, seconds: 0.12}}

  one-token: {set: {seconds: 0.04}}
  batch-of-17: {set: {batch_size: 17, seconds: 0.08}}
  over-256-steps: {set: {seconds: 3.6}}

  full-length: {large: true, set: {seconds: 30}}
  small: {large: true, set: {size: small, seconds: 1}}
