# One non-recursive build. Each folder's *.mk adds to the lists and targets declared here.

VERSION := 0.1.0
PREFIX ?= /usr/local
BUILD ?= build
CFLAGS ?= -O2 -g
# $(call first_found,COMMAND...) is the first of them that exists, or else the first.
first_found = $(firstword $(shell for name in $(1); do command -v $$name && break; done) $(1))
FOUND_CLANG := $(call first_found,clang $(addprefix clang-,$(shell seq 40 -1 14)))
# Ubuntu's bpftool on PATH is a script, which works only with the tools of the running kernel.
FOUND_BPFTOOL := $(call first_found,$(wildcard /usr/lib/linux-tools/*/bpftool) bpftool /usr/sbin/bpftool)
BPF_CLANG ?= $(FOUND_CLANG)
BPFTOOL ?= $(FOUND_BPFTOOL)
PKG_CONFIG ?= pkg-config
PYTHON ?= /usr/bin/python3

bindir = $(PREFIX)/bin
libdir = $(PREFIX)/lib
includedir = $(PREFIX)/include
datadir = $(PREFIX)/share

Q := $(if $(filter 1,$(V)),,@)
say = @$(if $(Q),printf '  %-8s %s\n' '$(1)' '$(2)';) mkdir -p $(@D)
find = $(sort $(shell find $(wildcard $(1)) /dev/null -name '$(2)'))

BASE_CFLAGS = -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes \
	$(if $(WERROR),-Werror) -DPROFKEEP_VERSION='"$(VERSION)"'

# Files that `make install` creates, for `make uninstall`.
INSTALLED :=

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
MAKEFLAGS += --no-builtin-rules

.PHONY: all setup install uninstall clean help
setup: ## Install the packages that the other goals given need; alone, those of every goal
	$(Q).ci/setup $(filter-out setup,$(MAKECMDGOALS))

# The goals that come with `setup` wait for it, and then get a make of their own, on every core.
ifneq ($(filter setup,$(MAKECMDGOALS)),)
AFTER_SETUP := $(filter-out setup,$(MAKECMDGOALS))
.NOTPARALLEL:
.PHONY: $(AFTER_SETUP)
$(AFTER_SETUP): setup
	$(Q)$(MAKE) --no-print-directory $(if $(filter bench%,$@),,-j "$$(nproc)") $@
else

# The tests' own build takes minutes on one core. A -j on the command line wins over this one.
ifeq ($(MAKELEVEL) $(MAKECMDGOALS),0 test)
MAKEFLAGS += -j$(shell nproc)
endif

all: ## Build the command and the libraries

# The runtime's objects and the BPF programs wait for these checks, and all else waits for those.
$(BUILD)/requirements/runtime $(BUILD)/requirements/command:
	$(Q)CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' BPF_CLANG='$(BPF_CLANG)' BPFTOOL='$(BPFTOOL)' \
		PKG_CONFIG='$(PKG_CONFIG)' LIBRARIES='$(USER_PACKAGES)' .ci/requirements $(@F)
	$(Q)mkdir -p $(@D) && touch $@

install: all ## Install under PREFIX (and DESTDIR)

uninstall: ## Remove what install put there
	rm -f $(addprefix $(DESTDIR),$(INSTALLED))

clean: ## Remove everything generated
	rm -rf $(BUILD)

help: ## List these targets
	@sed -n 's/^\([a-z0-9-]*\):.*## \(.*\)/\1\t\2/p' $(MAKEFILE_LIST) | expand -t 20

include $(foreach folder,bpf runtime userspace examples docs tests,$(call find,$(folder),*.mk))
-include $(call find,$(filter-out $(CHROOTS),$(wildcard $(BUILD)/*)),*.o.d)
endif
