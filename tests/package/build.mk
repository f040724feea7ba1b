.PHONY: test-package
test-package: deb dist ## Test the Debian package, the tarball, `make install` and `make uninstall`
	$(Q)$(PYTEST) tests/package $(ARGS)
