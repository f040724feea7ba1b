.PHONY: bench bench-labels
bench: bench-labels
bench-labels: all ## Measure the size of 10,000 labels, and the time of `who`
	$(Q)PYTHONPATH=tests $(PYTHON) -B tests/bench/labels.py $(abspath $(BUILD)/profkeep)

.PHONY: bench-who-diff
bench: bench-who-diff
bench-who-diff: all ## Time `who --diff` with 10,000 labels, on profkeep's own code
	$(Q)LIBS='$(abspath $(JIT_OBJECTS)) $(USER_LIBS)' INCLUDES='$(CAPSTONE_CFLAGS)' \
		SOURCES='$(USER_SOURCES)' PYTHONPATH=tests \
		$(PYTHON) -B tests/bench/who_diff.py $(abspath $(BUILD)/profkeep) $(ARGS)
