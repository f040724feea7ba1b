# Prints what the toolchains read from a file about its stock runtime, under the sanitizers.

$(BUILD)/asan/stock-facts: $(BUILD)/asan/tests/programs/stock/facts.o $(UNIT_LIBRARY)
	$(call say,LD,$@)
	$(Q)$(CC) $(SANITIZE) $^ $(USER_LIBS) -o $@

test-e2e: $(BUILD)/asan/stock-facts
