#include "report/change/placement.h"

#include "base/path.h"
#include "base/text.h"
#include "report/project_root.h"
#include "toolchain/source_path.h"

struct search {
	struct patch *patch;
	const char *tree;
	const struct run_sources *sources;
	bool is_local; /* the run has sources in `tree` */
	struct root *roots;
	struct digests version;
};

/* A folder of the run at which the change's paths may start, and the evidence for that. */
struct root {
	size_t named;	/* how many files have a source there */
	size_t fitting; /* how many of those sources have the change's lines */
	size_t dropped; /* how many components their paths had to lose */
	bool is_tree;
	UT_hash_handle hh;
	char path[];
};

struct match {
	const struct source_facts *source; /* NULL for no match */
	unsigned dropped;
	bool fits;
};

static void search_deinit(struct search *search)
{
	HASH_DESTROY(search->roots, free);
	digests_deinit(&search->version);
}

/* `path` without its first `count` components, or NULL if it has no more than that. */
static const char *drop_components(const char *path, unsigned count)
{
	for (; path && count; count--) {
		path = strchr(path, '/');
		path = path ? path + 1 : NULL;
	}
	return path;
}

/* How many components `path` must lose to name a file in the tree; or else -1. */
static int find_in_tree(const struct search *search, const struct patch_file *file,
			const char *path)
{
	for (unsigned count = 0; path && count <= file->prefix_depth; count++) {
		_cleanup_free_ char *joined = path_join(search->tree, path);

		if (joined && access(joined, F_OK) == 0)
			return count;
		path = drop_components(path, 1);
	}
	return -1;
}

/* 1 if the source has lines of either side, and no other in their place; 0 if not; or -ENOMEM. */
static int fits(struct search *search, const struct patch_file *file,
		const struct source_facts *source)
{
	int r = run_source_version(source, true, &search->version);

	for (int side = 0; r > 0 && side < SIDES; side++) {
		struct patch_fit fit = patch_file_fit(file, side, &search->version, false);

		if (fit.equal_lines && !fit.first_difference)
			return 1;
	}
	return MIN(r, 0);
}

static int find_source(const struct search *search, const struct root *root, const char *path,
		       const struct source_facts **out)
{
	_cleanup_free_ char *joined = path_join(root->path, path);

	if (!joined)
		return -ENOMEM;
	*out = source_facts_find(search->sources->table, joined);
	if (*out || !root->is_tree)
		return 0;

	/* A folder of the tree can be a link, but a changed link is not its target. */
	_cleanup_free_ char *folder = path_join(joined, "..");
	_cleanup_free_ char *real = folder ? source_path_canonical(folder) : NULL;
	_cleanup_free_ char *other = real ? path_join(real, path_base_name(joined)) : NULL;

	*out = other ? source_facts_find(search->sources->table, other) : NULL;
	return other ? 0 : -ENOMEM;
}

/* Improves `best` with the sources that one of a file's paths can stand for. */
static int match_path(struct search *search, const struct root *root, const struct patch_file *file,
		      const char *path, struct match *best)
{
	for (unsigned dropped = 0; drop_components(path, dropped) && !best->fits; dropped++) {
		struct match match = {.dropped = dropped};
		bool is_deep = dropped > file->prefix_depth;

		if (find_source(search, root, drop_components(path, dropped), &match.source) < 0)
			return -ENOMEM;
		if (!match.source ||
		    (is_deep && search->is_local && find_in_tree(search, file, path) >= 0))
			continue;

		int r = fits(search, file, match.source);

		if (r < 0)
			return r;
		match.fits = r;
		if (match.fits || (!best->source && !is_deep))
			*best = match;
	}
	return 0;
}

static int match_file(struct search *search, const struct root *root, const struct patch_file *file,
		      struct match *best)
{
	int r = 0;

	*best = (struct match){0};
	if (file->paths[SIDE_NEW])
		r = match_path(search, root, file, file->paths[SIDE_NEW], best);
	if (r == 0 && file->paths[SIDE_OLD] && !file->is_copy)
		r = match_path(search, root, file, file->paths[SIDE_OLD], best);
	return r;
}

/* Adds the root that is the first `length` bytes of `path`, and weighs it, unless it is known. */
static int add_root(struct search *search, const char *path, size_t length)
{
	struct root *root;

	HASH_FIND(hh, search->roots, path, length, root);
	if (root)
		return 0;
	root = calloc(1, sizeof(*root) + length + 1);
	if (!root)
		return -ENOMEM;
	memcpy(root->path, path, length);
	root->is_tree = !search->roots;
	HASH_ADD_STR(search->roots, path, root);
	if (HASH_ADD_FAILED(root)) {
		free(root);
		return -ENOMEM;
	}
	for (size_t i = 0; i < search->patch->file_count; i++) {
		struct match match;

		if (match_file(search, root, &search->patch->files[i], &match) < 0)
			return -ENOMEM;
		root->named += match.source != NULL;
		root->fitting += match.fits;
		root->dropped += match.dropped;
	}
	return 0;
}

/* Adds the root of each source whose path ends like `path`, which may be NULL. */
static int add_roots_of(struct search *search, const char *path)
{
	for (const struct source_facts *source = search->sources->table; path && source;
	     source = source->hh.next) {
		size_t tail = path_common_tail(path, source->path);
		size_t head = strlen(source->path) - tail;

		/* The root keeps no final slash, unless it is "/". */
		if (tail && add_root(search, source->path, head - (head > 1)) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* Positive if `a` is the better root. */
static int compare_roots(const struct root *a, const struct root *b)
{
	if (a->fitting != b->fitting)
		return COMPARE(a->fitting, b->fitting);
	if ((a->is_tree && a->named) != (b->is_tree && b->named))
		return a->is_tree ? 1 : -1;
	if (a->named != b->named)
		return COMPARE(a->named, b->named);
	return COMPARE(b->dropped, a->dropped);
}

static int choose_root(struct search *search, const struct root **out, struct error *error)
{
	const struct patch *patch = search->patch;
	const struct root *rival = NULL;

	if (add_root(search, search->tree, strlen(search->tree)) < 0)
		return error_no_memory(error);
	*out = search->roots;
	/* The usual case needs no search. */
	if ((*out)->fitting && !(*out)->dropped)
		return 0;
	for (size_t i = 0; i < patch->file_count; i++)
		for (int side = 0; side < SIDES; side++)
			if (add_roots_of(search, patch->files[i].paths[side]) < 0)
				return error_no_memory(error);
	for (const struct root *root = (*out)->hh.next; root; root = root->hh.next) {
		int order = compare_roots(root, *out);

		if (!root->named || (search->is_local && !root->fitting) || order < 0)
			continue;
		rival = order == 0 ? root : NULL;
		if (order > 0)
			*out = root;
	}
	if (rival)
		return error_set(
			error, -EINVAL,
			"the change fits the sources under %s as well as those under %s; name "
			"the right folder with --root, or join the two with --path-map",
			(*out)->path, rival->path);
	return 0;
}

static int place_file(struct search *search, const struct root *root, struct patch_file *file)
{
	struct match match;

	if (match_file(search, root, file, &match) < 0 ||
	    (match.source && !(file->source = strdup(match.source->path))))
		return -ENOMEM;
	if (!match.source) {
		int dropped = find_in_tree(search, file, patch_file_path(file));

		match.dropped = dropped < 0 ? file->prefix_depth : (unsigned)dropped;
	}
	for (int side = 0; side < SIDES; side++) {
		const char *rest = drop_components(file->paths[side], match.dropped);

		if (rest)
			memmove(file->paths[side], rest, strlen(rest) + 1);
	}
	file->prefix_depth = 0;
	return 0;
}

int placement_find(struct patch *patch, const char *tree, const struct run_sources *sources,
		   struct error *error)
{
	_cleanup_(search_deinit) struct search search = {patch, tree, .sources = sources};
	const struct root *root;

	for (const struct source_facts *source = sources->table; source; source = source->hh.next)
		search.is_local |=
			*source->path == '/' && project_root_relative(tree, source->path);

	int r = choose_root(&search, &root, error);

	for (size_t i = 0; r == 0 && i < patch->file_count; i++)
		if (place_file(&search, root, &patch->files[i]) < 0)
			return error_no_memory(error);
	return r;
}

const char *placement_relative(const struct patch_file *example, const char *source)
{
	size_t tail = 0;

	for (int side = 0; side < SIDES; side++)
		if (example->paths[side])
			tail = MAX(tail, path_common_tail(example->source, example->paths[side]));

	size_t root = strlen(example->source) - tail;

	return strncmp(source, example->source, root) == 0 ? source + root : NULL;
}
