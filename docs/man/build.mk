# Man pages, made from each command's --help and from the public headers.

mandir = $(datadir)/man
docdir = $(datadir)/doc/profkeep

# A cross build cannot run its own command. It has pages for the commands only when given another:
# `make HELP_FROM=build/profkeep`.
IS_CROSS := $(if $(filter $(shell uname -m)-%,$(shell $(CC) -dumpmachine)),,yes)
HELP_FROM ?= $(if $(IS_CROSS),,$(BUILD)/profkeep)

MAN_COMMANDS := $(shell sed -n 's/^\tX(\([a-z]*\)).*/\1/p' userspace/cli/main.c)
MAN_PAGES := man3/libprofkeep.3 man3/libprofkeep-jit.3 \
	$(if $(HELP_FROM),man1/profkeep.1 $(MAN_COMMANDS:%=man1/profkeep-%.1))
MAN_DATE = $(shell date -u +%F -d @$${SOURCE_DATE_EPOCH:-$$(stat -c %Y Makefile)})
to_roff = awk -v version=$(VERSION) -v date=$(MAN_DATE) -f docs/man/roff.awk -f $(1)
help_to_roff = $(call to_roff,docs/man/command.awk)
HELP_INPUTS := $(BUILD)/profkeep docs/man/roff.awk docs/man/command.awk

$(BUILD)/man/man1/profkeep.1: $(HELP_INPUTS)
	$(call say,MAN,$@)
	$(Q)$(HELP_FROM) --help | $(help_to_roff) \
		-v summary='keep the coverage and PGO counters of a process tree' > $@

$(BUILD)/man/man1/profkeep-%.1: $(HELP_INPUTS)
	$(call say,MAN,$@)
	$(Q){ $(HELP_FROM) --help && $(HELP_FROM) $* --help; } | $(help_to_roff) -v command=$* > $@

$(BUILD)/man/man3/libprofkeep.3: runtime/include/profkeep/counters.h
$(BUILD)/man/man3/libprofkeep.3: SUMMARY = named counters that survive any end of a process
$(BUILD)/man/man3/libprofkeep-jit.3: runtime/include/profkeep/jit.h
$(BUILD)/man/man3/libprofkeep-jit.3: SUMMARY = describe generated code to perf and gdb
$(BUILD)/man/man3/%.3: docs/man/roff.awk docs/man/header.awk
	$(call say,MAN,$@)
	$(Q)$(call to_roff,docs/man/header.awk) -v library=$* -v summary='$(SUMMARY)' \
		-v header=$(notdir $(filter %.h,$^)) $(filter %.h,$^) > $@

all: $(MAN_PAGES:%=$(BUILD)/man/%)

GUIDES := $(wildcard README.md docs/*.md docs/*.svg docs/*.png)

.PHONY: install-docs
install: install-docs
install-docs: $(MAN_PAGES:%=$(BUILD)/man/%)
	for page in $(MAN_PAGES); do \
		install -D -m 644 $(BUILD)/man/$$page $(DESTDIR)$(mandir)/$$page || exit; done
	for guide in $(GUIDES); do install -D -m 644 $$guide $(DESTDIR)$(docdir)/$$guide || exit; done
INSTALLED += $(MAN_PAGES:%=$(mandir)/%) $(GUIDES:%=$(docdir)/%)
