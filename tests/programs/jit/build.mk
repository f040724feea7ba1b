# The programs of the JIT tests. The portable ones are also built for musl, TSan and arm64.

JIT_TESTS := $(BUILD)/tests/jit
JIT_TEST_SOURCES := tests/programs/jit
# $(call jit_variant,FOLDER,VARIABLES,GOALS)
jit_variant = $(MAKE) -s --no-print-directory BUILD=$(BUILD)/$(1) $(2) $(3)

$(JIT_TESTS)/workloads: $(CALC_COMPILER)
$(JIT_TESTS)/library $(JIT_TESTS)/showcase: $(JIT_ARCHIVE)
$(JIT_TESTS)/sweep: $(JIT_TESTS)/faulty.a
$(JIT_TESTS)/%: $(JIT_TEST_SOURCES)/%.c $(wildcard $(JIT_TEST_SOURCES)/*.h)
	$(call say,CC,$<)
	$(Q)$(JIT_LINK)

$(JIT_TESTS)/leaf.o: $(JIT_TEST_SOURCES)/leaf.c
	$(call say,CC,$<)
	$(Q)$(CC) -O1 -g -c $< -o $@

# The library, calling faulty_NAME for each NAME that sweep.c has one for.
$(JIT_TESTS)/faulty.a: $(JIT_ARCHIVE) $(JIT_TEST_SOURCES)/sweep.c
	$(call say,GEN,$@)
	$(Q)sed -nE 's/^(FAULTY\([^,]*, |[a-z].*faulty_)(\w+).*/\2 faulty_\2/p' \
		$(JIT_TEST_SOURCES)/sweep.c > $@.names
	$(Q)$(shell $(CC) -print-prog-name=objcopy) --redefine-syms=$@.names $< $@

.PHONY: jit-portable jit-variants test-arm64 test-arm64-jit
jit-portable: jit-library $(addprefix $(JIT_TESTS)/,library sweep leaf.o)

# A missing compiler is left for the tests to report.
jit-variants:
	+$(Q)! command -v musl-gcc > /dev/null || $(call jit_variant,musl,CC=musl-gcc CFLAGS=-O1,jit-portable)
	+$(Q)$(call jit_variant,tsan,CC=$(OLD_CLANG) CFLAGS='-O1 -g -fsanitize=thread',$(BUILD)/tsan/tests/jit/library)

test-e2e: jit-portable jit-variants $(CALC) $(addprefix $(JIT_TESTS)/,workloads gdb_only showcase)
test-runtimes: $(CALC) $(addprefix $(JIT_TESTS)/,workloads gdb_only leaf.o showcase)

# qemu-user maps nothing executable, and ignores the MADV_WIPEONFORK by which a raw clone is noticed.
test-arm64: test-arm64-jit
test-arm64-jit: $(BUILD)/profkeep ## Run the JIT library's tests for arm64, under qemu-user
	+$(Q)$(call jit_variant,arm64,CC=aarch64-linux-gnu-gcc AR=aarch64-linux-gnu-ar,jit-portable)
	$(Q)JIT_TEST_TARGETS=arm64 $(PYTEST) -n auto tests/e2e/test_jit_library.py \
		-k 'not noexec and not clone' $(ARGS)
