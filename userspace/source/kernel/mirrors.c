#include "source/kernel/mirrors.h"

#include <errno.h>

#include "base/cleanup.h"
#include "base/hash.h"

struct mirror {
	uint64_t space;
	struct packed packed;
	UT_hash_handle hh;
};

static void mirror_destroy(struct mirror *mirror)
{
	packed_deinit(&mirror->packed);
	free(mirror);
}

void mirrors_deinit(struct mirrors *mirrors)
{
	HASH_DESTROY(mirrors->by_space, mirror_destroy);
}

static struct mirror *find(const struct mirrors *mirrors, uint64_t space)
{
	struct mirror *mirror;

	HASH_FIND(hh, mirrors->by_space, &space, sizeof(space), mirror);
	return mirror;
}

struct packed *mirrors_get(struct mirrors *mirrors, uint64_t space)
{
	struct mirror *mirror = find(mirrors, space);

	if (!mirror && (mirror = calloc(1, sizeof(*mirror)))) {
		mirror->space = space;
		HASH_ADD(hh, mirrors->by_space, space, sizeof(space), mirror);
		if (HASH_ADD_FAILED(mirror))
			free(TAKE_PTR(mirror));
	}
	return mirror ? &mirror->packed : NULL;
}

int mirrors_inherit(struct mirrors *mirrors, const struct mirror_record *record)
{
	const struct mirror *parent = find(mirrors, record->space);

	if (!parent)
		return 0;

	struct packed *child = mirrors_get(mirrors, record->child_space);

	return child ? packed_copy(child, &parent->packed) : -ENOMEM;
}

void mirrors_drop(struct mirrors *mirrors, uint64_t space)
{
	struct mirror *mirror = find(mirrors, space);

	if (!mirror)
		return;
	HASH_DEL(mirrors->by_space, mirror);
	mirror_destroy(mirror);
}
