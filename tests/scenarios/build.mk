# Random scenarios against their true counts. ARGS=--help lists the filters and other options.

SEED ?= 1
SCENARIOS = PROFKEEP_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests $(PYTHON) -B -m scenarios

.PHONY: scenarios scenarios-short
scenarios: all ## Run COUNT random scenarios from SEED, or the one in REPLAY (needs root)
	$(Q)$(SCENARIOS) --seed $(SEED) $(if $(COUNT),--count $(COUNT)) \
		$(if $(REPLAY),--replay '$(REPLAY)') $(ARGS)

scenarios-short: all ## Run a seeded sample of them, for about a minute
	$(Q)$(PYTEST) tests/scenarios
	$(Q)$(SCENARIOS) --seed $(SEED) --count 960 $(ARGS)
