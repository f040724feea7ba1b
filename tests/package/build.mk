.PHONY: test-package
test-package: deb ## Test the Debian package, `make install` and `make uninstall`
	$(Q)$(PYTEST) tests/package $(ARGS)
