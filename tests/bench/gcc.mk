# Benchmarks beside libgcov.

.PHONY: bench bench-gcc
bench: bench-gcc

bench-gcc: all
	$(Q)PROFKEEP_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests $(PYTHON) -B tests/bench/gcc_bench.py
