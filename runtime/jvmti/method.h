/* Describes a compiled Java method in the JIT library's terms: name, lines and inlined calls. */
#pragma once

#include <profkeep/jit.h>
#include <stdbool.h>

#include "interface.h"

struct compiled_method {
	ti_env *env;
	struct ti_method *method;
	const uint8_t *code;
	uint32_t size;
	const struct ti_record *records; /* may be NULL */
	/*
	 * HotSpot notes where each piece of code came from only while an agent listens. In code
	 * from before then it has noted only the calls, and the points where a thread can stop.
	 */
	bool is_sparse;

	/* method_describe() fills in the rest. */
	struct profkeep_jit_function function;
	struct source_method *sources; /* the method and those inlined into it */
};

/*
 * Returns whether `function` has at least a name. Calls into the JVM, so hold no lock. Call
 * method_deinit() whatever the result.
 */
bool method_describe(struct compiled_method *compiled);
void method_deinit(struct compiled_method *compiled);
