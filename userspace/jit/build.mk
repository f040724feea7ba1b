# `profkeep perf` writes jitdumps with the JIT library, and shares its readers.

$(BUILD)/profkeep: $(JIT_OBJECTS)
$(BUILD)/asan/libunit.a: $(JIT_SOURCES:%.c=$(BUILD)/asan/%.o)
$(BUILD)/fuzz/libfuzzed.a: $(JIT_SOURCES:%.c=$(BUILD)/fuzz/%.o)

# picture.c embeds these files with .incbin, which the compiler's lists of dependencies leave out.
FLAME_ASSETS := userspace/jit/flame/assets
$(foreach kind,$(BUILD) $(BUILD)/asan $(BUILD)/fuzz,$(kind)/userspace/jit/flame/picture.o): \
	$(FLAME_ASSETS)/flame.css $(FLAME_ASSETS)/flame.js
