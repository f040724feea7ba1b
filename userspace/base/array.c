#include "base/array.h"

#include <errno.h>
#include <stdlib.h>

#include "base/macros.h"

int array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t count = MAX(MAX(wanted, *capacity * 2), 8);
	void *grown = reallocarray(*(void **)items, count, item_size);

	if (!grown)
		return -ENOMEM;
	*(void **)items = grown;
	*capacity = count;
	return 0;
}
