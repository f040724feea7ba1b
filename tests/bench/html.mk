.PHONY: bench bench-html
bench: bench-html
bench-html: all ## Time Chromium's opening of an HTML report of 5,000 files, beside llvm-cov's
	$(Q)$(BENCH) tests/bench/html_bench.py
