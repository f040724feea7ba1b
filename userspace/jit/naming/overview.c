#include "jit/naming/overview.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/key_set.h"
#include "jit/files/dump_reader.h"

void overview_deinit(struct overview *overview)
{
	free(overview->addresses);
	range_table_deinit(&overview->code);
	forks_deinit(&overview->forks);
	recorded_files_clear(&overview->files);
	free(overview->areas);
	free(overview->timeline);
}

/* A JIT maps its jitdump for no other reason than to be recorded. It never mentions its map. */
static int expect_sources(struct store *store, const struct area *area)
{
	const char *path = area->file->path;
	char map_path[32];

	if (area->pid == (uint32_t)getpid())
		return 0;
	if (path[0] == '/' && dump_path_pid(path))
		return store_expect(store, SOURCE_DUMP, area->pid, path) ? 0 : -ENOMEM;
	if (!area->is_executable || area->file->content == CONTENT_PROGRAM)
		return 0;
	snprintf(map_path, sizeof(map_path), STORE_MAP_FORMAT, area->pid);
	return store_expect(store, SOURCE_MAP, area->pid, map_path) ? 0 : -ENOMEM;
}

static int add_area(struct overview *overview, struct store *store,
		    const struct timed_record *place, const struct perf_mapping_record *mapping)
{
	struct area area = {
		.record_offset = place->offset,
		.start = mapping->fields.address,
		.end = mapping->fields.address + mapping->fields.size,
		.time_ns = place->time_ns,
		.pid = mapping->fields.pid,
		.is_executable = mapping->fields.protection & PROT_EXEC,
		.file = recorded_files_add(&overview->files, mapping),
	};

	if (!area.file ||
	    ARRAY_RESERVE(overview->areas, overview->area_capacity, overview->area_count + 1) < 0)
		return -ENOMEM;
	overview->areas[overview->area_count++] = area;
	area.file->first_mapped_ns = MIN(area.file->first_mapped_ns, area.time_ns);
	return expect_sources(store, &area);
}

static int add_record(struct overview *overview, struct store *store, struct perf_record *record)
{
	struct timed_record place = {perf_data_origin(overview->data, record).time_ns,
				     record->offset};
	uint16_t mode = record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct perf_mapping_record mapping;
	struct perf_task task;

	if (record->header.type == PERF_DATA_FINISHED_ROUND)
		return 0;
	if (ARRAY_RESERVE(overview->timeline, overview->record_capacity,
			  overview->record_count + 1) < 0)
		return -ENOMEM;
	overview->timeline[overview->record_count++] = place;
	if (mode == PERF_RECORD_MISC_USER && perf_record_read_mapping(record, &mapping))
		return add_area(overview, store, &place, &mapping);
	if (record->header.type == PERF_RECORD_FORK &&
	    !(record->header.misc & PERF_DATA_MISC_MADE_UP_FORK) &&
	    cursor_copy(&record->body, &task, sizeof(task))) {
		task.time_ns = place.time_ns;
		return forks_add(&overview->forks, &task);
	}
	return 0;
}

static int compare_records(const void *left, const void *right)
{
	const struct timed_record *a = left, *b = right;

	if (a->time_ns != b->time_ns)
		return COMPARE(a->time_ns, b->time_ns);
	return COMPARE(a->offset, b->offset);
}

static int compare_starts(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return COMPARE(a->start, b->start);
}

/* Sorts the executable areas and joins those that touch, which is quicker than adding each. */
static int list_code(struct overview *overview)
{
	struct range_table *code = &overview->code;
	size_t count = 0;

	for (size_t i = 0; i < overview->area_count; i++) {
		struct area *area = &overview->areas[i];

		if (!area->is_executable)
			continue;
		if (ARRAY_RESERVE(code->items, code->capacity, count + 1) < 0)
			return -ENOMEM;
		code->items[count++] = (struct range){area->start, area->end, area};
	}
	array_sort_unless_sorted(code->items, count, sizeof(*code->items), compare_starts);
	for (size_t i = 0; i < count; i++) {
		struct range *last = code->count ? &code->items[code->count - 1] : NULL;

		if (last && code->items[i].start <= last->end)
			last->end = MAX(last->end, code->items[i].end);
		else
			code->items[code->count++] = code->items[i];
	}
	return 0;
}

int overview_read_records(struct overview *overview, struct store *store, struct error *error)
{
	struct cursor records = overview->data->records;
	struct perf_record record;

	while (perf_data_next(overview->data, &records, &record)) {
		if (record.header.type == PERF_DATA_HARDWARE_TRACE)
			return error_set(error, -ENOTSUP,
					 "a hardware trace does not say which code was run");
		if (add_record(overview, store, &record) < 0)
			return error_no_memory(error);
	}
	if (records.failed)
		return cursor_check(&records, error);
	array_sort_unless_sorted(overview->timeline, overview->record_count,
				 sizeof(*overview->timeline), compare_records);
	forks_sort(&overview->forks);
	return list_code(overview) < 0 ? error_no_memory(error) : 0;
}

static int compare_area_offsets(const void *key, const void *item)
{
	return COMPARE(*(const size_t *)key, ((const struct area *)item)->record_offset);
}

struct area *overview_area_of(const struct overview *overview, const struct perf_record *record)
{
	if (record->header.type != PERF_RECORD_MMAP2 || !overview->area_count)
		return NULL;
	return bsearch(&record->offset, overview->areas, overview->area_count,
		       sizeof(*overview->areas), compare_area_offsets);
}

struct visitor {
	int (*visit)(void *context, uint64_t address);
	void *context;
	int result;
};

static void offer(struct visitor *visitor, uint64_t address)
{
	if (visitor->result >= 0 && address && address < FIRST_KERNEL_ADDRESS)
		visitor->result = visitor->visit(visitor->context, address);
}

/* An unwinder looks up the call before a return address, and the address itself after a signal. */
static void offer_if_code(const struct overview *overview, struct visitor *visitor, uint64_t word)
{
	if (word < overview->code.items->start ||
	    !range_table_overlap(&overview->code, word - 1, word + 1))
		return;
	offer(visitor, word - 1);
	offer(visitor, word);
}

int overview_visit_addresses(const struct overview *overview, const struct perf_sample *sample,
			     int (*visit)(void *context, uint64_t address), void *context)
{
	struct visitor visitor = {visit, context, 0};
	struct cursor chain = sample->chain, branches = sample->branches, stack = sample->stack;
	struct perf_branch_entry branch;

	offer(&visitor, sample->ip);
	offer(&visitor, sample->program_counter);
	while (cursor_left(&chain))
		offer(&visitor, cursor_u64(&chain));
	while (cursor_copy(&branches, &branch, sizeof(branch))) {
		offer(&visitor, branch.from);
		offer(&visitor, branch.to);
	}
	if (!overview->code.count)
		return visitor.result;
	offer_if_code(overview, &visitor, sample->link_register);
	while (cursor_left(&stack))
		offer_if_code(overview, &visitor, cursor_u64(&stack));
	return visitor.result;
}

/* Neighbouring addresses would crowd the set's slots, so it holds them scrambled by an odd factor.
 */
#define SCRAMBLE 0x9e3779b97f4a7c15ULL
#define UNSCRAMBLE 0xf1de83e19937733dULL
_Static_assert(SCRAMBLE *UNSCRAMBLE == 1, "the one undoes the other");

static int add_address(void *set, uint64_t address)
{
	return key_set_add(set, __builtin_bswap64(address * SCRAMBLE));
}

static int compare_addresses(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

int overview_read_addresses(struct overview *overview)
{
	_cleanup_(key_set_deinit) struct key_set set = {0};
	struct cursor records = overview->data->records;
	struct perf_record record;
	struct perf_sample sample;

	while (perf_data_next(overview->data, &records, &record))
		if (perf_sample_read(overview->data, &record, &sample) &&
		    overview_visit_addresses(overview, &sample, add_address, &set) < 0)
			return -ENOMEM;
	overview->addresses = TAKE_PTR(set.slots);
	for (size_t i = 0; i < set.capacity; i++)
		if (overview->addresses[i])
			overview->addresses[overview->address_count++] =
				__builtin_bswap64(overview->addresses[i]) * UNSCRAMBLE;
	array_sort_unless_sorted(overview->addresses, overview->address_count, sizeof(uint64_t),
				 compare_addresses);
	return 0;
}

uint64_t overview_address_in(const struct overview *overview, uint64_t start, uint64_t end)
{
	uint64_t before = MAX(start, 1) - 1;
	size_t at = array_count_up_to(&before, overview->addresses, overview->address_count,
				      sizeof(before), compare_addresses);

	return at < overview->address_count && overview->addresses[at] < end
		       ? overview->addresses[at]
		       : 0;
}
