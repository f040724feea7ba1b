#include "jit/flame/call_tree.h"

#include <errno.h>
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/text.h"

#define NODE_KEY_BYTES offsetof(struct call_node, samples)
#define ELLIPSIS "\xe2\x80\xa6"

static void label_destroy(struct label *label)
{
	free(label->name);
	free(label->file);
	free(label);
}

DEFINE_CLEANUP(struct label *, label_destroy)

void call_tree_deinit(struct call_tree *tree)
{
	HASH_DESTROY(tree->nodes, free);
	HASH_DESTROY(tree->labels, label_destroy);
}

/* A copy to free(), which is valid UTF-8, on one line, and not too long; or NULL. */
static char *copy_for_show(const char *text)
{
	char *copy = strdup(text);
	size_t end = LABEL_MAX_BYTES - strlen(ELLIPSIS);

	if (!copy)
		return NULL;
	text_make_printable(copy);
	if (strlen(copy) <= LABEL_MAX_BYTES)
		return copy;
	while ((copy[end] & 0xc0) == 0x80) /* not the first byte of a character */
		end--;

	char *cut = text_format("%.*s" ELLIPSIS, (int)end, copy);

	free(copy);
	return cut;
}

const struct label *call_tree_label(struct call_tree *tree, enum label_kind kind, const char *name,
				    const char *file)
{
	XXH128_hash_t hash = XXH3_128bits_withSeed(name, strlen(name),
						   XXH3_64bits_withSeed(file, strlen(file), kind));
	const uint64_t key[] = {hash.low64, hash.high64};
	struct label *found;

	HASH_FIND_BYHASHVALUE(hh, tree->labels, key, sizeof(key), (unsigned)key[0], found);
	if (found)
		return found;

	_cleanup_(label_destroy_p) struct label *label = malloc(sizeof(*label));

	if (!label)
		return NULL;
	*label = (struct label){.kind = kind,
				.name = copy_for_show(name),
				.file = copy_for_show(file),
				.key = {key[0], key[1]}};
	if (!label->name || !label->file)
		return NULL;
	HASH_ADD_BYHASHVALUE(hh, tree->labels, key, sizeof(key), (unsigned)key[0], label);
	return HASH_ADD_FAILED(label) ? NULL : TAKE_PTR(label);
}

/* NULL when out of memory. */
static struct call_node *get_node(struct call_tree *tree, struct call_node *parent,
				  const struct label *label)
{
	struct call_node key = {.parent = parent, .label = label}, *node;
	unsigned hash = XXH3_64bits(&key, NODE_KEY_BYTES);

	HASH_FIND_BYHASHVALUE(hh, tree->nodes, &key, NODE_KEY_BYTES, hash, node);
	if (node)
		return node;
	node = malloc(sizeof(*node));
	if (!node)
		return NULL;
	*node = key;
	node->depth = parent ? parent->depth + 1 : 0;
	HASH_ADD_BYHASHVALUE(hh, tree->nodes, parent, NODE_KEY_BYTES, hash, node);
	if (!HASH_ADD_FAILED(node))
		return node;
	free(node);
	return NULL;
}

/* No callee has more samples than its caller, so a node goes together with all that is below it. */
static void drop_rare_nodes(struct call_tree *tree)
{
	tree->has_dropped_nodes = true;
	for (uint64_t limit = 1; limit && HASH_COUNT(tree->nodes) > CALL_TREE_MAX_NODES / 2;
	     limit *= 2) {
		for (struct call_node *node = tree->nodes, *next; node; node = next) {
			next = node->hh.next;
			if (node->depth && node->samples <= limit) {
				HASH_DEL(tree->nodes, node);
				free(node);
			}
		}
	}
}

int call_tree_add(struct call_tree *tree, const struct label *const *stack, size_t count,
		  uint64_t period)
{
	struct call_node *node = NULL;

	if (HASH_COUNT(tree->nodes) > CALL_TREE_MAX_NODES)
		drop_rare_nodes(tree);
	for (size_t i = count; i > 0; i--) {
		node = get_node(tree, node, stack[i - 1]);
		if (!node)
			return -ENOMEM;
		node->samples++;
		node->weight += period;
	}
	if (node)
		node->own_weight += period;
	return 0;
}
