$(BUILD)/bench/jit_records: tests/bench/jit_records.c tests/programs/jit/expect.h $(JIT_ARCHIVE)
	$(call say,CC,$<)
	$(Q)$(JIT_LINK)

.PHONY: bench bench-jit
bench: bench-jit
bench-jit: $(BUILD)/bench/jit_records ## Measure what a JIT record costs
	$(Q)$(PYTHON) -B tests/bench/jit.py $<

.PHONY: bench-perf
bench: bench-perf
bench-perf: all ## Measure `profkeep perf` beside perf record and perf inject (needs root)
	$(Q)PROFKEEP_BUILD=$(abspath $(BUILD)) $(PYTHON) -B tests/bench/perf_bench.py
