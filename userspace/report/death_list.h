/* The places at which the runs' processes were killed, for the HTML report. */
#pragma once

#include "report/path_rules.h"
#include "report/processes.h"

/* The processes that ended in one way at one place. */
struct death {
	const char *path; /* as a report names the source; "" when only the function is known */
	const struct killed_process *members;
	size_t count;
};

struct killed_process {
	char *path;
	const struct process_record *record;
};

struct death_list {
	struct death *items; /* by path and line */
	size_t count;
	struct killed_process *killed;
	size_t killed_count, killed_capacity;
};

struct death_sources {
	const struct run_dirs *dirs;
	const struct processes *runs; /* one for each directory; they must outlive the list */
	const struct path_rules *rules;
	const struct word_list *labels; /* only processes with these labels, if there are any */
};

/* `list` must start zeroed. Call death_list_deinit() even after a failure. */
int death_list_init(struct death_list *list, const struct death_sources *sources,
		    struct error *error);
void death_list_deinit(struct death_list *list);

/* The deaths in one source, by line. Sets *count to how many there are. */
const struct death *death_list_find(const struct death_list *list, const char *path, size_t *count);

static inline uint64_t death_line(const struct death *death)
{
	return death->members->record->death.line;
}

/* As in "SIGKILL". */
static inline const char *death_ending(const struct death *death)
{
	return death->members->record->ending;
}
