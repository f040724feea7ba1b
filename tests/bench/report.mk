# `make bench-report ARGS=large` runs one of them.

.PHONY: bench bench-report
bench: bench-report

bench-report: all ## Time a report beside llvm-cov and gcovr
	$(Q)PROFKEEP_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests $(PYTHON) -B tests/bench/report_bench.py $(ARGS)
