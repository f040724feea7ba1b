#include "toolchain/llvm/reporting.h"

#include "toolchain/llvm/evaluation.h"
#include "toolchain/llvm/label.h"
#include "toolchain/llvm/lines_file.h"
#include "toolchain/llvm/llvm.h"
#include "toolchain/llvm/objects.h"
#include "toolchain/llvm/profdata.h"
#include "toolchain/llvm/sources.h"
#include "toolchain/llvm/stock_file.h"

static bool has_lines(struct module *module)
{
	return llvm_module_of(module)->covfun.size;
}

const struct toolchain_reporting llvm_reporting = {
	.coverage_flags = "-fprofile-instr-generate -fcoverage-mapping, or -Cinstrument-coverage",
	.objects = &llvm_objects,
	.module_store = llvm_lines_file_store,
	.module_load = llvm_lines_file_load,
	.has_lines = has_lines,
	.list_sources = llvm_sources_list,
	.tally_add_counts = llvm_tally_add_counts,
	.tally_add_stock_file = llvm_stock_file_add,
	.evaluate_tally = llvm_evaluation_of_tally,
	.evaluate_label = llvm_label_evaluate,
	.list_stretches = llvm_label_list_stretches,
	.merge_profiles = llvm_profdata_merge,
};
