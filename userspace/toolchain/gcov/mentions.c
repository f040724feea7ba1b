#include "toolchain/gcov/mentions.h"

#include <errno.h>

#include "base/array.h"

#define NO_MENTION SIZE_MAX

void gcov_sources_deinit(struct gcov_sources *sources)
{
	HASH_DESTROY(sources->by_name, free);
	sources->last_used = NULL;
}

static int add_source(struct gcov_sources *sources, const char *name, struct gcov_source **out)
{
	_cleanup_free_ struct gcov_source *source = calloc(1, sizeof(*source));
	struct source_name recorded = {
		.directory = *sources->notes->directory ? sources->notes->directory : NULL,
		.path = name,
		.beside = sources->data_path,
	};

	if (!source)
		return -ENOMEM;
	source->name = name;
	source->index = HASH_COUNT(sources->by_name);

	int r = *name ? sources->sink->open_file(sources->sink, &recorded, &source->file) : 0;

	if (r < 0)
		return r;
	HASH_ADD_KEYPTR(hh, sources->by_name, name, strlen(name), source);
	if (HASH_ADD_FAILED(source))
		return -ENOMEM;
	*out = TAKE_PTR(source);
	return 0;
}

int gcov_sources_get(struct gcov_sources *sources, const char *name, const struct gcov_source **out)
{
	struct gcov_source *source = sources->last_used;

	/* The notes repeat the name for each block, and it is mostly the same. */
	if (!source || strcmp(source->name, name) != 0)
		HASH_FIND_STR(sources->by_name, name, source);
	if (!source) {
		int r = add_source(sources, name, &source);

		if (r < 0)
			return r;
	}
	*out = sources->last_used = source;
	return 0;
}

/*
 * Reads the lines up to the next 0, which are all in `source`, and sets *highest to the index of
 * the highest line's mention. A run without lines leaves *highest as it is. GCC writes such a run
 * when a block goes on in another file at the same line number, and gcov then stays on the earlier
 * line.
 */
static int read_run(struct gcov_mentions *mentions, struct cursor *body,
		    struct gcov_mention *mention, size_t *highest)
{
	uint32_t highest_line = 0;

	for (; (mention->line = cursor_u32(body)); mention->position++) {
		if (!mention->source->file) {
			*highest = NO_MENTION;
			continue;
		}
		if (ARRAY_RESERVE(mentions->items, mentions->capacity, mentions->count + 1) < 0)
			return -ENOMEM;
		if (mention->line > highest_line) {
			highest_line = mention->line;
			*highest = mentions->count;
		}
		mentions->items[mentions->count++] = *mention;
	}
	return 0;
}

/* Attaches one block's mentions, which are those from `first` on, as llvm-cov does. */
static void attach_all(struct gcov_mentions *mentions, size_t first, bool is_last_wanted)
{
	for (size_t i = first; i < mentions->count; i++) {
		struct gcov_mention *mention = &mentions->items[i];
		const struct gcov_mention *last = &mentions->items[mentions->count - 1];

		mention->attachments = 1;
		mention->branch_sets = is_last_wanted && mention->source == last->source &&
				       mention->line == last->line;
	}
}

/* The record is a block and a 0; then runs, each a name, lines and a 0; then an empty name. */
static int read_record(struct gcov_mentions *mentions, struct gcov_sources *sources,
		       struct cursor *body)
{
	struct gcov_mention mention = {.block = cursor_u32(body)};
	size_t first = mentions->count, highest = NO_MENTION;

	if (cursor_u32(body) != 0)
		return -EBADMSG;
	for (;;) {
		const char *name = gcov_notes_string(sources->notes, body);

		if (!cursor_left(body) && (body->failed || *name))
			return -EBADMSG;
		if (!cursor_left(body))
			break;

		int r = gcov_sources_get(sources, name, &mention.source);

		if (r < 0)
			return r;
		r = read_run(mentions, body, &mention, &highest);
		if (r < 0)
			return r;
		if (highest != NO_MENTION) {
			mentions->items[highest].attachments++;
			mentions->items[highest].branch_sets++;
		}
	}
	if (sources->notes->format.is_clangs)
		attach_all(mentions, first, highest != NO_MENTION);
	return 0;
}

int gcov_mentions_read(struct gcov_mentions *mentions, struct gcov_sources *sources,
		       const struct gcov_notes_function *function)
{
	struct cursor records = gcov_notes_records(sources->notes, function), body;
	int r = 0;

	mentions->count = 0;
	for (uint32_t tag; r == 0 && (tag = gcov_notes_record(sources->notes, &records, &body));)
		if (tag == GCOV_TAG_LINES)
			r = read_record(mentions, sources, &body);
	return r;
}

static int compare_mentions(const void *a, const void *b)
{
	const struct gcov_mention *left = a, *right = b;

	if (left->source != right->source)
		return COMPARE(left->source->index, right->source->index);
	if (left->line != right->line)
		return COMPARE(left->line, right->line);
	return COMPARE(left->block, right->block);
}

void gcov_mentions_sort(struct gcov_mentions *mentions)
{
	if (mentions->count)
		qsort(mentions->items, mentions->count, sizeof(*mentions->items), compare_mentions);
}
