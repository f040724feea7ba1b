# Compares graphs with a trace of a real run, for tests/support/graph.py.

GRAPH_CHECK := $(BUILD)/tests/graph/check

$(GRAPH_CHECK).o: tests/programs/graph/check.c | $(SKELETONS)
	$(call say,CC,$<)
	$(Q)$(CC) $(USER_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -MF $@.d -c $< -o $@

$(GRAPH_CHECK): $(GRAPH_CHECK).o $(filter-out %/main.o,$(USER_OBJECTS)) $(JIT_OBJECTS)
	$(call say,LD,$@)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(USER_LIBS) -o $@

test-e2e test-arm64-runtime: $(GRAPH_CHECK)
