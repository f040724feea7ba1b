# libprofkeep-jit, static and shared.

JIT_SONAME := libprofkeep-jit.so.0
JIT_SOURCES := $(wildcard runtime/jit/*.c)
JIT_OBJECTS := $(JIT_SOURCES:%.c=$(BUILD)/%.o)
JIT_CFLAGS = $(BASE_CFLAGS) -Iruntime/include -fPIC -fvisibility=hidden -pthread $(CPPFLAGS) \
	$(CFLAGS) -fno-lto
JIT_ARCHIVE := $(BUILD)/lib/libprofkeep-jit.a

$(JIT_OBJECTS): $(BUILD)/%.o: %.c | $(BUILD)/requirements/runtime
	$(call say,CC,$<)
	$(Q)$(CC) $(JIT_CFLAGS) -MD -MP -MF $@.d -c $< -o $@

$(BUILD)/runtime/jit/gdb-shared.o: runtime/jit/gdb.c | $(BUILD)/requirements/runtime
	$(call say,CC,$< (shared))
	$(Q)$(CC) $(JIT_CFLAGS) -DJIT_SHARED -MD -MP -MF $@.d -c $< -o $@

# One object, so that internal names can be made local and never meet the program's own.
$(BUILD)/runtime/jit/profkeep-jit.o: $(JIT_OBJECTS)
	$(call say,LD,$@)
	$(Q)$(shell $(CC) -print-prog-name=ld) -r $^ -o $@
	$(Q)$(shell $(CC) -print-prog-name=objcopy) -w -G 'profkeep_jit_*' -G '__jit_debug_*' $@

$(JIT_ARCHIVE): $(BUILD)/runtime/jit/profkeep-jit.o
	$(archive)

$(BUILD)/lib/$(JIT_SONAME): $(JIT_OBJECTS:%/gdb.o=%/gdb-shared.o) runtime/jit/exports.map
	$(call say,LD,$@)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -shared -pthread $(filter %.o,$^) -o $@ \
		-Wl,-soname,$(JIT_SONAME),--version-script,runtime/jit/exports.map,-z,nodelete

$(BUILD)/lib/libprofkeep-jit.so: $(BUILD)/lib/$(JIT_SONAME)
	$(Q)ln -sf $(JIT_SONAME) $@

$(BUILD)/include/profkeep/jit.h: runtime/include/profkeep/jit.h
	$(concatenate)

JIT_SHIPPED := lib/libprofkeep-jit.a lib/$(JIT_SONAME) lib/libprofkeep-jit.so include/profkeep/jit.h
$(call ship,$(JIT_SHIPPED))
$(call ship_template,runtime/jit/profkeep-jit.pc.in,lib/pkgconfig/profkeep-jit.pc)

.PHONY: jit-library
jit-library: $(addprefix $(BUILD)/,$(JIT_SHIPPED) lib/pkgconfig/profkeep-jit.pc)
