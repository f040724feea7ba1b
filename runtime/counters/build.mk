# libprofkeep, and the rules that each toolchain's half of the runtime builds on.

# No calls that the source does not make, so that one archive serves glibc and musl programs.
COUNTERS_CFLAGS = $(BASE_CFLAGS) -Wno-missing-field-initializers -Iruntime -Iruntime/include \
	-fPIC -fvisibility=hidden -fno-builtin -U_FORTIFY_SOURCE -fno-stack-protector
# The agent unwinds stacks through the runtime's own functions.
COUNTERS_CFLAGS += -fasynchronous-unwind-tables
ifneq ($(findstring aarch64,$(shell $(CC) -dumpmachine)),)
COUNTERS_CFLAGS += -mno-outline-atomics
endif
COUNTERS_SOURCES := $(filter-out %_wrap.c,$(wildcard runtime/counters/*.c))
# What goes into each toolchain's archive, beside its own objects. There, nothing is exported.
COUNTERS_OBJECTS := $(patsubst %.c,$(BUILD)/static/%.o,$(wildcard runtime/counters/*.c))

$(BUILD)/static/%.o: %.c | $(BUILD)/requirements/runtime
	$(call say,CC,$<)
	$(Q)$(CC) $(CPPFLAGS) $(CFLAGS) $(COUNTERS_CFLAGS) -fno-lto -MD -MP -MF $@.d -c $< -o $@

$(BUILD)/shared/%.o: %.c | $(BUILD)/requirements/runtime
	$(call say,CC,$< (shared))
	$(Q)$(CC) $(CPPFLAGS) $(CFLAGS) $(COUNTERS_CFLAGS) -DPROFKEEP_SHARED -MD -MP -MF $@.d -c $< -o $@

# The recipe of an archive of the prerequisites, and of a linker response file made of them.
define archive
	$(call say,AR,$@)
	$(Q)rm -f $@ && $(AR) qcsD $@ $^
endef
define concatenate
	$(call say,GEN,$@)
	$(Q)cat $^ > $@
endef

$(BUILD)/lib/libprofkeep.a: $(COUNTERS_SOURCES:%.c=$(BUILD)/static/%.o)
	$(archive)

$(BUILD)/lib/libprofkeep.so.1: $(COUNTERS_SOURCES:%.c=$(BUILD)/shared/%.o) \
		runtime/counters/libprofkeep.map
	$(call say,LD,$@)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(@F),-z,nodelete,-z,defs,-z,now \
		-Wl,--version-script=$(filter %.map,$^) $(filter %.o,$^) -o $@

$(BUILD)/lib/libprofkeep.so: $(BUILD)/lib/libprofkeep.so.1
	$(Q)ln -sf $(<F) $@

$(BUILD)/include/profkeep/counters.h: runtime/include/profkeep/counters.h
	$(concatenate)

# $(call ship,FILE) builds and installs $(BUILD)/FILE as $(PREFIX)/FILE.
define ship_rules
all runtime: $(BUILD)/$(1)
install: install-$(1)
.PHONY: install-$(1)
install-$(1): $(BUILD)/$(1)
	install -d $$(DESTDIR)$$(PREFIX)/$(dir $(1))
	$(if $(filter lib/lib%.so,$(1)),cp -P,install -m 644) $$< $$(DESTDIR)$$(PREFIX)/$(1)
INSTALLED += $$(PREFIX)/$(1)
endef
ship = $(foreach file,$(1),$(eval $(call ship_rules,$(file))))

# $(call ship_template,SOURCE.in,FILE) does the same for a file that names the prefix.
fill_template = sed -e 's|@PREFIX@|$(1)|g' -e 's|@VERSION@|$(VERSION)|g'
define ship_template_rules
all runtime: $(BUILD)/$(2)
$(BUILD)/$(2): $(1) Makefile
	$$(call say,GEN,$$@)
	$$(Q)$$(call fill_template,$(abspath $(BUILD))) $$< > $$@
install: install-$(2)
.PHONY: install-$(2)
install-$(2): $(1)
	install -d $$(DESTDIR)$$(PREFIX)/$(dir $(2))
	$$(call fill_template,$$(abspath $$(PREFIX))) $$< > $$(DESTDIR)$$(PREFIX)/$(2)
INSTALLED += $$(PREFIX)/$(2)
endef
ship_template = $(eval $(call ship_template_rules,$(1),$(2)))

.PHONY: runtime
$(call ship,lib/libprofkeep.a lib/libprofkeep.so.1 lib/libprofkeep.so include/profkeep/counters.h)
$(call ship_template,runtime/counters/profkeep.pc.in,lib/pkgconfig/profkeep.pc)
