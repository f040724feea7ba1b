/* Which line of one version of a file is which line of another. */
#pragma once

#include "diff/patch.h"

struct line_map {
	/* For each line of the first version, from 1: its number in the second, or 0. */
	uint32_t *numbers;
	size_t count;	/* of the first version's lines */
	size_t matched; /* how many of them are in the second */
};

void line_map_deinit(struct line_map *map);

/*
 * Matches as many equal lines as can stay in order. It gives up on a stretch that differs in more
 * than about 16,000 lines. 0 or -ENOMEM.
 */
int line_map_match(struct line_map *map, const struct digests *from, const struct digests *to);
/* Follows the first `count` lines of a change's old side to its new side. 0 or -ENOMEM. */
int line_map_follow(struct line_map *map, const struct patch_file *file, size_t count);

/* 0 for a line that has no match, or is not in the first version. */
static inline uint32_t line_map_get(const struct line_map *map, uint32_t line)
{
	return line && line <= map->count ? map->numbers[line] : 0;
}

/* Whether two versions have half of their lines in common, which git too takes for a rename. */
static inline bool line_map_is_similar(const struct line_map *map, size_t other_count)
{
	return map->matched && 2 * map->matched >= map->count && 2 * map->matched >= other_count;
}
