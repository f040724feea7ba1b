# `profkeep perf` on real language runtimes, which take too long for `make test`.

.PHONY: test-runtimes
test-runtimes: all ## Test `profkeep perf` on node, Java, Python, Erlang and PostgreSQL (needs root)
	$(Q)$(PYTEST) -n $$(nproc) tests/runtimes $(ARGS)
