#include "toolchain/gcov/clang/clang.h"

#include <errno.h>

#include "runtime/counters/protocol.h"
#include "toolchain/gcov/clang/objects.h"
#include "toolchain/gcov/clang/stock.h"
#include "toolchain/gcov/explain.h"
#include "toolchain/gcov/gcov.h"
#include "toolchain/gcov/ledger.h"
#include "toolchain/gcov/metadata.h"
#include "toolchain/gcov/output.h"
#include "toolchain/gcov/reporting.h"
#include "toolchain/gcov/tally.h"

static const struct stock_dump gcda_dump = {
	.suffix = ".gcda",
	.magic = GCDA_MAGIC,
	.is_in_place = true,
	.killed_while_writing = &gcov_cause_killed_while_writing,
	.write_failed = &gcov_cause_write_failed,
	.unclear_part = &gcov_cause_unclear_object,
};
static const struct stock_runtime compiler_rt = {.name = "clang's runtime", .dump = &gcda_dump};

/* Both stock runtimes define __gcov_dump() and __gcov_fork(), and the linker keeps only one. */
static int refuse_gcc_objects(const struct elf_file *file, struct error *error)
{
	_cleanup_(gcov_module_destroy_p) struct gcov_module *other = calloc(1, sizeof(*other));
	int r = other ? gcov_metadata_read(other, file, error) : error_no_memory(error);

	if (r < 0 || !other->object_count)
		return r;
	return error_set(error, -ENOTSUP, "%s mixes objects from GCC's and clang's --coverage",
			 file->path);
}

static int module_create(const struct elf_file *file, struct module **out, struct error *error)
{
	_cleanup_(gcov_module_destroy_p) struct gcov_module *module = calloc(1, sizeof(*module));
	uint64_t registrar = 0;

	*out = NULL;
	if (!module)
		return error_no_memory(error);

	int r = clang_objects_read(module, file, &registrar, error);

	if (r < 0 || !module->array_count)
		return r;
	r = refuse_gcc_objects(file, error);
	if (r < 0)
		return r;
	r = gcov_module_number_counters(module, file->path, error);
	if (r < 0)
		return r;
	clang_stock_read(module, file, registrar);
	r = gcov_module_finish(module, file, error);
	if (r < 0)
		return r;
	module->base.toolchain = &toolchain_clang_gcov;
	module->base.lacks_runtime = !elf_file_section(file, ".profkeep_for_clang_gcov");
	*out = &TAKE_PTR(module)->base;
	return 0;
}

const struct toolchain toolchain_clang_gcov = {
	.name = "clang-gcov",
	.region_kind = REGION_CLANG_GCOV,
	.reporting = &gcov_reporting,
	.delivery = &gcov_delivery,
	.stock_runtime = &compiler_rt,
	.compile_commands = (const char *const[]){"clang --coverage", NULL},
	.results = (const char *const[]){GCOV_OUTPUT_FOLDER, NULL},
	.leftovers = (const char *const[]){NULL},
	.variables = gcov_place_variables,
	.module_create = module_create,
	.module_destroy = gcov_destroy,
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
