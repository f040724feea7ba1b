# Tests that need a whole build system, a browser, a download or a large input.

PROJECTS ?= short

.PHONY: test-projects
test-projects: all ## Test cover and the reports on whole projects; PROJECTS=full adds the long ones
	$(Q)PROJECTS=$(PROJECTS) $(PYTEST) --timeout=3600 -n auto tests/projects $(ARGS)
