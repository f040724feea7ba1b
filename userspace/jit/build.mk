# `profkeep perf` writes jitdumps with the JIT library, and shares its readers.

$(BUILD)/profkeep: $(JIT_OBJECTS)
$(BUILD)/asan/libunit.a: $(JIT_SOURCES:%.c=$(BUILD)/asan/%.o)
$(BUILD)/fuzz/libfuzzed.a: $(JIT_SOURCES:%.c=$(BUILD)/fuzz/%.o)
