/*
 * Matching is Myers's algorithm in linear space. Think of a grid with the first version's lines
 * along x and the second's along y. A step to the right or down is an edit, and a diagonal step
 * over two equal lines is free. One search starts from each corner, and notes how far it has come
 * on each diagonal. Where the two meet, the problem falls into two smaller ones.
 */
#include "diff/line_map.h"

#include <errno.h>

#include "base/cleanup.h"
#include "base/macros.h"

#define MAX_EDITS 8192 /* for each of the two searches */
#define DIAGONALS (2 * MAX_EDITS + 3)
#define UNREACHED (-1)

struct box {
	long x, y; /* the top left corner */
	long width, height;
};

struct matching {
	const uint32_t *from, *to;
	struct line_map *map;
	/* Forwards and backwards: the furthest x from the search's corner, indexed by x - y. */
	long *furthest[2];
};

void line_map_deinit(struct line_map *map)
{
	free(TAKE_PTR(map->numbers));
}

static int line_map_init(struct line_map *map, size_t count)
{
	*map = (struct line_map){.numbers = calloc(count + 1, sizeof(uint32_t)), .count = count};
	return map->numbers ? 0 : -ENOMEM;
}

static bool is_equal(const struct matching *matching, const struct box *box, bool is_backwards,
		     long x, long y)
{
	if (is_backwards) {
		x = box->width - 1 - x;
		y = box->height - 1 - y;
	}
	return matching->from[box->x + x] == matching->to[box->y + y];
}

/* Takes one more edit onto `diagonal`, and then all the free steps. Returns the new x. */
static long advance(const struct matching *matching, const struct box *box, bool is_backwards,
		    long diagonal, long edits)
{
	const long *furthest = matching->furthest[is_backwards];
	long left = diagonal > -edits ? furthest[diagonal - 1] : UNREACHED;
	long above = diagonal < edits ? furthest[diagonal + 1] : UNREACHED;
	long x = edits ? UNREACHED : 0;

	if (left != UNREACHED && left < box->width)
		x = left + 1;
	if (above != UNREACHED && above - diagonal <= box->height)
		x = MAX(x, above);
	while (x != UNREACHED && x < box->width && x - diagonal < box->height &&
	       is_equal(matching, box, is_backwards, x, x - diagonal))
		x++;
	return x;
}

/* Cuts `box` down to the part before the point where the searches meet. False if it gave up. */
static bool find_middle(struct matching *matching, struct box *box)
{
	for (long edits = 0; edits <= MAX_EDITS; edits++) {
		for (int is_backwards = 0; is_backwards < 2; is_backwards++) {
			long other_edits = is_backwards ? edits : edits - 1;

			for (long diagonal = -edits; diagonal <= edits; diagonal += 2) {
				long x = advance(matching, box, is_backwards, diagonal, edits);
				long other = box->width - box->height - diagonal;

				matching->furthest[is_backwards][diagonal] = x;
				if (x == UNREACHED || labs(other) > other_edits ||
				    (other + other_edits) % 2 ||
				    x + matching->furthest[!is_backwards][other] < box->width ||
				    matching->furthest[!is_backwards][other] == UNREACHED)
					continue;
				box->width = is_backwards ? box->width - x : x;
				box->height =
					is_backwards ? box->height - (x - diagonal) : x - diagonal;
				return true;
			}
		}
	}
	return false;
}

static void pair(struct matching *matching, long x, long y)
{
	matching->map->numbers[x + 1] = y + 1;
	matching->map->matched++;
}

static void match_box(struct matching *matching, struct box box)
{
	for (; box.width && box.height && is_equal(matching, &box, false, 0, 0);
	     box.width--, box.height--)
		pair(matching, box.x++, box.y++);
	while (box.width && box.height && is_equal(matching, &box, true, 0, 0))
		pair(matching, box.x + --box.width, box.y + --box.height);

	struct box first = box;

	if (!box.width || !box.height || !find_middle(matching, &first))
		return;
	match_box(matching, first);
	match_box(matching, (struct box){box.x + first.width, box.y + first.height,
					 box.width - first.width, box.height - first.height});
}

int line_map_match(struct line_map *map, const struct digests *from, const struct digests *to)
{
	_cleanup_free_ long *room = malloc(sizeof(*room) * 2 * DIAGONALS);

	if (!room || line_map_init(map, from->count) < 0)
		return -ENOMEM;

	long *middle = room + DIAGONALS / 2;
	struct matching matching = {from->items, to->items, map, {middle, middle + DIAGONALS}};

	match_box(&matching, (struct box){.width = from->count, .height = to->count});
	return 0;
}

int line_map_follow(struct line_map *map, const struct patch_file *file, size_t count)
{
	const struct patch_line *next = file->lines;
	size_t left = file->line_count;
	uint32_t shift = 0;

	if (line_map_init(map, count) < 0)
		return -ENOMEM;
	for (size_t line = 1; line <= count; line++) {
		bool is_removed = false;

		for (; left && next->numbers[SIDE_OLD] <= line; next++, left--) {
			is_removed |= next->kind == PATCH_REMOVED;
			shift += (next->kind == PATCH_ADDED) - (next->kind == PATCH_REMOVED);
		}
		map->numbers[line] = is_removed ? 0 : line + shift;
		map->matched += !is_removed;
	}
	return 0;
}
