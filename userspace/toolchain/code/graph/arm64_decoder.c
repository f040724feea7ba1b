#include "toolchain/code/graph/arm64_decoder.h"

#include <errno.h>

#include "base/macros.h"

int arm64_decode(const uint8_t *bytes _unused_, size_t size _unused_, uint64_t address _unused_,
		 struct listing *listing _unused_)
{
	return -ENOTSUP;
}
