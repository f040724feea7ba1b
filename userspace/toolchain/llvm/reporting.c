#include "toolchain/llvm/reporting.h"

#include "toolchain/llvm/llvm.h"

const struct toolchain_reporting llvm_reporting = {
	.coverage_flags = "-fprofile-instr-generate -fcoverage-mapping, or -Cinstrument-coverage",
	.tally_add_counts = llvm_tally_add_counts,
};
