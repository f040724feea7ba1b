# The tests of sudo also run with sudo-rs wherever that is on PATH. Debian 13's runs on Debian 12.

$(BUILD)/sudo-rs/usr/bin/sudo-rs:
	$(call say,FETCH,sudo-rs)
	$(Q)tests/debian/unpack --alone trixie "$$(dpkg --print-architecture)" $(BUILD)/sudo-rs sudo-rs

.PHONY: test-sudo-rs
test-sudo-rs: all $(BUILD)/sudo-rs/usr/bin/sudo-rs ## Run the tests of sudo with Debian 13's sudo-rs
	$(Q)PATH="$(abspath $(BUILD))/sudo-rs/usr/bin:$$PATH" $(PYTEST) -k sudo-rs \
		tests/e2e/test_sudo.py tests/e2e/test_split_run.py $(ARGS)
