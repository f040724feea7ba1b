#include "toolchain/gcov/sample.h"

#include <errno.h>

#include "toolchain/gcov/place.h"

/* The program can write over its note, so a note that makes no sense is ignored. */
struct gcov_sample_note gcov_sample_read_note(const struct sample *sample)
{
	struct gcov_sample_note note = {
		.sites = cursor_make("a note", sample->note, sample->note_size)};

	cursor_copy(&note.sites, &note.header, sizeof(note.header));
	note.environment = cursor_slice(&note.sites, note.header.environment_bytes);
	if (note.sites.failed || note.header.version != GCOV_NOTE_VERSION ||
	    note.header.environment_bytes > GCOV_MAX_ENVIRONMENT_BYTES)
		return (struct gcov_sample_note){0};
	return note;
}

struct slicing gcov_sample_so_far(const struct sample *sample, const struct gcov_changes *changes)
{
	struct slicing so_far = {.is_last = true};

	if (sample->slicing)
		so_far = *sample->slicing;
	so_far.has_counts |= changes->count != 0;
	so_far.highest_count = MAX(so_far.highest_count, changes->highest_arc);
	return so_far;
}

bool gcov_sample_is_doubled(const struct sample *sample)
{
	return sample->fate == SAMPLE_STOCK_WRITES && sample->before && sample->before->count &&
	       !sample->is_delivered_elsewhere;
}

/* libgcov counts a run when a process first writes a file. */
static bool is_new_run(const struct sample *sample, const struct gcov_sample_note *note,
		       bool has_changes)
{
	if (note->header.version)
		return !(note->header.flags & GCOV_NOTE_RUN_COUNTED);
	if (sample->before && sample->before->count && sample->before != sample->inherited)
		return false;
	return has_changes || sample->fate == SAMPLE_STOCK_WRITES;
}

static int add_lists(struct gcov_total *total, const struct gcov_module *module,
		     const struct sample *sample, struct cursor sites)
{
	while (cursor_left(&sites)) {
		uint64_t address = cursor_u64(&sites) - sample->bias;
		const struct gcov_array *array = gcov_module_array_at(module, address);
		struct gcov_values values;

		gcov_values_read(&values, &sites);
		if (sites.failed || !array || array->rule != GCOV_VALUES ||
		    (address - array->address) % (8UL * GCOV_SITE_WORDS))
			continue;
		if (gcov_total_add_list(total,
					array->first_counter + (address - array->address) / 8,
					&values) < 0)
			return -ENOMEM;
	}
	return 0;
}

int gcov_sample_add_to(struct gcov_total *total, const struct gcov_module *module,
		       const struct sample *sample, const struct gcov_changes *changes)
{
	struct gcov_sample_note note = gcov_sample_read_note(sample);
	int object = sample->part ? sample->part - module->base.parts : GCOV_ALL_OBJECTS;
	struct slicing whole = gcov_sample_so_far(sample, changes);

	gcov_total_add(total, changes);
	if (!whole.is_last)
		return 0;
	if (is_new_run(sample, &note, whole.has_counts))
		gcov_total_add_run(total, module, object, whole.highest_count);
	return add_lists(total, module, sample, note.sites);
}
