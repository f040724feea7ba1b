# A small JIT that uses both libraries. It generates x86-64 code.

CALC := $(BUILD)/examples/jit/calc
CALC_PROGRAM := examples/jit/program.calc
CALC_COMPILER := examples/jit/compiler.c examples/jit/compiler.h $(JIT_ARCHIVE) \
	$(BUILD)/lib/libprofkeep.a
# Links the C files and archives among the prerequisites.
JIT_LINK = $(CC) $(BASE_CFLAGS) -I. -Iruntime/include $(CFLAGS) $(filter %.c,$^) $(filter %.a,$^) \
	-pthread $(LDFLAGS) -o $@

$(CALC): examples/jit/calc.c $(CALC_COMPILER)
	$(call say,CC,$<)
	$(Q)$(JIT_LINK)

.PHONY: demo-jit
demo-jit: $(CALC) $(BUILD)/profkeep ## Show a small JIT's code in perf and in gdb
	$(BUILD)/profkeep perf -o $(CALC).data -F 999 --call-graph dwarf,2048 -- $(CALC) $(CALC_PROGRAM)
	perf report -i $(CALC).data --stdio -q --no-children --sort symbol -g caller --percent-limit 5
	perf report -i $(CALC).data --stdio -q --no-children --sort srcline -g none --percent-limit 5
	PROFKEEP_JIT=gdb gdb -q -nx -batch -ex 'set breakpoint pending on' \
		-ex 'break program.calc:12' -ex run -ex backtrace --args $(CALC) $(CALC_PROGRAM)
