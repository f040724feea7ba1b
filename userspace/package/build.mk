# The Debian package, and the demo that comes with an installation.

DEB_ARCH = $(shell dpkg-architecture -t $(shell $(CC) -dumpmachine) -q DEB_HOST_ARCH 2> /dev/null)
DEB_MAINTAINER ?= The profkeep authors

.PHONY: deb
deb: all ## Build a Debian package, in the build folder
	$(Q)rm -rf $(BUILD)/deb
	$(Q)umask 022 && $(MAKE) -s --no-print-directory install PREFIX=/usr \
		DESTDIR=$(abspath $(BUILD))/deb/debian/profkeep \
		zshcompletiondir=/usr/share/zsh/vendor-completions
	$(Q)VERSION=$(VERSION) DEB_HOST_ARCH=$(DEB_ARCH) MAINTAINER='$(DEB_MAINTAINER)' \
		STRIP=$(shell $(CC) -print-prog-name=strip) userspace/package/make-deb $(BUILD)/deb $(BUILD)

demodir = $(datadir)/profkeep/demo

.PHONY: install-demo
install: install-demo
install-demo:
	install -D -t $(DESTDIR)$(demodir) examples/demo/run
	install -m 644 -t $(DESTDIR)$(demodir) examples/demo/server.c
INSTALLED += $(demodir)/run $(demodir)/server.c

systemdunitdir = $(PREFIX)/lib/systemd/system
AGENT_UNIT := profkeep-agent@.service

.PHONY: install-unit
install: install-unit
install-unit:
	install -d $(DESTDIR)$(systemdunitdir)
	sed 's|@BINDIR@|$(bindir)|' userspace/package/$(AGENT_UNIT).in \
		> $(DESTDIR)$(systemdunitdir)/$(AGENT_UNIT)
	chmod 644 $(DESTDIR)$(systemdunitdir)/$(AGENT_UNIT)
INSTALLED += $(systemdunitdir)/$(AGENT_UNIT)
