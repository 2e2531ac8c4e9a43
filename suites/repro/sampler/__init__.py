"""The pipeline of `identical-arms`: a denoiser that is called once for each step of a sampler."""

from speechbench import Suite

suite = Suite(__name__)
