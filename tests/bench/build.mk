# Benchmarks of collection and of reports. ARGS chooses among those of one goal, as in
# `make bench-workloads ARGS="large stock linked" ROUNDS=3`.

BENCH = PROFKEEP_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests $(PYTHON) -B

.PHONY: bench bench-suites bench-workloads bench-overhead bench-report
bench: bench-workloads bench-overhead bench-report ## Measure speed and memory (needs root)

bench-workloads: all ## Time four shapes of test suite beside the stock runtimes
	$(Q)$(BENCH) tests/bench/workloads.py $(ARGS)

bench-overhead: all ## Time a run's start, and what it costs a program without counters
	$(Q)$(BENCH) tests/bench/overhead.py $(ARGS)

bench-report: all ## Time a report beside llvm-cov and gcovr
	$(Q)$(BENCH) tests/bench/report_bench.py $(ARGS)

# Not part of `bench`, since it downloads the two projects.
bench-suites: all ## Run part of git's and redis's tests, with and without profkeep (needs root)
	$(Q)$(BENCH) tests/bench/suites.py $(ARGS)
