# Cross-builds everything for arm64, and runs the counters runtime there under qemu-user.

ARM64_SYSROOT := $(abspath $(BUILD))/arm64-sysroot
ARM64_PACKAGES := libbpf-dev libelf-dev libdw-dev zlib1g-dev libmd-dev libjson-c-dev uthash-dev \
	libxxhash-dev libiberty-dev libcapstone-dev libclang-rt-14-dev busybox-static dash mount util-linux
# The libraries must be of the same Debian release as the cross compiler.
ARM64_SUITE = $(shell . /etc/os-release && echo "$$VERSION_CODENAME")

$(ARM64_SYSROOT)/done: tests/arm64/build.mk
	$(call say,FETCH,$(@D))
	$(Q)tests/debian/unpack $(ARM64_SUITE) arm64 $(@D) $(ARM64_PACKAGES) && touch $@

.PHONY: cross-arm64 test-arm64 test-arm64-runtime
cross-arm64: $(ARM64_SYSROOT)/done ## Build everything for arm64, in arm64-all under the build folder
	+$(Q)PKG_CONFIG_LIBDIR=$(ARM64_SYSROOT)/usr/lib/aarch64-linux-gnu/pkgconfig \
		$(MAKE) -s --no-print-directory BUILD=$(BUILD)/arm64-all WERROR=1 CFLAGS=-O2 \
		CC='aarch64-linux-gnu-gcc --sysroot=$(ARM64_SYSROOT)' AR=aarch64-linux-gnu-ar all

test-arm64: test-arm64-runtime
test-arm64-runtime: cross-arm64 $(BUILD)/profkeep ## Run the counters runtime for arm64, under qemu-user
	$(Q)$(PYTEST) -n auto tests/arm64 $(ARGS)
