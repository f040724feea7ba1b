#include "base/installation.h"

#include <libgen.h>

#include "base/cleanup.h"
#include "base/file.h"

char *installation_find_prefix(const char *file)
{
	_cleanup_free_ char *self = realpath("/proc/self/exe", NULL);

	for (int level = 0; self && level < 2; level++)
		if (file_exists_in(dirname(self), file))
			return TAKE_PTR(self);
	return NULL;
}
