.PHONY: bench bench-merge
bench: bench-merge
bench-merge: all ## Measure the time and memory of `merge` at up to 1,000 shards
	$(Q)$(BENCH) tests/bench/merge_bench.py $(ARGS)
