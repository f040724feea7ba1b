bashcompletiondir = $(datadir)/bash-completion/completions
zshcompletiondir = $(datadir)/zsh/site-functions

.PHONY: install-completion
install: install-completion
install-completion:
	install -D -m 644 userspace/cli/completion/profkeep.bash $(DESTDIR)$(bashcompletiondir)/profkeep
	install -D -m 644 userspace/cli/completion/profkeep.zsh $(DESTDIR)$(zshcompletiondir)/_profkeep
INSTALLED += $(bashcompletiondir)/profkeep $(zshcompletiondir)/_profkeep
