# The modules that tests/unit/collect/fixture.c reads. Each has one function, named as its file is.

COUNTED_MODULES := $(patsubst %,$(BUILD)/asan/tests/unit/collect/%.so,first second)

$(COUNTED_MODULES): $(BUILD)/asan/tests/unit/collect/%.so: tests/programs/collect/counted.c
	$(call say,CC,$@)
	$(Q)$(BPF_CLANG) -shared -fPIC -fprofile-instr-generate -fcoverage-mapping \
		-DONLY_FUNCTION=$* $< -o $@

$(BUILD)/asan/tests/unit/collect/fixture.o: | $(COUNTED_MODULES)
