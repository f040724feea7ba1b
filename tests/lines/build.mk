# Random programs that fork and die, against their own record. ARGS=--help lists the options.

SEED ?= 1
TRUE_LINES = PROFKEEP_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests $(PYTHON) -B -m lines

.PHONY: lines
lines: all ## Judge the reports of COUNT random programs from SEED, for each compiler (needs root)
	$(Q)$(TRUE_LINES) --seed $(SEED) $(if $(COUNT),--count $(COUNT)) $(ARGS)
