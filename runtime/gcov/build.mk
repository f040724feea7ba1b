# The runtime for GCC.

$(BUILD)/lib/libprofkeep-gcc.a: $(COUNTERS_OBJECTS) \
		$(patsubst %.c,$(BUILD)/static/%.o,$(wildcard runtime/gcov/*.c))
	$(archive)

$(BUILD)/lib/profkeep/gcc.rsp: runtime/counters/wrap.rsp runtime/gcov/wrap.rsp
	$(concatenate)

$(BUILD)/lib/profkeep/gcc.ld $(BUILD)/lib/profkeep/gcc.order: \
		$(BUILD)/lib/profkeep/gcc.%: runtime/gcov/layout.%
	$(concatenate)

$(call ship,lib/libprofkeep-gcc.a $(addprefix lib/profkeep/gcc.,rsp ld order))
$(call ship_template,runtime/gcov/gcc.specs.in,lib/profkeep/gcc.specs)
$(call ship_template,runtime/gcov/profkeep-gcc.pc.in,lib/pkgconfig/profkeep-gcc.pc)
