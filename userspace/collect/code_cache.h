/*
 * The machine code and debug information of the instrumented files, and what has been worked out
 * from them. Only the latest files stay open; an older one is found again by its path.
 */
#pragma once

#include "toolchain/adjustments.h"
#include "toolchain/call_site.h"

struct binary;

/* Start it zeroed. */
struct code_cache {
	struct held_code *held; /* the most recently used first */
	size_t held_count;
	struct known_call *calls;
};

void code_cache_deinit(struct code_cache *cache);

/* Keeps a descriptor of the file, which may be removed before a stack leads into it. */
void code_cache_hold(struct code_cache *cache, const struct binary *binary, int fd);

/*
 * What one call, open here at an end, makes wrong in the file's module of the toolchain at `index`.
 * Returns an `enum call_verdict` or -ENOMEM. *out lives as long as the cache.
 */
int code_cache_explain(struct code_cache *cache, const struct binary *binary, size_t index,
		       uint64_t address, bool is_in_call, const struct counts **out);

/* The file's debug information, or NULL. It lives until the cache is next used. */
struct debug_info *code_cache_debug_info(struct code_cache *cache, const struct binary *binary);
