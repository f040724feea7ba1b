/*
 * A toolchain's part in counting code that never ran.
 *
 * An object file cannot be a module: until it is linked, its counters have no addresses. But code
 * that never ran needs no counters, only its line tables. So a toolchain copies those out of a file
 * as one run of bytes, called its tables here, and can evaluate them later with every count 0.
 *
 * Most objects are linked into a program that did run. To leave those out, a toolchain puts keys of
 * its own choice for the code of the runs into a set of known code, and trims tables by that set.
 *
 * Functions return 0 or a negative errno, with the cause in `error`.
 */
#pragma once

#include "base/key_set.h"
#include "toolchain/reporting.h"

enum object_kind {
	OBJECT_RELOCATABLE,
	OBJECT_LINKED,	/* a program or a shared library */
	OBJECT_BITCODE, /* what clang and rustc make for link-time optimisation */
	OBJECT_OTHER,	/* not code, but maybe a file of line tables */
};

struct object_section {
	const char *name;
	uint32_t type;
	uint64_t flags;
	const uint8_t *data;
	size_t size;
};

/* Something that a build made, in memory. */
struct object_file {
	const char *path;   /* absolute */
	const char *member; /* its name in the archive at `path`, or NULL */
	const uint8_t *data;
	size_t size;
	enum object_kind kind;
	struct object_section *sections; /* those of an ELF file that have content */
	size_t section_count;
};

struct object_tables {
	const struct toolchain *toolchain;
	char *path; /* of the file that they came from, which is as old as they are */
	struct buffer bytes;
};

struct tables_sink {
	/* Keys for the files of tables that have been read, since many objects can lead to one. */
	struct key_set seen;
	/* May take over the path and the bytes. */
	int (*add)(struct tables_sink *sink, struct object_tables *tables, struct error *error);
};

struct toolchain_objects {
	/*
	 * Some tables have only a placeholder for a function that they do not use. Evaluate them
	 * once all code is known, so that the sink's `known` can tell which to leave out.
	 */
	bool has_placeholders;

	/*
	 * Gives `sink` the tables of a file. Returns 1 if the file is built for coverage, and 0 if
	 * it is not. It goes on past tables that cannot be had, and then fails.
	 */
	int (*read)(const struct object_file *file, struct tables_sink *sink, struct error *error);
	/*
	 * Adds the code of a run's module to `known`: all that trim() needs, or with `for_trimming`
	 * false only what decides about placeholders.
	 */
	int (*add_known)(const struct stored_module *stored, bool for_trimming,
			 struct key_set *known, struct error *error);
	/*
	 * Takes the known code out of the tables, and empties them if no code is left. With
	 * `makes_known`, the rest may then be added to `known`.
	 */
	int (*trim)(struct object_tables *tables, struct key_set *known, bool makes_known,
		    struct error *error);
	/* Gives `sink` every item of the tables. */
	int (*evaluate)(const struct object_tables *tables, struct coverage_sink *sink,
			struct error *error);
};

static inline void object_tables_deinit(struct object_tables *tables)
{
	free(TAKE_PTR(tables->path));
	buffer_deinit(&tables->bytes);
}
