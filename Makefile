# One non-recursive build. Each folder's *.mk adds to the lists and targets declared here.

VERSION := 0.1.0
PREFIX ?= /usr/local
BUILD ?= build
CFLAGS ?= -O2 -g
BPF_CLANG ?= $(firstword $(shell command -v clang-14 clang) clang)
BPFTOOL ?= $(firstword $(shell command -v bpftool /usr/sbin/bpftool) bpftool)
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
setup: ## Install the Debian packages that the build and the tests need
	$(Q).ci/setup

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

install: all ## Install under PREFIX (and DESTDIR)

uninstall: ## Remove what install put there
	rm -f $(addprefix $(DESTDIR),$(INSTALLED))

clean: ## Remove everything generated
	rm -rf $(BUILD)

help: ## List these targets
	@sed -n 's/^\([a-z0-9-]*\):.*## \(.*\)/\1\t\2/p' $(MAKEFILE_LIST) | expand -t 20

include $(foreach folder,bpf runtime userspace examples docs tests,$(call find,$(folder),*.mk))
-include $(if $(wildcard $(BUILD)),$(call find,$(BUILD),*.o.d))
endif
