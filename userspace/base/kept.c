#include "base/kept.h"

#include <inttypes.h>
#include <string.h>

/* The wrapper is not linked with the library. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"

static uint64_t hash_of(const char *text)
{
	return XXH64(text, strlen(text), 0);
}

char *kept_name(enum kept_form form, const char *file, const char *source)
{
	return text_format(KEPT_FOLDER "/%d-%016" PRIx64 "-%016" PRIx64, form, hash_of(file),
			   hash_of(source));
}

char *kept_name_by_stamp(const char *path, uint32_t stamp)
{
	_cleanup_free_ char *stem = path_with_suffix(path_base_name(path), "");

	return stem ? text_format(KEPT_FOLDER "/%08x-%016" PRIx64, stamp, hash_of(stem)) : NULL;
}
