/* The ELF files that the tree has run, and the modules in them. */
#pragma once

#include "base/hash.h"
#include "bpf/records.h"
#include "runtime/counters/protocol.h"
#include "toolchain/toolchain.h"

#define CATALOG_MAX_MODULES 16384

enum route {
	ROUTE_REGION = 1,
	ROUTE_KERNEL = 2,
};

/* A module, and all that the run has counted in it. */
struct account {
	struct module *module;
	struct tally *tally;
	struct tally *view; /* the tally and the live processes, while output is being written */
	json_object *description; /* what run.json says of the file */
	json_object *entry;	  /* the same and more, as last written; or NULL */
	unsigned routes;
	bool is_stale; /* on disk */
	char id[2 * MODULE_ID_BYTES + 1];
	UT_hash_handle hh;
};

struct binary {
	struct protocol_file file;
	/* By the toolchain's place in `toolchains`; NULL where it has no such module. */
	struct account *accounts[MAX_MODULES_PER_FILE];
	uint64_t anchors[ANCHOR_KINDS];
	uint64_t first_address; /* of its first page */
	bool has_runtime;
	bool is_unusable; /* in part at least, which has been reported */
	UT_hash_handle hh;
};

struct catalog {
	struct binary *binaries;
	struct binary
		*sighted; /* seen running where nothing collects from them; without accounts */
	struct account *accounts;
	struct findings *findings;
	bool mend;
	/* For --append: the directory, and its modules by id. Each is removed when it is loaded. */
	int dir_fd;
	json_object *earlier;
};

extern const struct cause cause_binary_gone;

/* In the order of `enum region_kind`. Ends with NULL. */
extern const struct toolchain *const toolchains[];

void catalog_deinit(struct catalog *catalog);

struct binary *catalog_find(const struct catalog *catalog, const struct protocol_file *file);
/*
 * Reads the file, unless it is known; as `file` if that is not NULL. Why a module is unusable goes
 * into the findings. NULL only when the descriptor is no regular file, or memory ran out.
 */
struct binary *catalog_read(struct catalog *catalog, int fd, const struct protocol_file *file);
/* The same for an O_PATH descriptor, which it opens with the user's rights. */
struct binary *catalog_read_path(struct catalog *catalog, int path_fd);

/* The path of an open file, for people; to free(). */
char *catalog_path_of(int fd);
