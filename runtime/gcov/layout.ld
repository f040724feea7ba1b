/* Pages of their own for GCC's counters, but for the kinds 3 and 4: see runtime/gcov/module.c. */
SECTIONS
{
	.profkeep_gcov :
	{
		KEEP(*(.bss.profkeep_gcov_begin))
		*(.bss.__gcov[0-25-9].*)
		KEEP(*(.bss.profkeep_gcov_end))
	}
}
INSERT AFTER .bss;
