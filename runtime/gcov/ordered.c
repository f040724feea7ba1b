/*
 * This file is linked only together with gold's ordering file. gold cannot give the counters an
 * output section of their own, so their pages lie within .bss. This symbol tells module.c that
 * those pages nevertheless hold nothing else.
 */
const char profkeep_gcov_is_in_bss = 1;
