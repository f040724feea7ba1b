/* Reads an output directory's processes.jsonl into trees of parents and children. */
#pragma once

#include "base/buffer.h"
#include "report/run_dir.h"

enum outcome {
	OUTCOME_SUCCESS, /* or an unknown end */
	OUTCOME_FAILURE, /* an exit status other than 0 */
	OUTCOME_KILLED,
	OUTCOME_OOM,
	OUTCOME_RUNNING,
};

/* A function's highest counter, or an event's total. */
struct figure {
	char *name;
	uint64_t count;
};

struct figures {
	struct figure *items;
	size_t count;
	size_t capacity;
};

/* Where a killed process was. All are NULL if that is not known, and otherwise "" for no value. */
struct recorded_death {
	char *text;	/* as shown: "src/server.c:27 in serve" */
	char *file;	/* as the compiler recorded it; not safe to print */
	char *function; /* demangled */
	char *module;	/* its name */
	uint64_t line;
};

struct process_record {
	uint64_t run, id, parent_id; /* `parent_id` is UINT64_MAX for no parent */
	uint64_t pid;
	const char *line; /* the process's line of JSON, in the `text` of struct processes */
	/* Quoted as for a shell. Like every name here, it has been made safe to print. */
	char *command;
	char *program;
	char *label; /* "" for none */
	/* How the process ended, as shown: "exit 1", "SIGSEGV", "running" and so on. */
	char ending[32];
	enum outcome outcome;
	struct recorded_death death;
	/* Counted from the start of the first process, without the pauses between appended runs. */
	uint64_t start_ns, end_ns;
	uint64_t cpu_ns, peak_bytes; /* 0 when unknown */
	struct figures hot, events;
	struct process_record *first_child, *next_sibling;
};

struct processes {
	struct buffer text;
	struct process_record *items;
	size_t count;
	size_t capacity;
	struct process_record *first_root;
	/* The length of the whole timeline, which is the latest `end_ns`. */
	uint64_t span_ns;
};

/* `processes` must start zeroed. Call processes_deinit() even after a failure. */
int processes_init(struct processes *processes, const struct run_dir *dir, struct error *error);
void processes_deinit(struct processes *processes);
