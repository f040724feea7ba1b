#include "jit/naming/rewrite.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "jit/files/perf_writer.h"
#include "jit/naming/counting.h"
#include "jit/naming/image_table.h"
#include "jit/naming/replay.h"
#include "jit/programs/recorded_kernel.h"

#define RECORDS_PER_ROUND 4096
/* Above the highest pid that Linux gives out. */
#define UNUSED_PID (1 << 23)

struct rewrite {
	const struct rewrite_options *options;
	const struct overview *overview;
	enum stack_method stack_method;
	struct perf_writer writer;
	struct replay replay;
	/* The present sample, and its process. */
	struct perf_sample sample;
	struct space *space;
	const struct code_function *first_frame; /* of those that have names; or NULL */
	enum named_frames named_frames;
};

/*
 * Before perf opens a file, it enters the mount namespace of the last process that mapped the file,
 * if that process still lives. The store is not there. So a process that cannot exist maps it last.
 */
static void put_stored_mapping(struct rewrite *rewrite, struct perf_mapping_record mapping,
			       struct perf_origin origin)
{
	perf_writer_put_mapping(&rewrite->writer, &mapping, &origin);
	if (!rewrite->options->has_other_mounts)
		return;
	mapping.fields.pid = mapping.fields.tid = origin.pid = origin.tid = UNUSED_PID;
	perf_writer_put_mapping(&rewrite->writer, &mapping, &origin);
}

/* `what` is the image for its table, or else one of its functions. */
static int tell(struct rewrite *rewrite, const struct image *image, struct perf_mapping fields,
		void *what)
{
	struct perf_mapping_record mapping = {PERF_RECORD_MISC_USER, fields, image->path};
	const struct perf_origin *origin = &rewrite->sample.origin;

	mapping.fields.pid = origin->pid;
	mapping.fields.tid = origin->tid;
	mapping.fields.flags = MAP_PRIVATE;
	if (!(fields.protection & PROT_EXEC))
		mapping.misc |= PERF_RECORD_MISC_MMAP_DATA;
	perf_mapping_set_identity(&mapping, &image->identity);
	put_stored_mapping(rewrite, mapping, *origin);
	return range_table_set(&rewrite->space->told, fields.address, fields.address + fields.size,
			       what);
}

/* A table's place is free in the process that made the code, but a child may have a file there. */
static bool hides_file(const struct space *space, uint64_t start, uint64_t end)
{
	for (const struct range *range; (range = range_table_overlap(&space->areas, start, end));
	     start = range->end) {
		if (recorded_file_may_be_program(((const struct area *)range->value)->file))
			return true;
		if (range->end >= end)
			break;
	}
	return false;
}

static int map_table(struct rewrite *rewrite, struct image *image)
{
	struct perf_mapping table = {.address = image->table_address,
				     .size = image->table_size,
				     .file_offset = image->table_offset,
				     .protection = PROT_READ};

	if (!table.address || image_table_is_mapped(image, &rewrite->space->told) ||
	    hides_file(rewrite->space, table.address, table.address + table.size))
		return 0;
	return tell(rewrite, image, table, image);
}

/*
 * Maps the part of the function that holds the address. Only that part is sure to be the
 * function's: it may have a newer function in its midst, as a runtime's region of stubs has, or a
 * library.
 */
static int map_function(struct rewrite *rewrite, struct code_function *function, uint64_t address)
{
	struct range part = {function->address, function->address + function->size, function};

	range_table_narrow(&rewrite->space->areas, address, &part);
	for (int kind = 0; kind < SOURCE_KINDS; kind++)
		range_table_narrow(&rewrite->space->live[kind], address, &part);

	struct perf_mapping code = {.address = part.start,
				    .size = part.end - part.start,
				    .file_offset = part.start - function->image->base,
				    .protection = PROT_READ | PROT_EXEC};

	return tell(rewrite, function->image, code, function);
}

static int map_address(void *context, uint64_t address)
{
	struct rewrite *rewrite = context;
	struct code_function *function =
		space_resolve(rewrite->space, address, rewrite->sample.origin.time_ns).function;

	if (!function)
		return 0;
	if (!rewrite->first_frame) {
		rewrite->first_frame = function;
		rewrite->named_frames = NAMED_ONE;
	} else if (function != rewrite->first_frame) {
		rewrite->named_frames = NAMED_SEVERAL;
	}
	if (rewrite->stack_method == STACKS_COPIED && map_table(rewrite, function->image) < 0)
		return -ENOMEM;
	if (range_table_get(&rewrite->space->told, address) == function)
		return 0;
	return map_function(rewrite, function, address);
}

static int report_tally(void *context, struct space *space)
{
	const struct rewrite_options *options = ((struct rewrite *)context)->options;
	_cleanup_(buffer_deinit) struct buffer paths = {0};
	struct process_tally tally = space->tally;

	if ((!tally.counts.all && !space->has_generated_code) || !options->handle_tally)
		return 0;
	for (size_t i = 0; i < space->areas.count; i++) {
		const struct area *area = space->areas.items[i].value;

		if (area->is_executable && !area->file->is_memory)
			buffer_string(&paths, area->file->path);
	}
	tally.pid = space->pid;
	tally.paths = &paths;
	return paths.failed ? -ENOMEM : options->handle_tally(options->context, &tally);
}

/*
 * perf reads /tmp/perf-PID.map for executable memory whenever it makes a report, and by then that
 * file may be another process's. Other tools would likewise look for each jitdump that is mapped.
 * The images have all that those files could add, so such mappings are no longer executable.
 */
static void put_area(struct rewrite *rewrite, const struct perf_record *record,
		     const struct area *area)
{
	const struct recorded_file *file = area->file;
	struct perf_origin origin = perf_data_origin(rewrite->overview->data, record);
	bool is_marker = dump_path_pid(file->path);
	struct perf_mapping_record mapping;

	perf_record_read_mapping(record, &mapping);
	if (file->is_memory || is_marker)
		mapping.fields.protection &= ~PROT_EXEC;
	if (is_marker)
		mapping.path = "[jitdump]";
	if (file->new_path)
		mapping.path = file->new_path;
	perf_mapping_set_identity(&mapping, &file->new_identity);
	if (file->new_path)
		put_stored_mapping(rewrite, mapping, origin);
	else
		perf_writer_put_mapping(&rewrite->writer, &mapping, &origin);
}

/*
 * A newer perf, such as 6.12, forgets a process's mappings when its main thread exits. Threads that
 * start afterwards would have no names.
 */
static bool is_early_main_exit(const struct rewrite *rewrite, const struct perf_record *record)
{
	struct cursor body = record->body;
	struct perf_task task;

	if (record->header.type != PERF_RECORD_EXIT || !cursor_copy(&body, &task, sizeof(task)))
		return false;

	const struct space *space = replay_find(&rewrite->replay, task.pid);

	return task.tid == task.pid && space && space->thread_count;
}

static int put_sample(struct rewrite *rewrite, const struct perf_record *record, uint64_t time_ns)
{
	rewrite->sample.origin.time_ns = time_ns;
	rewrite->first_frame = NULL;
	rewrite->named_frames = NAMED_NONE;
	rewrite->space = replay_get(&rewrite->replay, rewrite->sample.origin.pid, time_ns);
	if (!rewrite->space)
		return -ENOMEM;
	if (rewrite->space->has_generated_code &&
	    overview_visit_addresses(rewrite->overview, &rewrite->sample, map_address, rewrite) < 0)
		return -ENOMEM;
	if (record->header.type == PERF_RECORD_SAMPLE)
		counting_add(rewrite->space, &rewrite->sample, rewrite->stack_method,
			     rewrite->named_frames);
	perf_writer_copy(&rewrite->writer, record);
	return 0;
}

static int put_record(struct rewrite *rewrite, const struct timed_record *place)
{
	struct perf_data *data = rewrite->overview->data;
	struct perf_record record = perf_data_record_at(data, place->offset);

	if (perf_sample_read(data, &record, &rewrite->sample))
		return put_sample(rewrite, &record, place->time_ns);
	if (replay_apply(&rewrite->replay, &record, place->time_ns) < 0)
		return -ENOMEM;

	const struct area *area = overview_area_of(rewrite->overview, &record);

	if (area)
		put_area(rewrite, &record, area);
	else if (!is_early_main_exit(rewrite, &record))
		perf_writer_copy(&rewrite->writer, &record);
	return 0;
}

static void list_build_id(struct buffer *table, uint16_t mode, const char *path,
			  const struct perf_file_identity *identity)
{
	if (perf_identity_has_build_id(identity))
		perf_build_ids_add(table, &(struct perf_build_id){mode, *identity, path});
}

/* The vdso stays out: once it is listed, perf looks for it in the build-id cache alone. */
static void list_build_ids(const struct overview *overview, const struct image *images,
			   struct buffer *table)
{
	struct cursor earlier = perf_data_feature(overview->data, PERF_FEATURE_BUILD_IDS);
	struct perf_build_id entry;

	list_build_id(table, PERF_RECORD_MISC_KERNEL, KERNEL_NAME, &overview->kernel_identity);
	while (perf_build_ids_next(&earlier, &entry))
		if (entry.mode == PERF_RECORD_MISC_KERNEL)
			perf_build_ids_add(table, &entry);
	for (const struct recorded_file *file = overview->files; file; file = file->hh.next) {
		const char *path = file->new_path ? file->new_path : file->path;

		if (file->is_sampled && path[0] != '[')
			list_build_id(table, PERF_RECORD_MISC_USER, path, &file->new_identity);
	}
	for (const struct image *image = images; image; image = image->next)
		list_build_id(table, PERF_RECORD_MISC_USER, image->path, &image->identity);
}

static void rewrite_deinit(struct rewrite *rewrite)
{
	replay_deinit(&rewrite->replay);
	perf_writer_deinit(&rewrite->writer);
}

int rewrite_recording(const struct overview *overview, struct functions *functions,
		      const struct image *images, const struct rewrite_options *options,
		      struct error *error)
{
	_cleanup_(rewrite_deinit) struct rewrite rewrite = {
		.options = options,
		.overview = overview,
		.stack_method = perf_data_stack_method(overview->data),
		.replay = {overview, functions, report_tally, &rewrite, NULL},
	};
	int r = perf_writer_init(&rewrite.writer, overview->data, options->output, error);

	if (r < 0)
		return r;
	for (size_t i = 0; i < overview->record_count; i++) {
		if (put_record(&rewrite, &overview->timeline[i]) < 0)
			return error_no_memory(error);
		if ((i + 1) % RECORDS_PER_ROUND == 0)
			perf_writer_end_round(&rewrite.writer);
	}
	perf_writer_end_round(&rewrite.writer);
	if (replay_end_all(&rewrite.replay) < 0)
		return error_no_memory(error);
	list_build_ids(overview, images, &rewrite.writer.build_ids);
	return perf_writer_finish(&rewrite.writer, error);
}
