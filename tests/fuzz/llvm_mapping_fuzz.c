/* Decodes a coverage mapping and mends it. The input is counters and history, then the mapping. */
#include <assert.h>

#include "toolchain/llvm/mender.h"

#define COUNTERS 12

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(llvm_mender_deinit) struct llvm_mender mender = {0};
	struct cursor input = cursor_make("input", data, size);
	uint64_t counted[COUNTERS], counters[COUNTERS], history[COUNTERS];

	for (size_t i = 0; i < COUNTERS; i++) {
		counters[i] = counted[i] = cursor_uleb(&input);
		history[i] = counted[i] + cursor_uleb(&input);
	}
	if (llvm_mapping_decode(&mender.mapping, input, COUNTERS) < 0)
		return 0;

	int raised = llvm_mender_run(&mender, counters, history, LLVM_MEND_ZEROS_TOO);

	assert((raised == 1) == (memcmp(counters, counted, sizeof(counted)) != 0));
	for (size_t i = 0; i < COUNTERS; i++)
		assert(counters[i] >= counted[i]);
	return 0;
}
