AUTOMAKE_OPTIONS = serial-tests
TESTS = one.sh two.sh
TESTS_ENVIRONMENT = if true; then export LETTER=e; fi; $(SHELL)
