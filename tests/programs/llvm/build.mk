# Drives the LLVM toolchain code alone, under the sanitizers.

$(BUILD)/asan/llvm-replay: $(BUILD)/asan/tests/programs/llvm/replay.o $(UNIT_LIBRARY)
	$(call say,LD,$@)
	$(Q)$(CC) $(SANITIZE) $^ $(USER_LIBS) -o $@

test-e2e: $(BUILD)/asan/llvm-replay
