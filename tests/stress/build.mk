# Long tests of losing nothing. SEED chooses the random sequence.

SEED ?= 1

.PHONY: stress stress-short
stress: all ## Run the stress tests and the failure sweeps in full (needs root)
	$(Q)STRESS=full SEED=$(SEED) $(PYTEST) --timeout=3600 tests/stress $(ARGS)

stress-short: all ## Run a small, seeded part of them
	$(Q)SEED=$(SEED) $(PYTEST) -n auto tests/stress $(ARGS)
