/*
 * The machine code and debug information of the instrumented files, and what has been worked out
 * from them.
 *
 * A stack can lead into a file after the file has been removed, so the latest files are held, as
 * keeping.h describes. A file that is too large for that, or no longer among the latest, is found
 * again by its path.
 */
#pragma once

#include "toolchain/adjustments.h"
#include "toolchain/code/call_site.h"

struct binary;

/* Where an open call stands in a file. `address` and `is_in_call` are as in struct call_site. */
struct call_spot {
	uint64_t address;
	bool is_in_call;
	bool has_selector; /* see struct graph_selector */
	uint8_t selector;
};

/* Start it zeroed. */
struct code_cache {
	struct held_code *held; /* the most recently used first */
	struct known_call *calls;
	struct known_selector *selectors;
};

void code_cache_deinit(struct code_cache *cache);

/* Holds the file for later. `output_fd` is the output directory. */
void code_cache_hold(struct code_cache *cache, const struct binary *binary, int fd, int output_fd);
/* Closes the files that were opened by path, and must not stay open. Call it after each use. */
void code_cache_rest(struct code_cache *cache);

/*
 * What one call, open here at an end, makes wrong in the file's module of the toolchain at `index`.
 * Returns an `enum call_verdict` or -ENOMEM. *out lives as long as the cache.
 */
int code_cache_explain(struct code_cache *cache, const struct binary *binary, size_t index,
		       struct call_spot spot, const struct counts **out);
/* Where the selector of an address lies. It has none if the code cannot be read. */
struct graph_selector code_cache_selector(struct code_cache *cache, const struct binary *binary,
					  uint64_t address);

/* The file's debug information, or NULL. It lives until the cache is next used. */
struct debug_info *code_cache_debug_info(struct code_cache *cache, const struct binary *binary);
/* The file, or NULL. It lives until the cache is next used. */
const struct elf_file *code_cache_file(struct code_cache *cache, const struct binary *binary);
/* Whether the function at `address` is known to raise a counter of one of the file's modules. */
bool code_cache_is_counting(struct code_cache *cache, const struct binary *binary,
			    uint64_t address);
