.PHONY: bench bench-labels
bench: bench-labels
bench-labels: all ## Measure the size of 10,000 labels, and the time of `who`
	$(Q)PYTHONPATH=tests $(PYTHON) -B tests/bench/labels.py $(abspath $(BUILD)/profkeep)
