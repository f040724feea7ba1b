/*
 * The functions in the sources that cover a sampled address. A JIT may list a million functions, of
 * which a few hundred are sampled. So the others are passed over, and the rest are only noted here:
 * their names, code and lines stay in the sources until functions_describe().
 */
#pragma once

#include "jit/files/description.h"
#include "jit/naming/overview.h"

/* No code lies in the first page, and a file of generated code has its headers before the code. */
#define FUNCTION_LOWEST_ADDRESS 4096

struct open_source {
	struct code_source *source;
	struct mapped_file file;
	uint64_t line_shift; /* what a jitdump adds to the address of each line */
	uint64_t last_ns;    /* the time of a jitdump's last function */
};

struct code_function {
	uint64_t address;
	uint32_t size;
	uint32_t pid;
	uint64_t time_ns; /* from when it is taken to be at its address */
	/*
	 * Not 0 if a perf map had given the address another name before. The change came at some
	 * moment between `time_ns` and this time.
	 */
	uint64_t certain_ns;
	uint64_t seen_ns; /* when a perf map was first seen to have its line, or UINT64_MAX */
	struct open_source *origin;
	size_t offset;		   /* of its load, its move or its line */
	struct dump_places places; /* in a jitdump */
	uint64_t name_hash;
	uint64_t code_hash;

	/* The later steps fill these in. */
	bool is_used;
	bool has_frame;		    /* a source says how to find its caller */
	struct code_function *twin; /* the same function in another source */
	struct image *image;
	/* The offsets at which code with a line and code without one take turns; it starts without.
	 */
	uint32_t *line_edges;
	size_t line_edge_count;
};

/* Start it zeroed. */
struct functions {
	struct open_source *sources;
	size_t source_count;
	struct code_function *items; /* by kind of source, then pid, then time */
	size_t count;
	size_t capacity;
};

void functions_deinit(struct functions *functions);

/* Reads the store's sources. A source that cannot be read is left out, with a message. */
int functions_read(struct functions *functions, const struct store *store,
		   const struct overview *overview, struct error *error);

/* The index at which the functions of this kind and pid begin that are not older than `time_ns`. */
size_t functions_first(const struct functions *functions, enum source_kind kind, uint32_t pid,
		       uint64_t time_ns);

static inline enum source_kind function_kind(const struct code_function *function)
{
	return function->origin->source->kind;
}

/* Call this for each function whose bytes are read, to bound the memory that its source takes. */
void function_spend(const struct code_function *function);
/* Reads the function from its source. 0 or -ENOMEM. */
int function_describe(const struct code_function *function, struct description *description);

/* These two are for dump_functions.c and map_functions.c, which do the reading. */
bool function_is_wanted(const struct overview *overview, uint64_t address, uint64_t size);
int functions_add(struct functions *functions, const struct code_function *function);
/* -EBADMSG if the file is of no use. */
int functions_read_dump(struct functions *functions, struct open_source *source,
			const struct overview *overview, struct error *error);
/* 0 or -ENOMEM. */
int functions_read_map(struct functions *functions, struct open_source *source,
		       const struct overview *overview);
