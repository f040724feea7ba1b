# The libraries that tests/unit/source/stack/unwinder_test.c unwinds through.

CHAINS := $(BUILD)/asan/tests/unit/source/stack
NO_TABLES := -fno-asynchronous-unwind-tables -fno-unwind-tables
CHAIN_FLAGS_stripped := -O2 -s
CHAIN_FLAGS_lld := -O0 -fuse-ld=lld
CHAIN_FLAGS_debug_frame := -O2 -g $(NO_TABLES)
CHAIN_FLAGS_frame_pointer := -O0 $(NO_TABLES)
CHAIN_FLAGS_nothing := -O2 $(NO_TABLES)
CHAIN_FILES := $(patsubst %,$(CHAINS)/%.so,stripped lld debug_frame frame_pointer nothing)

$(CHAIN_FILES): $(CHAINS)/%.so: tests/programs/stack/chain.c
	$(call say,CC,$@)
	$(Q)$(BPF_CLANG) -shared -fPIC $(CHAIN_FLAGS_$*) $< -o $@

$(CHAINS)/arm64.so: tests/programs/stack/arm64.s
	$(call say,CC,$@)
	$(Q)$(BPF_CLANG) --target=aarch64-linux-gnu -fuse-ld=lld -shared -nostdlib -Wl,-Bsymbolic \
		$< -o $@

$(CHAINS)/unwinder_test.o: | $(CHAIN_FILES) $(CHAINS)/arm64.so
