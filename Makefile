# make bench SUITE=rnnt [PRESET=quick BACKENDS=a,b DEVICE=cpu ARGS="..."]
# With PYTHON=/path/to/python, every target uses that environment and leaves its torch as it is.

SUITE ?= rnnt
python := $(or $(PYTHON),.venv/bin/python)
install := bash scripts/install.sh "$(PYTHON)"
comma := ,
# A file's tests share their runs, so a file stays with one process.
parallel := --numprocesses auto --maxprocesses 4 --dist loadfile
suite_extra := $(or $(filter $(SUITE),$(patsubst suites/%/suite.yaml,%,$(wildcard suites/*/suite.yaml))),all)
device_flag := $(if $(DEVICE),--device $(DEVICE))
backend_flags := $(foreach backend,$(subst $(comma), ,$(BACKENDS)),--backend $(backend))

.PHONY: help bench repro setup peers test test-slow test-peers lint gpu-check harness-benchmark library-benchmark whisperspeech-benchmark \
	golden verdict-benchmark fused-benchmark scale-benchmark

help: ## Show this list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-24s %s\n", $$1, $$2}' Makefile

bench: ## Run a suite: SUITE=rnnt [PRESET=... BACKENDS=a,b DEVICE=... ARGS="..."]
	@$(install) $(suite_extra)
	@"$(python)" -m speechbench run "$(SUITE)" $(if $(PRESET),--preset $(PRESET)) $(backend_flags) $(device_flag) $(ARGS)

repro: ## Reproduce a report, or someone's results: NAME=... [PRESET=full DEVICE=... ARGS="..."]
	@$(install) repro
	@"$(python)" -m speechbench repro "$(NAME)" $(if $(PRESET),--preset $(PRESET)) $(device_flag) $(ARGS)

setup: ## Create .venv, with every extra that plain pip can install
	@$(install) all,rnnt-numba,shapes,slurm,webgpu,test,oracles,lint

peers: ## Install k2, fast_rnnt, optimized_transducer and a WebGPU adapter
	@$(install) rnnt,webgpu
	@bash scripts/peers.sh "$(python)"

test: setup ## Run the quick tests that need nothing else
	"$(python)" -m pytest $(parallel) -m "not peer and not slow and not gpu" $(ARGS)

test-slow: setup ## Run the long tests that need nothing else
	"$(python)" -m pytest $(parallel) -m "slow and not peer" $(ARGS)

test-peers: setup peers ## Run the tests that need the peers, Chromium, a C++ compiler and Slurm
	"$(python)" -m pytest $(parallel) -m peer $(ARGS)

lint: setup ## Run ruff, mypy and import-linter
	"$(python)" -m ruff check .
	"$(python)" -m ruff format --check .
	"$(python)" -m mypy
	"$(python)" -c "from importlinter.cli import lint_imports_command as main; main()"

gpu-check: ## Run the GPU tests and the full-size presets into one folder: [OUT=DIR]
	@$(install) rnnt,gpu-check
	@bash scripts/gpu-check.sh "$(python)" "$(or $(OUT),results/gpu-check-$(shell date +%Y%m%d-%H%M%S))" $(device_flag) $(ARGS)

golden: setup ## Compute golden values for new cases or versions, and the JSON Schema: [ARGS=--large]
	"$(python)" -m speechbench golden all $(ARGS)
	"$(python)" -m speechbench.results.schema >data/results.schema.json

verdict-benchmark: setup ## Count false and missed verdicts, beside pyperf and torch.utils.benchmark
	@"$(python)" tests/benchmarks/verdicts.py $(ARGS)

harness-benchmark: ## Measure the timer, the memory probe and the start-up time
	@$(install) rnnt
	@"$(python)" tests/benchmarks/harness.py

fused-benchmark: peers ## Time the fused RNN-T step beside its rivals, on one full-size batch
	@"$(python)" -m speechbench run rnnt --preset batch-30 --set batches=1 --rounds 3 --threads 2 $(device_flag) \
		--backend fused --backend optimized-transducer --backend torchaudio \
		--backend no-onednn=fused --option no-onednn.onednn=false $(ARGS)

scale-benchmark: setup ## Measure `shapes` on a million rows, and large sweeps
	@"$(python)" tests/benchmarks/scale.py

library-benchmark: setup ## Time our BS-RoFormer beside the library's, at the same weights: [PRESET=...]
	@"$(python)" -m speechbench run bandsplit $(if $(PRESET),--preset $(PRESET)) --rounds 6 $(device_flag) \
		--backend library=tests/support/library_roformer.py --backend torch $(ARGS)

whisperspeech-benchmark: setup peers ## Time our TTS beside the whisperspeech package's, at the same weights
	@"$(python)" tests/benchmarks/whisperspeech_package.py $(device_flag) $(ARGS)
