#include "toolchain/llvm/llvm.h"

#include "base/file.h"
#include "runtime/counters/protocol.h"
#include "toolchain/llvm/calls/explain.h"
#include "toolchain/llvm/lines_file.h"
#include "toolchain/llvm/module.h"
#include "toolchain/llvm/names.h"
#include "toolchain/llvm/profraw.h"
#include "toolchain/llvm/reporting.h"
#include "toolchain/llvm/stock.h"
#include "toolchain/llvm/stock_runtime.h"
#include "toolchain/llvm/tally.h"

static const struct cause out_of_value_nodes = {
	.id = "value-nodes-exhausted",
	.is_loss = false,
	.fix = "compile with a larger -mllvm -vp-counters-per-site",
};

static const char *const compile_commands[] = {
	"clang -fprofile-instr-generate -fcoverage-mapping",
	"rustc -Cinstrument-coverage",
	NULL,
};

static const char *const results[] = {
	MODULE_NAME_PATTERN ".profraw",
	MODULE_NAME_PATTERN ".lines",
	LLVM_STOCK_FILES_PATTERN,
	NULL,
};

static const char *const leftovers[] = {
	MODULE_NAME_PATTERN ".profraw" FILE_PARTIAL_SUFFIX,
	MODULE_NAME_PATTERN ".lines" FILE_PARTIAL_SUFFIX,
	LLVM_STOCK_FOLDER,
	NULL,
};

const struct toolchain toolchain_llvm = {
	.name = "llvm",
	.region_kind = REGION_LLVM,
	.reporting = &llvm_reporting,
	.stock_runtime = &llvm_stock_runtime,
	.out_of_value_nodes = &out_of_value_nodes,
	.compile_commands = compile_commands,
	.results = results,
	.leftovers = leftovers,
	.variables = (const char *const[]){[LLVM_PROFILE_FILE] = LLVM_PROFILE_VARIABLE, NULL},
	.module_create = llvm_module_create,
	.module_destroy = llvm_module_destroy,
	.module_keep = llvm_lines_file_keep,
	.read_deferred_facts = llvm_stock_read_deferred,
	.word_role = llvm_module_word_role,
	.function_of = llvm_module_function_of,
	.function_name = llvm_names_get,
	.explain_call = llvm_explain_call,
	.tally_create = llvm_tally_create,
	.tally_clone = llvm_tally_clone,
	.tally_destroy = llvm_tally_destroy,
	.tally_add = llvm_tally_add,
	.tally_load = llvm_profraw_load,
	.tally_write = llvm_profraw_write,
};
