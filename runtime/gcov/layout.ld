/* Pages of their own for GCC's counters. The kinds 3 and 4 follow; see runtime/gcov/module.c. */
SECTIONS
{
	.profkeep_gcov :
	{
		KEEP(*(.bss.profkeep_gcov_begin))
		*(.bss.__gcov[0-25-9].*)
		KEEP(*(.bss.profkeep_gcov_end))
	}
	.profkeep_gcov_sites :
	{
		HIDDEN(profkeep_gcov_sites_begin = .);
		*(.bss.__gcov[34].*)
		HIDDEN(profkeep_gcov_sites_end = .);
	}
}
INSERT AFTER .bss;
