#include "toolchain/llvm/lookup.h"

#include <errno.h>

/* Keys are MD5s, so only hundreds of functions of one name, or a forged file, get this far. */
#define MAX_PROBES 512

int llvm_lookup_init(struct llvm_lookup *lookup, const struct llvm_module *module)
{
	size_t size = 2;

	while (size < 2 * module->function_count)
		size *= 2;
	*lookup = (struct llvm_lookup){module, calloc(size, sizeof(*lookup->slots)), size - 1};
	if (!lookup->slots)
		return -ENOMEM;
	for (size_t function = 0; function < module->function_count; function++) {
		uint64_t hash = llvm_module_name_hash(module, function);

		for (unsigned probe = 0; probe < MAX_PROBES; probe++) {
			uint32_t *slot = &lookup->slots[(hash + probe) & lookup->mask];

			if (!*slot) {
				*slot = function + 1;
				break;
			}
		}
	}
	return 0;
}

void llvm_lookup_deinit(struct llvm_lookup *lookup)
{
	free(TAKE_PTR(lookup->slots));
}

bool llvm_lookup_next(const struct llvm_lookup *lookup, struct llvm_search *search)
{
	while (search->probes < MAX_PROBES) {
		uint32_t slot =
			lookup->slots[(search->name_hash + search->probes++) & lookup->mask];

		if (!slot)
			break;
		search->function = slot - 1;
		if (llvm_module_name_hash(lookup->module, search->function) == search->name_hash)
			return true;
	}
	return false;
}
