#include "source/kernel/tables.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static const struct {
	size_t key_bytes, value_bytes;
} sizes[TABLE_COUNT] = {
	[TABLE_GROUPS] = {sizeof(uint64_t), sizeof(struct thread_group)},
	[TABLE_SPACES] = {sizeof(uint64_t), sizeof(struct space)},
	[TABLE_MAPPINGS] = {sizeof(struct mapping_key), sizeof(struct mapping)},
	[TABLE_SEEDS] = {sizeof(uint32_t), sizeof(struct seed)},
	[TABLE_ANNOUNCED] = {sizeof(struct file_key), sizeof(uint8_t)},
	[TABLE_LAYOUTS] = {sizeof(struct file_key), sizeof(struct file_layout)},
	[TABLE_PARTS] = {sizeof(struct part_key), sizeof(struct part_entry)},
	[TABLE_SUMS] = {sizeof(struct sum_key), sizeof(struct chunk_sum)},
	[TABLE_CELLS] = {sizeof(uint64_t), sizeof(struct cell)},
};

/* Returns the request's result. `key` and `value` may be NULL. */
static int send_request(const struct tables *tables, enum table_operation operation,
			enum table table, const void *key, const void *value)
{
	struct table_request *request = tables->request;
	LIBBPF_OPTS(bpf_test_run_opts, run);

	request->operation = operation;
	request->table = table;
	if (key)
		memcpy(request->key, key, sizes[table].key_bytes);
	if (value)
		memcpy(request->value, value, sizes[table].value_bytes);

	int r = bpf_prog_test_run_opts(tables->program_fd, &run);

	return r < 0 ? r : (int)request->result;
}

int tables_lookup(const struct tables *tables, enum table table, const void *key, void *value)
{
	int r = send_request(tables, TABLE_LOOKUP, table, key, NULL);

	if (r == 0)
		memcpy(value, tables->request->value, sizes[table].value_bytes);
	return r;
}

int tables_add(const struct tables *tables, enum table table, const void *key, const void *value)
{
	return send_request(tables, TABLE_ADD, table, key, value);
}

int tables_set(const struct tables *tables, enum table table, const void *key, const void *value)
{
	return send_request(tables, TABLE_SET, table, key, value);
}

int tables_delete(const struct tables *tables, enum table table, const void *key)
{
	return send_request(tables, TABLE_DELETE, table, key, NULL);
}

int tables_take_cell(const struct tables *tables, uint64_t key, struct cell *cell)
{
	tables->request->key[0] = key;

	int r = send_request(tables, TABLE_TAKE_CELL, TABLE_COUNT, NULL, NULL);

	if (r == 0)
		*cell = *tables->taken_cell;
	return r;
}

int tables_delete_round(const struct tables *tables, uint32_t round)
{
	tables->request->key[0] = round;
	return send_request(tables, TABLE_DELETE_ROUND, TABLE_SUMS, NULL, NULL);
}

int tables_list_spaces(const struct tables *tables, uint64_t **ids, size_t *count)
{
	int listed = send_request(tables, TABLE_LIST_SPACES, TABLE_SPACES, NULL, NULL);

	if (listed <= 0)
		return listed;

	size_t size = listed * sizeof(uint64_t);
	void *list = mmap(NULL, size, PROT_READ, MAP_SHARED, tables->space_list_fd, 0);

	if (list == MAP_FAILED)
		return -errno;
	*ids = malloc(size);
	if (*ids) {
		memcpy(*ids, list, size);
		*count = listed;
	}
	munmap(list, size);
	return *ids ? 0 : -ENOMEM;
}

int tables_list_threads(const struct tables *tables, uint64_t space, size_t skipped)
{
	tables->request->key[1] = skipped;
	return send_request(tables, TABLE_LIST_THREADS, TABLE_SPACES, &space, NULL);
}
