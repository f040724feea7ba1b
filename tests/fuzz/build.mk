# Each tests/fuzz/NAME_fuzz.c is a libFuzzer target, under ASan and UBSan. If there is an executable
# NAME_seeds.sh beside it, that is given a directory to fill with seeds.

FUZZ_CC ?= $(OLD_CLANG)
FUZZ_SECONDS ?= 60
FUZZ_SHORT_RUNS ?= 20000
FUZZ_NAMES := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_LIBRARY := $(BUILD)/fuzz/libfuzzed.a
FUZZ_OPTIONS = -timeout=10 -close_fd_mask=3 -artifact_prefix=$(BUILD)/fuzz/$*-

$(BUILD)/fuzz/%.o: %.c | $(SKELETONS)
	$(call say,CC,$< (fuzzing))
	$(Q)$(FUZZ_CC) $(UNIT_CFLAGS) -O1 -fsanitize=fuzzer-no-link -MD -MP -MF $@.d -c $< -o $@

$(FUZZ_LIBRARY): $(patsubst %.c,$(BUILD)/fuzz/%.o,$(filter-out %/main.c,$(USER_SOURCES)))
	$(call say,AR,$@)
	$(Q)rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/fuzz/%_fuzz: $(BUILD)/fuzz/tests/fuzz/%_fuzz.o $(FUZZ_LIBRARY)
	$(call say,LD,$@)
	$(Q)$(FUZZ_CC) $(SANITIZE) -fsanitize=fuzzer $^ $(USER_LIBS) -o $@

# Seeds are made afresh for each run, as they come from the compilers and from profkeep itself.
fuzz_run = rm -rf $<.seeds && mkdir -p $<.seeds $<.corpus && \
	{ test ! -x tests/fuzz/$*_seeds.sh || \
		$(COMPILER_ROLES) PROFKEEP_BUILD=$(abspath $(BUILD)) \
		tests/fuzz/$*_seeds.sh $(abspath $<.seeds); } && \
	{ $< $(FUZZ_OPTIONS) $(1) $<.seeds > $<.log 2>&1 || { tail -n 60 $<.log; exit 1; }; } && \
	echo "$*: $$(tail -n 1 $<.log)"

FUZZ_LONG := $(FUZZ_NAMES:%=fuzz-%)
FUZZ_SHORT := $(FUZZ_NAMES:%=fuzz-short-%)
.PHONY: fuzz fuzz-short $(FUZZ_LONG) $(FUZZ_SHORT)
fuzz: $(FUZZ_LONG) ## Run each fuzzer for FUZZ_SECONDS (one of them: fuzz-NAME)
fuzz-short: $(FUZZ_SHORT) ## Run each fuzzer briefly, from a fixed random seed

$(FUZZ_LONG): fuzz-%: $(BUILD)/fuzz/%_fuzz all
	$(Q)$(call fuzz_run,-max_total_time=$(FUZZ_SECONDS) $<.corpus)

$(FUZZ_SHORT): fuzz-short-%: $(BUILD)/fuzz/%_fuzz all
	$(Q)$(call fuzz_run,-seed=1 -runs=$(FUZZ_SHORT_RUNS) -max_total_time=10)
