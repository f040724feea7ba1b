# The program that stands in for compilers. It takes only what it uses of the command's code.

WRAPPER := $(BUILD)/lib/profkeep/wrapper
WRAPPER_MAIN := $(BUILD)/userspace/wrapper/main.o
WRAPPER_PARTS := $(BUILD)/userspace/wrapper/parts.a

$(WRAPPER_PARTS): $(filter $(addprefix $(BUILD)/userspace/,base/% wrapper/%),$(USER_OBJECTS))
	$(archive)

$(WRAPPER): $(WRAPPER_MAIN) $(WRAPPER_PARTS)
	$(call say,LD,$@)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(shell $(PKG_CONFIG) --libs libelf) -liberty -o $@

all: $(WRAPPER)

.PHONY: install-wrapper
install: install-wrapper
install-wrapper: $(WRAPPER)
	install -D $< $(DESTDIR)$(libdir)/profkeep/wrapper
INSTALLED += $(libdir)/profkeep/wrapper
