.PHONY: demo
demo: all ## Kill a forking program, and show its coverage beside what the stock runtime kept
	$(Q)examples/demo/run $(BUILD)/profkeep $(BUILD)/demo
