/* A library for LD_PRELOAD, that registers a function in a process with a JIT of its own. */
#include "expect.h"

__attribute__((constructor)) static void register_guest(void)
{
	OK(add(open_jit(PROFKEEP_JIT_GDB), "guest_function", 0x10000, NULL));
}
