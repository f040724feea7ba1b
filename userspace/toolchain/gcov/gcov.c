#include "toolchain/gcov/gcov.h"

#include <errno.h>

#include "runtime/counters/protocol.h"
#include "toolchain/gcov/explain.h"
#include "toolchain/gcov/ledger.h"
#include "toolchain/gcov/notes.h"
#include "toolchain/gcov/output.h"
#include "toolchain/gcov/reporting.h"
#include "toolchain/gcov/stock.h"
#include "toolchain/gcov/tally.h"

#define LINK_ADVICE                                                                                \
	"a program linked with 'profkeep flags' (--gcc or --clang-gcov) does not write it itself"

const struct cause gcov_cause_killed_while_writing = {
	.id = "killed-while-writing",
	.is_loss = true,
	.fix = "check that file; " LINK_ADVICE,
};
const struct cause gcov_cause_write_failed = {
	.id = "gcda-write-failed",
	.is_loss = true,
	.fix = "delete that file, and make room for it; " LINK_ADVICE,
};
const struct cause gcov_cause_unclear_object = {
	.id = "gcda-unclear",
	.is_loss = true,
	.fix = LINK_ADVICE,
};

static const struct stock_dump gcda_dump = {
	.suffix = ".gcda",
	.magic = GCDA_MAGIC,
	.pattern_mark = '%',
	.killed_while_writing = &gcov_cause_killed_while_writing,
	.write_failed = &gcov_cause_write_failed,
	.unclear_part = &gcov_cause_unclear_object,
};

static const struct stock_runtime libgcov = {.name = "libgcov", .dump = &gcda_dump};

/* Whether it was built with -fprofile-generate, which by itself writes no notes, and has none. */
static bool is_only_for_pgo(const struct gcov_module *module)
{
	for (size_t i = 0; i < module->object_count; i++) {
		const struct gcov_object *object = &module->objects[i];
		_cleanup_(gcov_notes_destroy_p) struct gcov_notes *notes = NULL;

		if (!(object->kinds & 1U << GCOV_FIRST_RUN) ||
		    gcov_notes_find(object->path, object->stamp, &notes) != -ENOENT)
			return false;
	}
	return true;
}

static int module_create(const struct elf_file *file, struct module **out, struct error *error)
{
	struct gcov_module *module = NULL;
	int r = gcov_module_create(file, &module, error);

	if (r < 0)
		return r;
	if (module) {
		module->base.toolchain = &toolchain_gcov;
		module->base.lacks_lines = is_only_for_pgo(module);
	}
	*out = module ? &module->base : NULL;
	return 0;
}

void gcov_destroy(struct module *base)
{
	gcov_module_destroy(GCOV_MODULE(base));
}

struct word_role gcov_word_role(const struct module *base, uint64_t address)
{
	const struct gcov_module *module = GCOV_MODULE(base);
	const struct gcov_array *array = gcov_module_array_at(module, address);

	if (!array)
		return (struct word_role){.part = -1};
	return (struct word_role){.part = module->functions[array->function].object,
				  .grows = array->rule == GCOV_COUNT};
}

bool gcov_wrote_part(const struct module *base, size_t part, const uint32_t header[4])
{
	const struct gcov_module *module = GCOV_MODULE(base);
	const struct gcov_object *object = &module->objects[part];

	return header[0] == GCDA_MAGIC && header[1] == module->format.version &&
	       header[2] == object->stamp &&
	       (!module->format.has_checksum || header[3] == object->checksum);
}

bool gcov_wrote_counts(const struct module *base, size_t part, const struct buffer *file,
		       const struct snapshot *snapshot)
{
	const struct gcov_module *module = GCOV_MODULE(base);
	const struct gcov_object *object = &module->objects[part];
	struct gcda_function stored;
	struct gcda_reader reader;
	struct error ignored;

	if (gcda_reader_init(&reader, "", file, &ignored) < 0)
		return false;
	for (size_t i = 0; i < object->function_count; i++) {
		const struct gcov_array *arcs = gcov_function_array(
			module, &module->functions[object->first_function + i], GCOV_ARCS);

		if (gcda_read_function(&reader, &stored, &ignored) <= 0)
			return false;
		if (!arcs)
			continue;
		if (!(stored.kinds & 1U << GCOV_ARCS) ||
		    stored.arrays[GCOV_ARCS].size != arcs->size)
			return false;
		for (size_t at = 0; at < arcs->size; at++)
			if (gcda_word(&stored.arrays[GCOV_ARCS], at) !=
			    snapshot_read(snapshot, arcs->address + 8 * at, 8))
				return false;
	}
	return true;
}

size_t gcov_function_of(const struct module *base, uint64_t counter)
{
	const struct gcov_array *array = gcov_module_array_of(GCOV_MODULE(base), counter);

	return array ? array->function : SIZE_MAX;
}

const char *gcov_function_name(struct module *base, size_t index)
{
	struct gcov_module *module = GCOV_MODULE(base);

	if (index >= module->function_count)
		return NULL;

	const struct gcov_function *function = &module->functions[index];
	const struct gcov_notes *notes = gcov_module_notes(module, function->object);
	const struct gcov_notes_function *found =
		notes ? gcov_notes_function(notes, &function->identity) : NULL;

	return found ? found->name : NULL;
}

const struct toolchain toolchain_gcov = {
	.name = "gcov",
	.region_kind = REGION_GCOV,
	.reporting = &gcov_reporting,
	.delivery = &gcov_delivery,
	.stock_runtime = &libgcov,
	.compile_commands = (const char *const[]){"gcc --coverage", NULL},
	.results = (const char *const[]){GCOV_OUTPUT_FOLDER, NULL},
	.leftovers = (const char *const[]){NULL},
	.variables = gcov_place_variables,
	.module_create = module_create,
	.module_destroy = gcov_destroy,
	.resets_others = gcov_stock_resets_others,
	.word_role = gcov_word_role,
	.wrote_part = gcov_wrote_part,
	.wrote_counts = gcov_wrote_counts,
	.function_of = gcov_function_of,
	.function_name = gcov_function_name,
	.explain_call = gcov_explain_call,
	.tally_create = gcov_tally_create,
	.tally_clone = gcov_tally_clone,
	.tally_destroy = gcov_tally_destroy,
	.tally_add = gcov_tally_add,
	.tally_load = gcov_output_load,
	.tally_write = gcov_output_write,
};
