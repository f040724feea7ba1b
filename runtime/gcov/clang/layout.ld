/* For lld: pages of their own for the counters of clang's --coverage. See module.c. */
SECTIONS
{
	.profkeep_clang_gcov :
	{
		KEEP(*(.bss.__llvm_gcov_ctq))
		*(.bss.__llvm_gcov_ctr*)
		KEEP(*(.bss.__llvm_gcov_cts))
	}
}
INSERT AFTER .bss;
