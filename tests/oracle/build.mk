# Reports of large programs, compared with those of the compilers' own tools.

.PHONY: test-oracle
test-oracle: all ## Compare reports of large programs with llvm-cov's and gcov's
	$(Q)$(PYTEST) -n auto tests/oracle $(ARGS)
