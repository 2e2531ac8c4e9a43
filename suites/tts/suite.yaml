summary: WhisperSpeech's text-to-semantic and semantic-to-acoustic transformers and its vocoder, with forced lengths
version: 1
workload: .workload:TtsWorkload
throughput: {metric: rtfx, unit: × real time, counter: audio_seconds}
shows_stages: true
golden: speechbench_data.golden:tts.json

parameters:
  size: {type: str, default: tiny, choices: [micro, tiny, base, small], help: Of the seeded models. micro is for tests}
  seconds: {type: float, default: 10.0, min: 0.04, max: 30, help: "Of speech for each item, in steps of 0.04"}
  batch_size: {type: int, default: 1, min: 1, max: 4096}
  t2s: {type: path, help: A WhisperSpeech T2S checkpoint in place of seeded weights}
  s2a: {type: path, help: A WhisperSpeech S2A checkpoint in place of seeded weights}

presets:
  quick:
    summary: The tiny models on 2 s of speech, for a CPU
    set: {seconds: 2}
    rounds: 4
  sizes:
    summary: The three published sizes on 10 s of speech, for an accelerator
    set: {size: [tiny, base, small]}
  smoke:
    summary: Very small models, to try a set-up in seconds
    set: {size: micro, seconds: 0.2, batch_size: 2}
    rounds: 4
    seconds: 0.2

backends:
  torch:
    module: .backends.eager
    summary: speechbench's own models, in eager PyTorch
    options:
      kv_cache: {type: bool, default: true, help: Keep keys and values from step to step}
