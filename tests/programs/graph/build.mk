# Compares graphs with a trace of a real run, for tests/e2e/test_graph.py.

GRAPH_CHECK := $(BUILD)/tests/graph/check

$(GRAPH_CHECK): $(BUILD)/asan/tests/programs/graph/check.o $(BUILD)/asan/libunit.a
	$(call say,LD,$@)
	$(Q)$(CC) $(SANITIZE) $^ $(USER_LIBS) -o $@

test-e2e: $(GRAPH_CHECK)
