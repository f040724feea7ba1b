# The hooks that make test harnesses name their tests; see hooks.h.

HOOKS := lib/profkeep/harness
HOOK_FILES := $(addprefix $(HOOKS)/,ctest.cmake gnu.make \
	python/sitecustomize.py python/profkeep_meson.py)
# Links to the command. A shim has a folder of its own, so that it can be on PATH alone.
HOOK_LINKS := $(HOOKS)/hook-ctest $(foreach tool,ctest cmake ninja,$(HOOKS)/$(tool)/$(tool))

$(addprefix $(BUILD)/,$(HOOK_FILES)): $(BUILD)/$(HOOKS)/%: userspace/harness/hooks/%
	$(concatenate)

# A plain file of this name keeps Python from leaving its caches in the installation.
$(BUILD)/$(HOOKS)/python/__pycache__:
	$(call say,GEN,$@)
	$(Q)touch $@

$(call ship,$(HOOK_FILES) $(HOOKS)/python/__pycache__)

$(addprefix $(BUILD)/,$(HOOK_LINKS)): | $(BUILD)/profkeep
	$(call say,LN,$@)
	$(Q)ln -sfr $(BUILD)/profkeep $@

all: $(addprefix $(BUILD)/,$(HOOK_LINKS))

.PHONY: install-hook-links
install: install-hook-links
install-hook-links: install-command
	for link in $(addprefix $(DESTDIR)$(PREFIX)/,$(HOOK_LINKS)); do \
		install -d "$${link%/*}" && ln -sfr $(DESTDIR)$(bindir)/profkeep "$$link" || exit; \
	done
INSTALLED += $(addprefix $(PREFIX)/,$(HOOK_LINKS))
