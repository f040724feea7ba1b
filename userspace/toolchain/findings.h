/* Findings: what went wrong in a run. A loss makes the run incomplete; a note does not. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

#define FINDINGS_MAX 200
#define FINDING_MAX_PROCESSES 8

/*
 * A kind of finding. Define each as a constant beside the code that detects it, and each id only
 * once: where the same thing happens for a reason with another fix, use CAUSE_VARIANT().
 */
struct cause {
	const char *id; /* stable, for scripts: "ring-full". Read it with cause_id() */
	bool is_loss;
	const char *fix; /* what the user can do about it */
	const struct cause *variant_of;
	/* It is added once for each process, and the output begins its detail with their number. */
	bool counts_processes;
};

/* The initializer of a cause that has the id of `original`. */
#define CAUSE_VARIANT(original, loss, advice)                                                      \
	{                                                                                          \
		.is_loss = (loss), .fix = (advice), .variant_of = &(original)                      \
	}

static inline const char *cause_id(const struct cause *cause)
{
	return cause->variant_of ? cause->variant_of->id : cause->id;
}

/* The causes that more than one toolchain or source can detect. */
extern const struct cause cause_unsupported_module;
extern const struct cause cause_counted_nothing;
extern const struct cause cause_shared_with_child;
/* A function's counts contradict each other. The detail names the function. */
extern const struct cause cause_raced_counters;
/* Some counts are in the totals, but not in their process's label. Reports look for this. */
extern const struct cause cause_unattributed;

/* All findings of one cause about one module. They are folded, so that memory stays bounded. */
struct finding {
	const struct cause *cause;
	char *module; /* a path, or NULL */
	char *detail; /* of the first */
	uint64_t count;
	struct {
		int pid;
		char name[64];
	} processes[FINDING_MAX_PROCESSES];
	size_t process_count;
};

struct findings {
	struct finding items[FINDINGS_MAX];
	size_t count;
	uint64_t unlisted; /* past FINDINGS_MAX, or out of memory */
	bool any_loss;
	/* The process being worked on, which findings_add() names. 0 for none. */
	int pid;
	char process_name[64];
};

void findings_deinit(struct findings *findings);
/* Sets the process that the next findings name. */
void findings_blame(struct findings *findings, int pid, const char *name);
/* Cannot fail: what cannot be listed is still counted. */
void findings_add(struct findings *findings, const struct cause *cause, const char *module,
		  const char *format, ...) _printf_(4);
/* Adds all of `other`. */
void findings_merge(struct findings *findings, const struct findings *other);
