/* Each pair of sources whose paths end alike votes for the two folders in which they differ. */
#include "report/change/base_root.h"

#include "base/path.h"
#include "base/text.h"

#define MAX_VOTERS 256

struct candidate {
	size_t votes;
	size_t tail_bytes; /* decides a tie */
	UT_hash_handle hh;
	char map[]; /* "=" for sources that have not moved */
};

struct election {
	struct candidate *candidates;
	const struct candidate *leader;
};

static void election_deinit(struct election *election)
{
	HASH_DESTROY(election->candidates, free);
}

/* NULL when out of memory. */
static char *make_map(const char *older, const char *newer, size_t tail)
{
	if (!strcmp(older, newer))
		return strdup("=");

	size_t old_head = strlen(older) - tail, new_head = strlen(newer) - tail;
	/* A map from "/" would move the system's headers too, so it takes one more component. */
	size_t more = old_head <= 1 || !new_head ? strcspn(older + old_head, "/") + 1 : 0;

	return text_format("%.*s=%.*s", (int)(old_head + more - 1), older,
			   (int)(new_head + more - 1), newer);
}

static int vote(struct election *election, const char *older, const char *newer)
{
	size_t tail = path_common_tail(older, newer);
	struct candidate *candidate;

	if (!tail)
		return 0;

	_cleanup_free_ char *map = make_map(older, newer, tail);

	if (!map)
		return -ENOMEM;
	HASH_FIND_STR(election->candidates, map, candidate);
	if (!candidate) {
		candidate = calloc(1, sizeof(*candidate) + strlen(map) + 1);
		if (!candidate)
			return -ENOMEM;
		strcpy(candidate->map, map);
		HASH_ADD_STR(election->candidates, map, candidate);
		if (HASH_ADD_FAILED(candidate)) {
			free(candidate);
			return -ENOMEM;
		}
	}
	candidate->votes++;
	candidate->tail_bytes += tail;

	const struct candidate *leader = election->leader;

	if (!leader || candidate->votes > leader->votes ||
	    (candidate->votes == leader->votes && candidate->tail_bytes > leader->tail_bytes))
		election->leader = candidate;
	return 0;
}

int base_root_find(const struct run_sources *base, const struct run_sources *present, char **map)
{
	_cleanup_(election_deinit) struct election election = {0};
	size_t step = HASH_COUNT(base->table) / MAX_VOTERS + 1, index = 0;

	*map = NULL;
	for (const struct source_facts *older = base->table; older; older = older->hh.next, index++)
		for (const struct source_facts *newer = present->table; newer && index % step == 0;
		     newer = newer->hh.next)
			if (vote(&election, older->path, newer->path) < 0)
				return -ENOMEM;
	if (!election.leader)
		return -ENOENT;
	if (!strcmp(election.leader->map, "="))
		return 0;
	*map = strdup(election.leader->map);
	return *map ? 0 : -ENOMEM;
}
