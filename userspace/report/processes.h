/* A directory's processes.jsonl, as a forest. */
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

struct process_record {
	uint64_t run, id, parent_id; /* UINT64_MAX for no parent */
	uint64_t pid;
	const char *line; /* as stored */
	char *command;	  /* quoted as for a shell, and printable like every name here */
	char *program;
	char *label; /* "" for none */
	char ending[32];
	enum outcome outcome;
	/* From the first start, with the pauses between appended runs left out. */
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
	uint64_t span_ns;
};

int processes_init(struct processes *processes, const struct run_dir *dir, struct error *error);
void processes_deinit(struct processes *processes);
