# The profkeep command, from the C files under userspace/.

USER_PACKAGES := libbpf libelf libdw zlib libmd json-c capstone
# Where its headers lie differs between systems.
CAPSTONE_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags capstone 2>/dev/null))
USER_CFLAGS = $(BASE_CFLAGS) -Iuserspace -I. -Iruntime/include -isystem $(BUILD)/bpf \
	$(CAPSTONE_CFLAGS)
USER_LIBS = $(shell $(PKG_CONFIG) --libs $(USER_PACKAGES)) -liberty -pthread
# Only the static command of `make dist` has this file.
STATIC_ACCOUNTS := userspace/base/static_accounts.c
USER_SOURCES := $(filter-out $(STATIC_ACCOUNTS) userspace/wrapper/main.c, \
	$(call find,userspace,*.c))
USER_OBJECTS := $(USER_SOURCES:%.c=$(BUILD)/%.o)

$(BUILD)/userspace/%.o: userspace/%.c | $(SKELETONS)
	$(call say,CC,$<)
	$(Q)$(CC) $(USER_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -MF $@.d -c $< -o $@

$(BUILD)/profkeep: $(USER_OBJECTS)
	$(call say,LD,$@)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(USER_LIBS) -o $@

all: $(BUILD)/profkeep

.PHONY: install-command
install: install-command
install-command: $(BUILD)/profkeep
	install -D $< $(DESTDIR)$(bindir)/profkeep
INSTALLED += $(bindir)/profkeep
