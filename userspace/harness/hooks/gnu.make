# Read by GNU make before any makefile, since the variable MAKEFILES names it. It gives each of
# Automake's tests its own name, in the variable PROFKEEP_TEST, and changes no other makefile.

# Makefiles find themselves by MAKEFILE_LIST, and a catch-all rule would try to remake this file.
profkeep_self := $(lastword $(MAKEFILE_LIST))
MAKEFILE_LIST := $(filter-out $(profkeep_self),$(MAKEFILE_LIST))
$(profkeep_self): ;

# A make that is itself part of a test keeps that test's name.
ifeq ($(value PROFKEEP_TEST),)

# $(call profkeep_name,VARIABLE) is shell code that exports the test named in that shell variable.
profkeep_directory = $(filter-out ./ /,$(value subdir)/)
profkeep_name = PROFKEEP_TEST='$(profkeep_directory)'"$$$(1)"; export PROFKEEP_TEST;

# The parallel harness makes a .log file of each test. This part of its recipe sets `f` to the
# test's name. TESTS_ENVIRONMENT would not do: a project may set it, and end it with a command.
%.log: private am__vpath_adj += $(call profkeep_name,f)

# The serial harness has a loop over `tst`, in which TESTS_ENVIRONMENT is the only variable before
# the test. make can only append to a variable that it has yet to read, so this prepends later:
# when the recipe expands am__tty_colors, just before the loop.
define profkeep_prepend
profkeep_environment := $$(call profkeep_name,tst) $$(TESTS_ENVIRONMENT)
override TESTS_ENVIRONMENT = $$(profkeep_environment)
endef
check-TESTS: private am__tty_colors += $(eval $(profkeep_prepend))

endif

# CMake's makefiles run ctest by its absolute path, which passes the shim by. They also start two
# makes for each target, with the goals below, and those need not search the build tree again.
ifneq ($(wildcard CMakeCache.txt CTestTestfile.cmake),)
ifeq ($(filter %/depend %/build,$(value MAKECMDGOALS)),)
$(shell '$(dir $(profkeep_self))hook-ctest')
endif
endif
