# The runtime for clang and rustc.

$(BUILD)/lib/libprofkeep-llvm.a: $(COUNTERS_OBJECTS) \
		$(patsubst %.c,$(BUILD)/static/%.o,$(wildcard runtime/llvm/*.c))
	$(archive)

# The runtime refers to the stock one only weakly, so as to link into uninstrumented programs too.
# wrap.rsp therefore asks for a symbol of the stock writer, which a weak reference would not load.
# It is an internal one, because asking also makes a program's own weak reference to it an error.
$(BUILD)/lib/profkeep/llvm.rsp: runtime/counters/wrap.rsp runtime/llvm/wrap.rsp
	$(concatenate)

# rustc puts the runtime after libc, so libc.rsp asks beforehand for what the runtime uses of it. A
# second -lc would not do: rustc has ended with -Bdynamic, even in a static link.
$(BUILD)/lib/profkeep/rust.rsp: runtime/llvm/libc.rsp
	$(concatenate)

$(call ship,lib/libprofkeep-llvm.a lib/profkeep/llvm.rsp lib/profkeep/rust.rsp)
$(call ship_template,runtime/llvm/profkeep-llvm.pc.in,lib/pkgconfig/profkeep-llvm.pc)
$(call ship_template,runtime/llvm/profkeep-rust.pc.in,lib/pkgconfig/profkeep-rust.pc)
