# A tarball that runs wherever it is unpacked: a static command, with the runtime beside it.

DIST_NAME = profkeep-$(VERSION)-$(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))-linux
STATIC_LIBS = $(shell $(PKG_CONFIG) --static --libs $(USER_PACKAGES)) -liberty -pthread

# The whole command as one object. It is shipped too, so that a user can link other libraries.
$(BUILD)/dist/profkeep.o: $(USER_OBJECTS) $(JIT_OBJECTS) $(STATIC_ACCOUNTS:%.c=$(BUILD)/%.o)
	$(call say,LD,$@)
	$(Q)$(CC) -r -nostdlib -Wl,--strip-debug,--wrap=getpwnam,--wrap=getpwuid,--wrap=initgroups \
		$^ -o $@

# glibc warns of each function that would load its plug-ins. $(STATIC_ACCOUNTS) replaces them.
$(BUILD)/dist/profkeep: $(BUILD)/dist/profkeep.o
	$(call say,LD,$@ (static))
	$(Q)$(CC) $(LDFLAGS) -static-pie -s -Wl,--fatal-warnings,--trace $< $(STATIC_LIBS) -o $@ \
		> $@.inputs

$(BUILD)/dist/wrapper.o: $(BUILD)/userspace/wrapper/main.o $(BUILD)/userspace/wrapper/parts.a
	$(call say,LD,$@)
	$(Q)$(CC) -r -nostdlib -Wl,--strip-debug $^ -o $@

$(BUILD)/dist/wrapper: $(BUILD)/dist/wrapper.o
	$(call say,LD,$@ (static))
	$(Q)$(CC) $(LDFLAGS) -static-pie -s -Wl,--fatal-warnings $^ $(STATIC_LIBS) -o $@

.PHONY: dist
dist: all $(BUILD)/dist/wrapper $(BUILD)/dist/profkeep ## Build a relocatable tarball with a static command, in the build folder
	$(Q)rm -rf $(BUILD)/dist/stage
	$(Q)umask 022 && $(MAKE) -s --no-print-directory install PREFIX=/$(DIST_NAME) \
		DESTDIR=$(abspath $(BUILD))/dist/stage
	$(Q)STATIC_LIBS='$(STATIC_LIBS)' STRIP=$(shell $(CC) -print-prog-name=strip) \
		userspace/package/make-dist $(BUILD)/dist $(DIST_NAME) $(BUILD)/$(DIST_NAME).tar.gz
