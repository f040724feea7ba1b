/*
 * Finding a module's parts by the base name of a file that its stock runtime opens.
 *
 * Each module that dumps has one index, which all copies of its file share. BPF needs the index
 * too, in the map `parts`; see bpf/parts.h. A run can have more parts than that map holds, so the
 * map is a cache. The index that was used longest ago makes room, and comes back when its module
 * next dumps. Meanwhile BPF mirrors the module (see mirrors.h), which is slower and loses nothing.
 */
#pragma once

#include "collect/collection.h"
#include "source/kernel/tables.h"

struct named_part {
	uint64_t name_hash;
	struct extent extent; /* at the file's own addresses */
	uint32_t part;
};

/* The parts that have one base name, by rising address. */
struct namesakes {
	const struct named_part *items;
	size_t count;
};

struct part_index {
	const struct module *module;
	uint32_t id;		  /* in the map; never 0 */
	struct named_part *parts; /* one for each of the module's, by hash and then by address */
	size_t entry_count;	  /* how much of the map it needs, at most */
	bool is_in_map;
	uint64_t used_ns;
	struct part_index *prev, *next; /* among those in the map */
	UT_hash_handle hh;
};

struct part_indexes {
	struct part_index *by_module;
	struct part_index *in_map; /* the one that was used longest ago comes first */
	size_t entry_count;	   /* of those */
};

void part_indexes_deinit(struct part_indexes *indexes);

/*
 * Finds or makes the index of a module that dumps. Sets *out to NULL if the names of its files are
 * not known beforehand. 0 or -ENOMEM.
 */
int part_indexes_get(struct part_indexes *indexes, const struct module *module,
		     struct part_index **out);
/* Notes that BPF needs the index now, and puts it into the map if room can be made. */
void part_indexes_use(struct part_indexes *indexes, const struct tables *tables,
		      struct part_index *index);

/* The hash of a path's base name, as BPF makes it. */
uint64_t part_name_hash(const char *path);
struct namesakes part_index_find(const struct part_index *index, uint64_t name_hash);
/* The extent that holds them all; empty when there are none. */
struct extent namesakes_extent(struct namesakes namesakes);
