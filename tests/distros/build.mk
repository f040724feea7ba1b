# Debian's suites in fresh chroots, which stay in $(CHROOTS) afterwards: see tests/distros/enter.

CHROOTS := $(BUILD)/chroots
DISTROS ?= 11 12 13 unstable

.PHONY: test-distros
test-distros: dist ## Try the README's commands and the tarball on each Debian in DISTROS (needs root)
	$(Q)DISTROS='$(DISTROS)' $(PYTEST) tests/distros $(ARGS)
