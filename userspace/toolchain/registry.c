#include "toolchain/registry.h"

#include <string.h>

#include "bpf/records.h"
#include "toolchain/gcov/clang/clang.h"
#include "toolchain/gcov/gcov.h"
#include "toolchain/llvm/llvm.h"

const struct toolchain *const toolchains[] = {
	&toolchain_llvm,
	&toolchain_gcov,
	&toolchain_clang_gcov,
	NULL,
};
_Static_assert(ARRAY_SIZE(toolchains) <= MAX_MODULES_PER_FILE + 1, "BPF has a bit for each");

const struct toolchain *toolchain_named(const char *name)
{
	for (size_t i = 0; toolchains[i]; i++)
		if (!strcmp(toolchains[i]->name, name))
			return toolchains[i];
	return NULL;
}

int toolchain_index_of_region(uint32_t region_kind)
{
	for (int i = 0; toolchains[i]; i++)
		if (toolchains[i]->region_kind == region_kind)
			return i;
	return -1;
}
