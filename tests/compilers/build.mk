# The raw profile versions that Debian 12's compilers do not write: 9 (clang 18) and 11 (clang 23).

COMPILERS := $(BUILD)/compilers
WITH_COMPILERS = PATH="$(abspath $(COMPILERS))/bin:$$PATH"

# conda-forge has no llvm-cov or llvm-profdata 23.
$(COMPILERS)/bin/clang-18: CONDA_PACKAGES := llvm-tools
$(COMPILERS)/bin/clang-%:
	$(call say,FETCH,clang $*)
	$(Q)tests/compilers/fetch-clang $* $(COMPILERS) $(CONDA_PACKAGES)

# These clangs have no runtime for i386 and no lld, and clang 18 has no single-byte coverage.
CLANG_18_TESTS := tests/e2e/test_llvm_oracle.py tests/e2e/test_llvm_profiles.py \
	-k '18 and not m32 and not lld and not byte'

.PHONY: test-compilers
test-compilers: $(BUILD)/asan/llvm-replay $(COMPILERS)/bin/clang-18 $(COMPILERS)/bin/clang-23
test-compilers: all ## Test with clang 18 and clang 23, from conda-forge (needs micromamba)
	$(Q)$(WITH_COMPILERS) $(PYTEST) -n auto tests/compilers $(ARGS)
	$(Q)$(WITH_COMPILERS) PROFKEEP_COMPILERS='OLD_LLVM=18 LLVM=18' $(PYTEST) -n auto \
		$(CLANG_18_TESTS)
	$(Q)$(WITH_COMPILERS) PROFKEEP_COMPILERS='LLVM=18 NEW_LLVM=23' $(SCENARIOS) --seed $(SEED) \
		--count 200 --toolchain clang-18,clang-23
