# The runtime for clang's --coverage. It includes that for clang's other instrumentation, which the
# same program may have too.

$(BUILD)/lib/libprofkeep-clang-gcov.a: $(COUNTERS_OBJECTS) $(patsubst %.c,$(BUILD)/static/%.o, \
		$(wildcard runtime/gcov/clang/*.c runtime/llvm/*.c) runtime/gcov/note_writer.c)
	$(archive)

$(BUILD)/lib/profkeep/clang-gcov.rsp: $(BUILD)/lib/profkeep/llvm.rsp runtime/gcov/clang/wrap.rsp
	$(concatenate)

$(BUILD)/lib/profkeep/clang-gcov.ld: runtime/gcov/clang/layout.ld
	$(concatenate)

$(call ship,lib/libprofkeep-clang-gcov.a $(addprefix lib/profkeep/clang-gcov.,rsp ld))
$(call ship_template,runtime/gcov/clang/profkeep-clang-gcov.pc.in,lib/pkgconfig/profkeep-clang-gcov.pc)
