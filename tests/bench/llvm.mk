# Benchmarks beside LLVM's own runtime. `make bench-llvm ARGS="processes forks"` runs some of them.

.PHONY: bench bench-llvm
bench: bench-llvm ## Measure speed and memory beside the stock tools (needs root)

bench-llvm: all
	$(Q)PROFKEEP_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests $(PYTHON) -B tests/bench/llvm_bench.py $(ARGS)
