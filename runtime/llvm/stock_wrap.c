/*
 * Keeps the stock runtime (LLVM's own) from writing a profile while the agent has the counters.
 *
 * A program may test by a weak reference whether it has the stock runtime. --wrap points that
 * reference at the wrapper, so this file must stay out of a link that is not instrumented. But the
 * linker must take this file before the stock runtime refers to the wrappers: the compiler puts the
 * stock runtime last, and GNU ld never returns to an earlier archive.
 *
 * So this file defines __llvm_profile_runtime, which the compiler demands from the start of an
 * instrumented link and of no other link. That displaces the stock definition, and with it the
 * constructor that starts the stock runtime. This file then does that constructor's job.
 */
#include "llvm/module.h"
#include "llvm/stock.h"

/* This reference makes the linker take values.c whenever it takes this file. */
extern const char profkeep_values_anchor;
__attribute__((used)) static const char *const values_anchor = &profkeep_values_anchor;

/*
 * Wraps a function that would create the stock profile, or add that file into the shared counters.
 * The wrapper does nothing unless the stock runtime is in charge.
 */
#define SILENCE(function)                                                                          \
	STOCK int __real_##function(void);                                                         \
	int __wrap_##function(void)                                                                \
	{                                                                                          \
		return profkeep_llvm_stock_is_in_charge() ? __real_##function() : 0;               \
	}

SILENCE(__llvm_profile_initialize)
SILENCE(__llvm_profile_initialize_file)
SILENCE(__llvm_profile_register_write_file_atexit)
SILENCE(__llvm_profile_write_file)
SILENCE(__llvm_profile_dump)

STOCK void __real___llvm_profile_reset_counters(void);

void __wrap___llvm_profile_reset_counters(void)
{
	if (profkeep_llvm_stock_is_in_charge())
		__real___llvm_profile_reset_counters();
	else
		profkeep_llvm_reset();
}

static int own_definition;
extern int __llvm_profile_runtime __attribute__((weak, alias("own_definition")));

/*
 * Starts the stock runtime, if the linker chose this file's __llvm_profile_runtime. Any other
 * definition is either the stock runtime's, which starts that runtime itself, or the program's way
 * to keep that runtime from starting.
 */
__attribute__((constructor)) static void start_stock_runtime(void)
{
	int *volatile chosen = &__llvm_profile_runtime;

	if (chosen == &own_definition)
		__wrap___llvm_profile_initialize();
}
