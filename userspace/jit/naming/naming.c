#include "jit/naming/naming.h"

#include <errno.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "jit/naming/images.h"
#include "jit/naming/replay.h"
#include "jit/naming/sampled_programs.h"

/* A JIT that outlives the recording goes on compiling, but not for this long before we read. */
#define MAX_LATE_NS (3600 * NS_PER_S)

struct sampled_space {
	const struct space *space;
	uint64_t time_ns;
};

static int mark_used(void *context, uint64_t address)
{
	const struct sampled_space *sampled = context;
	struct resolution found = space_resolve(sampled->space, address, sampled->time_ns);

	if (!found.function) {
		if (found.area && found.area->is_executable)
			found.area->file->is_sampled = true;
		return 0;
	}
	found.function->is_used = true;
	found.function->origin->source->is_used = true;
	if (found.twin) {
		found.function->twin = found.twin;
		found.twin->origin->source->is_used = true;
	}
	return 0;
}

static int follow_record(struct replay *replay, const struct timed_record *place)
{
	const struct overview *overview = replay->overview;
	struct perf_record record = perf_data_record_at(overview->data, place->offset);
	struct perf_sample sample;

	if (!perf_sample_read(overview->data, &record, &sample))
		return replay_apply(replay, &record, place->time_ns);

	struct sampled_space sampled = {replay_get(replay, sample.origin.pid, place->time_ns),
					place->time_ns};

	return sampled.space ? overview_visit_addresses(overview, &sample, mark_used, &sampled)
			     : -ENOMEM;
}

/* Marks the functions, the sources and the files that the samples need. 0 or -ENOMEM. */
static int find_used(const struct overview *overview, struct functions *functions)
{
	_cleanup_(replay_deinit) struct replay replay = {.overview = overview,
							 .functions = functions};
	int r = 0;

	for (size_t i = 0; i < overview->record_count && r == 0; i++)
		r = follow_record(&replay, &overview->timeline[i]);
	return r;
}

/* Keeps each jitdump that named nothing for a fault of its writer's, and says what that was. */
static void report_strays(const struct overview *overview, const struct functions *functions)
{
	for (size_t i = 0; i < functions->count; i++) {
		const struct code_function *function = &functions->items[i];
		struct code_source *source = function->origin->source;
		uint64_t end_ns = overview->timeline[overview->record_count - 1].time_ns;
		bool has_time = function->time_ns && function->time_ns < end_ns + MAX_LATE_NS;

		if (source->kind != SOURCE_DUMP || source->is_used || (has_time && function->pid))
			continue;
		log_message("leaving out %s, which is now %s: %s", source->origin, source->path,
			    has_time ? "its functions have the pid 0"
				     : "its times are not CLOCK_MONOTONIC's");
		source->is_used = true;
	}
}

static bool has_sources(const struct store *store)
{
	for (const struct code_source *source = store->sources; source; source = source->hh.next)
		if (source->path)
			return true;
	return false;
}

int naming_find_functions(struct overview *overview, const struct store *store,
			  struct functions *functions, struct error *error)
{
	if (has_sources(store) && overview_read_addresses(overview) < 0)
		return error_no_memory(error);

	int r = functions_read(functions, store, overview, error);

	if (r < 0)
		return r;
	if (find_used(overview, functions) < 0)
		return error_no_memory(error);
	report_strays(overview, functions);
	return 0;
}

int naming_write(const struct overview *overview, struct functions *functions,
		 const char *directory, const struct rewrite_options *options, struct error *error)
{
	struct image *images = NULL;
	int r = images_create(functions, overview, directory, &images, error);

	if (r == 0)
		r = rewrite_recording(overview, functions, images, options, error);
	if (r < 0)
		unlink(options->output);
	images_destroy(images, r < 0);
	return r;
}

int naming_run(const struct naming_options *options, enum stack_method *stack_method,
	       struct error *error)
{
	_cleanup_(perf_data_deinit) struct perf_data data = {0};
	_cleanup_(overview_deinit) struct overview overview = {.data = &data};
	_cleanup_(functions_deinit) struct functions functions = {0};
	struct store *store = options->store;
	int r = perf_data_init(&data, options->input, error);

	if (r < 0)
		return r;
	*stack_method = perf_data_stack_method(&data);
	r = overview_read_records(&overview, store, error);
	if (r < 0)
		return r;
	store_gather(store);
	r = naming_find_functions(&overview, store, &functions, error);
	if (r < 0)
		return r;
	if (sampled_programs_keep(&overview, store, options->adds_to_cache) < 0)
		return error_no_memory(error);
	return naming_write(&overview, &functions, store->directory, &options->rewrite, error);
}
