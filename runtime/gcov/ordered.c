/*
 * Linked only beside gold's ordering file. gold cannot give the counters an output section of their
 * own, so their pages lie within .bss, and this vouches that they hold nothing else.
 */
const char profkeep_gcov_is_in_bss = 1;
