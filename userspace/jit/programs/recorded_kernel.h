/*
 * The kernel that a recording was made on, and its symbols.
 *
 * perf takes the symbols from /proc/kallsyms, or from a copy of that file. A kernel lies at another
 * address after each boot, which perf makes up for by one symbol whose address it has recorded.
 * Each module moves by itself, so a module's symbols are right for one boot only.
 */
#pragma once

#include "base/buffer.h"
#include "jit/files/perf_data.h"

#define KERNEL_NAME "[kernel.kallsyms]"

struct recorded_kernel {
	struct perf_file_identity identity; /* all zeros if the recording has no build id */
	const char *reference_name;	    /* that one symbol; "" if the recording has none */
	uint64_t reference_address;
	bool is_sampled;
};

/* The result points into `data`. */
struct recorded_kernel recorded_kernel_read(struct perf_data *data);
/* Whether the machine runs that kernel now, as far as the recording can tell. */
bool recorded_kernel_is_running(const struct recorded_kernel *kernel, const struct perf_data *data);

/* The build id of the running kernel, or all zeros. */
struct perf_file_identity running_kernel_identity(void);
/* Adds the running kernel's symbols to perf's cache, unless that has them. */
void running_kernel_add_to_cache(const char *cache);

/*
 * Appends the lines of `symbols`, a text like /proc/kallsyms, that are right for the recording.
 * False if the addresses are hidden, or may be those of another kernel.
 */
bool recorded_kernel_select_symbols(const struct recorded_kernel *kernel, struct perf_data *data,
				    const char *symbols, struct buffer *out);
/* The same for the running kernel's symbols, or else those in `cache`, which may be NULL. */
bool recorded_kernel_find_symbols(const struct recorded_kernel *kernel, struct perf_data *data,
				  const char *cache, struct buffer *out);
