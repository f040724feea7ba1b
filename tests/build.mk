# Unit tests (tests/unit/**/*_test.c, on cmocka, under ASan and UBSan) and end-to-end tests.

# The compilers under test, as the variables OLD_LLVM, GCC and so on.
COMPILER_ROLES := $(shell .ci/compilers)
$(foreach role,$(COMPILER_ROLES),$(eval $(role)))
OLD_CLANG := clang-$(OLD_LLVM)
UNIT_COMPILERS := -DOLD_GCC='"$(OLD_GCC)"' -DOLD_CLANG='"$(OLD_CLANG)"'

SANITIZE := -g1 -fsanitize=address,undefined -fno-sanitize-recover=all
# Not optimised: the unit tests take far longer to compile than to run.
UNIT_CFLAGS = $(USER_CFLAGS) -Itests/unit $(SANITIZE) $(UNIT_COMPILERS)
UNIT_SOURCES := $(call find,tests/unit,*.c)
UNIT_TESTS := $(patsubst %.c,$(BUILD)/asan/%,$(filter %_test.c,$(UNIT_SOURCES)))
UNIT_LIBRARY := $(BUILD)/asan/libunit.a
PYTEST = PROFKEEP_BUILD=$(abspath $(BUILD)) $(PYTHON) -B -m pytest -c tests/pytest.ini

$(BUILD)/asan/%.o: %.c | $(SKELETONS)
	$(call say,CC,$< (sanitized))
	$(Q)$(CC) $(UNIT_CFLAGS) -MD -MP -MF $@.d -c $< -o $@

$(UNIT_LIBRARY): $(patsubst %.c,$(BUILD)/asan/%.o,\
		$(filter-out %/main.c %_test.c,$(USER_SOURCES) $(UNIT_SOURCES)))
	$(call say,AR,$@)
	$(Q)rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/asan/%_test: $(BUILD)/asan/%_test.o $(UNIT_LIBRARY)
	$(call say,LD,$@)
	$(Q)$(CC) $(SANITIZE) $^ $(USER_LIBS) -lcmocka -o $@

.PHONY: test test-unit test-e2e test-newest-clang
test: test-unit test-e2e ## Run the unit and end-to-end tests

test-unit: $(UNIT_TESTS)
	$(Q)set -e; for test in $^; do $$test; done

# Many of these tests wait for a process, so there are more workers than cores.
test-e2e: all
	$(Q)$(PYTEST) -n $$(($$(nproc) * 3 / 2)) tests/e2e $(ARGS)

# Each clang makes other BPF code, which a verifier may refuse. That of Linux 6.1 is the strictest.
test-newest-clang: ## Load and test the BPF programs as the newest clang compiles them (needs root)
	+$(Q)$(MAKE) -s --no-print-directory BUILD=$(BUILD)/newest-clang WERROR=1 CFLAGS=-O1 \
		BPF_CLANG=clang-$(NEW_LLVM) test-bpf

.PHONY: test-bpf
test-bpf: all $(addprefix $(BUILD)/tests/jit/,gdb_only leaf.o)
	$(Q)GUESTS=6.1 $(PYTEST) tests/vm -k doctor
	$(Q)$(PYTEST) -n auto $(addprefix tests/e2e/test_,run.py::test_doctor unlinked.py \
		privileges.py stock_runtimes.py \
		jit_perf.py::TestOtherJits::test_the_mapped_file_is_probed_and_not_the_one_that_took_its_name)
