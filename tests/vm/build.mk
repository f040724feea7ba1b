# Debian's kernels under QEMU. `make test-vm ARGS="-k 'doctor and 6.12'"` runs only those jobs.

VM_PACKAGE_6.1 := linux-image-cloud-amd64
VM_PACKAGE_6.12 := linux-image-6.12-cloud-amd64

$(BUILD)/vm/linux-%:
	$(call say,FETCH,$(VM_PACKAGE_$*))
	$(Q)tests/vm/fetch-kernel $(VM_PACKAGE_$*) $@

.PHONY: test-vm
test-vm: $(BUILD)/tests/jit/gdb_only $(BUILD)/tests/jit/leaf.o
test-vm: all $(BUILD)/vm/linux-6.1 $(BUILD)/vm/linux-6.12 ## Test on older kernels, under QEMU
	$(Q)$(PYTEST) tests/vm $(ARGS)
