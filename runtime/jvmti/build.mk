# The JVMTI agent, with its own copy of the JIT library. It needs no JDK (interface.h), and loads
# with any C library (any_libc.c). So it takes no flag that could make it call into another library.
# Without -O2, makedev() is a call of glibc's.

JVM_AGENT := lib/profkeep/libprofkeep-jvm.so
JVM_AGENT_CFLAGS = $(BASE_CFLAGS) -Iruntime -Iruntime/include -fPIC -fvisibility=hidden \
	-O2 $(filter -g% -ffile-prefix-map=% -fdebug-prefix-map=%,$(CFLAGS)) -U_FORTIFY_SOURCE \
	-fno-stack-protector $(filter -mno-outline-atomics,$(COUNTERS_CFLAGS))
JVM_AGENT_OBJECTS := $(patsubst %.c,$(BUILD)/jvmti/%.o,$(wildcard runtime/jvmti/*.c) $(JIT_SOURCES))

$(JVM_AGENT_OBJECTS): $(BUILD)/jvmti/%.o: %.c | $(BUILD)/requirements/runtime
	$(call say,CC,$< (JVM agent))
	$(Q)$(CC) $(JVM_AGENT_CFLAGS) -MD -MP -MF $@.d -c $< -o $@

# The agent tells gdb nothing. Without the hook's name, `profkeep perf` puts no probe on it.
$(BUILD)/$(JVM_AGENT): $(JVM_AGENT_OBJECTS) runtime/jvmti/exports.map
	$(call say,LD,$@)
	$(Q)$(CC) -shared -nostdlib $(filter %.o,$^) -o $@ \
		-Wl,--version-script,runtime/jvmti/exports.map,--build-id,-z,nodelete,-z,now,-z,relro
	$(Q)$(shell $(CC) -print-prog-name=objcopy) -w -N '__jit_debug_*' $@

$(call ship,$(JVM_AGENT))

$(BUILD)/asan/libunit.a: $(BUILD)/asan/runtime/jvmti/history.o $(BUILD)/asan/runtime/jvmti/names.o
