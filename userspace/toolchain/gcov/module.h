/* An ELF file built with --coverage: its objects, their functions, and their arrays of counters. */
#pragma once

#include "toolchain/gcov/gcda.h"
#include "toolchain/toolchain.h"

#define GCOV_MAX_OBJECTS (1 << 20)
#define GCOV_MAX_FUNCTIONS (1 << 24)
#define GCOV_EXEC_WRAPPERS 6

/* The counters of one kind in one function. Counters are numbered by rising address. */
struct gcov_array {
	uint64_t address;
	uint32_t size;		/* in counters; not 0 */
	uint32_t first_counter; /* the number of its first counter in the module */
	uint32_t function;
	uint8_t kind; /* enum gcov_kind */
	uint8_t rule; /* enum gcov_rule */
};

struct gcov_function {
	struct gcda_identity identity;
	uint32_t object;
	uint32_t first_array; /* in `by_function` */
	uint8_t array_count;
	bool present; /* false when the linker kept another object's copy */
};

/* One translation unit, and so one .gcda file. `base.parts` has an entry with the same index. */
struct gcov_object {
	char *path; /* of its .gcda, as compiled in */
	uint32_t stamp, checksum;
	unsigned kinds; /* a bit for each kind of counter that its functions may have */
	uint32_t first_function, function_count;
	uint32_t lowest_array;	  /* the index in `arrays` at which its part begins */
	struct gcov_notes *notes; /* see gcov_module_notes() */
	bool notes_sought;
	bool notes_are_stored; /* in the output directory */
};

struct gcov_module {
	struct module base;
	struct gcov_format format;
	unsigned kinds; /* of all objects */
	struct gcov_object *objects;
	size_t object_count, object_capacity;
	struct gcov_function *functions;
	size_t function_count, function_capacity;
	struct gcov_array *arrays; /* by rising address */
	size_t array_count, array_capacity;
	uint32_t *by_function; /* indexes of `arrays`, by function and then by kind */
	/* Whether some object's path is relative, or has a % pattern. See place.h. */
	bool has_relative_path, has_pattern;
	uint64_t exec_wrappers[GCOV_EXEC_WRAPPERS]; /* as `execs` in struct libgcov */
	unsigned places_searched;		    /* for notes; see notes_search.h */
	bool layout_is_stored;			    /* see stored.h */
	bool is_program;			    /* and not a library */
};

#define GCOV_MODULE(module) CONTAINER_OF(module, struct gcov_module, base)

/* Leaves *out alone when the file has no gcov_info. `base.toolchain` is the caller's to set. */
int gcov_module_create(const struct elf_file *file, struct gcov_module **out, struct error *error);
void gcov_module_destroy(struct gcov_module *module);
DEFINE_CLEANUP(struct gcov_module *, gcov_module_destroy)

/* Sorts the arrays, which are in the order of their functions, by address, and numbers them. */
int gcov_module_number_counters(struct gcov_module *module, const char *path, struct error *error);
/* Works out the rest of `base`, once the counters are numbered and `base.stock` is set. */
int gcov_module_finish(struct gcov_module *module, const struct elf_file *file,
		       struct error *error);

/*
 * Whether a process that ran this file from its start to its own end must have counted something:
 * it is a program, and its main() is instrumented. GCC leaves only the arcs of a spanning tree
 * without counters, so each path from a function's entry to a return or a call of exit() passes a
 * counter.
 */
bool gcov_module_must_count(const struct gcov_module *module);

/*
 * Searches from `from` on for the first array that ends after `address`. If there is none, returns
 * the end of the arrays.
 */
const struct gcov_array *gcov_module_seek(const struct gcov_module *module,
					  const struct gcov_array *from, uint64_t address);
/* The array that holds an address, or NULL. */
const struct gcov_array *gcov_module_array_at(const struct gcov_module *module, uint64_t address);
/* The array that holds a counter, which must be below `base.counter_count`. */
const struct gcov_array *gcov_module_array_of(const struct gcov_module *module, uint64_t counter);
/* A function's array of one kind, or NULL. */
const struct gcov_array *gcov_function_array(const struct gcov_module *module,
					     const struct gcov_function *function,
					     enum gcov_kind kind);

/* An object's .gcno, looked for on first use (see notes_search.h); or NULL. */
const struct gcov_notes *gcov_module_notes(struct gcov_module *module, size_t object);
