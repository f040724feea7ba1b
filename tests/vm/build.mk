# Debian's kernels under QEMU. machines.py lists the guests, and GUESTS chooses among them:
# `make test-vm GUESTS="6.18 7-rt" ARGS="-k crowd"`.

export GUESTS SEED
VM_PYTEST = $(PYTEST) -n 2 --dist loadgroup tests/vm $(ARGS)
# pytest's status when no test is selected, as when GUESTS has none of this architecture.
VM_ALLOW_NONE = || { [ $$? = 5 ] && [ -n '$(GUESTS)' ]; }

# A build folder for testing arm64 from here: this machine's command, arm64's libraries, and cross
# compilers under the usual compilers' names.
VM_CROSS := $(abspath $(BUILD))/vm/arm64

.PHONY: test-vm test-vm-amd64 test-vm-arm64
test-vm: test-vm-amd64 test-vm-arm64 ## Test on other kernels and on arm64, under QEMU

test-vm-amd64: all $(BUILD)/tests/jit/gdb_only $(BUILD)/tests/jit/leaf.o
	$(Q)$(VM_PYTEST) $(VM_ALLOW_NONE)

test-vm-arm64: all cross-arm64
	$(Q)tests/vm/make-cross-folder $(VM_CROSS) $(abspath $(BUILD)) $(ARM64_SYSROOT)
	$(Q)PATH=$(VM_CROSS)/compilers:$$PATH PROFKEEP_VM_ARCHITECTURE=arm64 \
		PROFKEEP_VM_SYSROOT=$(ARM64_SYSROOT) \
		PROFKEEP_VM_COMMAND=$(abspath $(BUILD))/arm64-all/profkeep \
		$(subst =$(abspath $(BUILD)) ,=$(VM_CROSS) ,$(VM_PYTEST)) $(VM_ALLOW_NONE)

.PHONY: bench-vm
bench-vm: all ## Measure what the hooks cost other processes, on Linux 6.12 and 7 under QEMU
	$(Q)GUESTS='$(or $(GUESTS),6.12 7)' PROFKEEP_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests \
		$(PYTHON) -B -m vm.cost
