# Random programs that fork and die, against their own record. ARGS=--help lists the options.

SEED ?= 1
TRUE_LINES = PROFKEEP_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests $(PYTHON) -B -m lines

.PHONY: lines lines-short
lines: all ## Judge the reports of COUNT random programs from SEED, for each compiler (needs root)
	$(Q)$(TRUE_LINES) --seed $(SEED) $(if $(COUNT),--count $(COUNT)) $(ARGS)

lines-short: all ## Judge a seeded sample of them
	$(Q)$(TRUE_LINES) --seed $(SEED) --count 100 --build O0,O2 $(ARGS)
