/*
 * The agent's access to BPF's hash maps. bpf/requests.h says why this is not libbpf's
 * bpf_map_lookup_elem() and the like. Only one thread may use these functions.
 *
 * Keys and values have the types that bpf/state.h gives each map. All return 0 or a negative errno.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "bpf/records.h"

struct tables {
	struct table_request *request;		   /* in memory that is shared with BPF */
	const struct thread_state *listed_threads; /* the same */
	const struct cell *taken_cell;		   /* the same */
	int program_fd;
	int space_list_fd;
};

/* -ENOENT when the key is not there. */
int tables_lookup(const struct tables *tables, enum table table, const void *key, void *value);
/* -EEXIST when the key is there already. */
int tables_add(const struct tables *tables, enum table table, const void *key, const void *value);
int tables_set(const struct tables *tables, enum table table, const void *key, const void *value);
int tables_delete(const struct tables *tables, enum table table, const void *key);
/* Deletes the sums of one round; see bpf/sums.h. */
int tables_delete_round(const struct tables *tables, uint32_t round);

/* Removes one of the backlog's cells. -ENOENT when it is not there. */
int tables_take_cell(const struct tables *tables, uint64_t key, struct cell *cell);

/* Lists the ids of the address spaces that have files. The caller frees `*ids`. */
int tables_list_spaces(const struct tables *tables, uint64_t **ids, size_t *count);
/*
 * Lists up to THREADS_PER_REQUEST threads of an address space, after the first `skipped`. Returns
 * how many are in `tables->listed_threads`, or a negative errno.
 */
int tables_list_threads(const struct tables *tables, uint64_t space, size_t skipped);
