#include "collect/code_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>

#include "base/file.h"
#include "collect/catalog.h"
#include "collect/keeping.h"
#include "toolchain/code/delays.h"

#define MAX_HELD_FILES 16
#define MAX_PARSED_FILES 4
#define MIN_TRIMMED_FILE_BYTES (32 << 20)

enum holding {
	HELD_OPEN,
	HELD_AS_COPY,
	HELD_BRIEFLY, /* until code_cache_rest() */
};

struct held_code {
	const struct binary *binary;
	int fd;
	enum holding holding;
	/* The remaining fields are filled in when they are first needed. */
	struct elf_file *elf;
	struct code code;
	bool has_code;
	struct debug_info *debug;
	bool has_sought_debug;
	bool has_trimmed; /* the heap, after the first call that needed every index */
	struct held_code *next;
};

struct known_call {
	struct call_key {
		const struct binary *binary;
		uint64_t address;
		uint32_t index;
		uint16_t is_in_call;
		uint8_t has_selector, selector;
	} key;
	enum call_verdict verdict;
	struct counts adjustments;
	UT_hash_handle hh;
};

struct known_selector {
	struct selector_key {
		const struct binary *binary;
		uint64_t address;
	} key;
	struct graph_selector selector;
	UT_hash_handle hh;
};

static void forget_parsed(struct held_code *held)
{
	debug_info_destroy(TAKE_PTR(held->debug));
	if (held->has_code)
		code_deinit(&held->code);
	if (held->elf)
		elf_file_destroy(TAKE_PTR(held->elf));
	held->has_code = held->has_sought_debug = false;
}

static void release(struct code_cache *cache, struct held_code *held)
{
	LL_DELETE(cache->held, held);
	forget_parsed(held);
	close(held->fd);
	free(held);
}

static void known_call_destroy(struct known_call *call)
{
	counts_deinit(&call->adjustments);
	free(call);
}
DEFINE_CLEANUP(struct known_call *, known_call_destroy)

void code_cache_deinit(struct code_cache *cache)
{
	while (cache->held)
		release(cache, cache->held);
	HASH_DESTROY(cache->calls, known_call_destroy);
	HASH_DESTROY(cache->selectors, free);
}

static void trim(struct code_cache *cache)
{
	struct held_code *held, *next;
	size_t count = 0, parsed = 0;

	LL_FOREACH_SAFE(cache->held, held, next) {
		if (++count > MAX_HELD_FILES)
			release(cache, held);
		else if (held->elf && ++parsed >= MAX_PARSED_FILES)
			forget_parsed(held);
	}
}

/* Takes over `fd`, which may be negative. NULL on failure. */
static struct held_code *add(struct code_cache *cache, const struct binary *binary, int fd,
			     enum holding holding)
{
	struct held_code *held = fd < 0 ? NULL : calloc(1, sizeof(*held));

	if (!held) {
		cleanup_close(&fd);
		return NULL;
	}
	*held = (struct held_code){.binary = binary, .fd = fd, .holding = holding};
	LL_PREPEND(cache->held, held);
	trim(cache);
	return held;
}

static bool is_file_of(const struct binary *binary, int fd)
{
	struct identity identity;

	return identity_read(fd, &identity) &&
	       !memcmp(&identity.key.file, &binary->key.file, sizeof(identity.key.file)) &&
	       identity.key.generation == binary->key.generation;
}

void code_cache_hold(struct code_cache *cache, const struct binary *binary, int fd, int output_fd)
{
	if (keeping_may_stay_open(fd, output_fd)) {
		add(cache, binary, fcntl(fd, F_DUPFD_CLOEXEC, 0), HELD_OPEN);
		return;
	}

	_cleanup_close_ int copy = keeping_copy(fd, binary->file.size);

	if (is_file_of(binary, fd))
		add(cache, binary, TAKE_FD(copy), HELD_AS_COPY);
}

void code_cache_rest(struct code_cache *cache)
{
	struct held_code *held, *next;

	LL_FOREACH_SAFE(cache->held, held, next)
		if (held->holding == HELD_BRIEFLY)
			release(cache, held);
}

static struct held_code *find_by_path(struct code_cache *cache, const struct binary *binary)
{
	_cleanup_close_ int path_fd = open(binary->path, O_PATH | O_CLOEXEC);
	struct identity identity;

	/* Opening a FIFO or a device could wait, or do harm. */
	if (!identity_read(path_fd, &identity))
		return NULL;

	int fd = file_reopen(path_fd, O_RDONLY);

	return add(cache, binary, fd,
		   keeping_may_stay_open(fd, AT_FDCWD) ? HELD_OPEN : HELD_BRIEFLY);
}

/* The file with its headers parsed, or NULL if it is gone or has been overwritten. */
static struct held_code *get(struct code_cache *cache, const struct binary *binary)
{
	struct held_code *held;
	struct error ignored;

	LL_SEARCH_SCALAR(cache->held, held, binary, binary);
	if (!held)
		held = find_by_path(cache, binary);
	if (!held)
		return NULL;
	LL_DELETE(cache->held, held);
	LL_PREPEND(cache->held, held);
	if (!held->elf)
		trim(cache);
	if ((held->holding == HELD_AS_COPY || is_file_of(binary, held->fd)) &&
	    (held->elf || elf_file_create(held->fd, binary->path, &held->elf, &ignored) == 0))
		return held;
	release(cache, held);
	return NULL;
}

static struct debug_info *debug_info_of(struct held_code *held)
{
	if (!held->has_sought_debug)
		held->has_sought_debug = debug_info_create(held->elf, &held->debug) == 0;
	return held->debug;
}

struct debug_info *code_cache_debug_info(struct code_cache *cache, const struct binary *binary)
{
	struct held_code *held = get(cache, binary);

	return held ? debug_info_of(held) : NULL;
}

static bool is_counter(const void *context, uint64_t word)
{
	const struct module *module = context;

	for (size_t i = 0; i < module->section_count; i++)
		if (word - module->sections[i].address < module->sections[i].size)
			return true;
	return false;
}

static bool counts_in(const struct graph *graph, const struct module *module)
{
	for (size_t i = 0; i < graph->increment_count; i++)
		if (is_counter(module, graph->increments[i].word))
			return true;
	return false;
}

/* Fails as graph_create() does. */
static int decode(struct held_code *held, uint64_t address, struct graph **out)
{
	if (!held->has_code)
		code_init(&held->code, held->elf);
	held->has_code = true;
	return graph_create(&held->code, address, out);
}

static bool is_counting(const struct graph *graph, const struct binary *binary)
{
	for (size_t i = 0; i < ARRAY_SIZE(binary->tracked); i++)
		if (binary->tracked[i] && counts_in(graph, binary->tracked[i]->module))
			return true;
	return false;
}

/* Fills in `site->path` and `site->is_selected`, as far as a path is found. 0 or -ENOMEM. */
static int find_path(const struct call_key *key, struct call_site *site, struct graph_path *path)
{
	struct graph_selector selector = {0};
	int r = key->has_selector ? graph_find_selector(site->graph, key->address, &selector) : 0;

	if (selector.kind != SELECTOR_NONE)
		r = graph_find_selected_path(site->graph, key->address, &selector, key->selector,
					     path);
	site->is_selected = r == 0 && selector.kind != SELECTOR_NONE;
	if (!site->is_selected && r != -ENOMEM)
		r = graph_find_path(site->graph, key->address, path);
	site->path = r == 0 ? path : NULL;
	return r == -ENOMEM ? r : 0;
}

static int explain(struct held_code *held, struct module *module, struct known_call *call)
{
	_cleanup_(graph_destroy_p) struct graph *graph = NULL;
	_cleanup_(graph_path_deinit) struct graph_path path = {0};
	struct call_site site = {.address = call->key.address, .is_in_call = call->key.is_in_call};

	if (decode(held, site.address, &graph) == -ENOMEM)
		return -ENOMEM;
	/*
	 * Every stack has such a frame, as _start is in the program's file. Stopping here spares
	 * reading the debug information in a run where nothing is killed.
	 */
	if (graph && !counts_in(graph, module))
		return CALL_EXACT;
	site.graph = graph;
	if (graph && find_path(&call->key, &site, &path) < 0)
		return -ENOMEM;
	site.debug = debug_info_of(held);

	int r = module->toolchain->explain_call(module, &site, &call->adjustments);

	counts_sort(&call->adjustments);
	if (r != CALL_EXACT || !graph || module->lacks_lines)
		return r;
	r = delays_find(graph, site.address, is_counter, module);
	return r > 0 ? CALL_MERGED : r;
}

int code_cache_explain(struct code_cache *cache, const struct binary *binary, size_t index,
		       struct call_spot spot, const struct counts **out)
{
	static const struct counts nothing;
	struct call_key key = {binary,		spot.address,	   index,
			       spot.is_in_call, spot.has_selector, spot.selector};
	struct known_call *known;

	*out = &nothing;
	/* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): no padding */
	HASH_FIND(hh, cache->calls, &key, sizeof(key), known);
	if (known) {
		*out = &known->adjustments;
		return known->verdict;
	}

	struct held_code *held = get(cache, binary);

	if (!held)
		return CALL_UNKNOWN;

	_cleanup_(known_call_destroy_p) struct known_call *call = calloc(1, sizeof(*call));

	if (!call)
		return -ENOMEM;
	call->key = key;

	int r = explain(held, binary->tracked[index]->module, call);

	/* Indexing a large file leaves megabytes of freed tables in the heap. */
	if (held->elf->size >= MIN_TRIMMED_FILE_BYTES && call->adjustments.count &&
	    !TAKE(held->has_trimmed, true))
		malloc_trim(0);
	if (r < 0)
		return r;
	call->verdict = r;
	HASH_ADD(hh, cache->calls, key, sizeof(key), call);
	if (HASH_ADD_FAILED(call))
		return -ENOMEM;
	*out = &TAKE_PTR(call)->adjustments;
	return r;
}

struct graph_selector code_cache_selector(struct code_cache *cache, const struct binary *binary,
					  uint64_t address)
{
	_cleanup_(graph_destroy_p) struct graph *graph = NULL;
	struct selector_key key = {binary, address};
	struct graph_selector selector = {0};
	struct known_selector *known;

	/* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): no padding */
	HASH_FIND(hh, cache->selectors, &key, sizeof(key), known);
	if (known)
		return known->selector;

	struct held_code *held = get(cache, binary);

	if (held && decode(held, address, &graph) == 0 && is_counting(graph, binary))
		graph_find_selector(graph, address, &selector);
	known = malloc(sizeof(*known));
	if (!known)
		return selector;
	*known = (struct known_selector){.key = key, .selector = selector};
	HASH_ADD(hh, cache->selectors, key, sizeof(key), known);
	if (HASH_ADD_FAILED(known))
		free(known);
	return selector;
}

const struct elf_file *code_cache_file(struct code_cache *cache, const struct binary *binary)
{
	struct held_code *held = get(cache, binary);

	return held ? held->elf : NULL;
}

bool code_cache_is_counting(struct code_cache *cache, const struct binary *binary, uint64_t address)
{
	_cleanup_(graph_destroy_p) struct graph *graph = NULL;
	struct held_code *held = get(cache, binary);

	return held && decode(held, address, &graph) == 0 && is_counting(graph, binary);
}
