/* Where libgcov's functions and variables are in a file, with or without its symbols. */
#pragma once

#include "toolchain/code/code.h"
#include "toolchain/gcov/module.h"

/* Addresses in the file. A field is 0 when the file does not have that function or variable. */
struct libgcov {
	uint64_t root;	    /* __gcov_root: this module's objects, and whether they are dumped */
	uint64_t master;    /* __gcov_master: the list of roots */
	uint64_t reset_all; /* __gcov_reset_int, which `reset` and `fork` call */
	uint64_t reset;	    /* __gcov_reset */
	uint64_t exit;	    /* __gcov_exit, which dumps this module as it ends */
	uint64_t fork;	    /* __gcov_fork */
	uint64_t reset_wrapper;		    /* what profkeep's runtime puts around `reset` */
	uint64_t execs[GCOV_EXEC_WRAPPERS]; /* __gcov_execl and its kin; only with symbols */
	bool is_named; /* all this came from symbols, not from searching the code */
};

/* False when the file has libgcov in a form that is not recognised. */
bool libgcov_find(struct code *code, const struct gcov_module *module, struct libgcov *out);
/* Whether a function has counters of its own. */
bool libgcov_is_instrumented(struct code *code, const struct gcov_module *module,
			     struct function function);
/* Whether a function is an exec wrapper, which dumps, calls exec, and resets if that fails. */
bool libgcov_is_exec_wrapper(struct code *code, const struct gcov_module *module,
			     const struct libgcov *libgcov, struct function function);
