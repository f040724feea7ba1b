/* Filling an empty module with what its file describes, within the limits of a module. */
#pragma once

#include "toolchain/gcov/module.h"

/* Set the first three fields, and zero the rest. */
struct gcov_builder {
	struct gcov_module *module;
	const struct elf_file *file;
	struct error *error;
	size_t path_bytes;
};

/* Functions return 0 or a negative errno, with the cause in the builder's `error`. */

/* The object's `path` and its range of functions are filled in here. */
int gcov_builder_add_object(struct gcov_builder *builder, struct gcov_object object,
			    const char *path);
/* Adds to the last object. `identity` is NULL for a function that is not present. */
int gcov_builder_add_function(struct gcov_builder *builder, const struct gcda_identity *identity);
/* Adds to the last function, unless `size` is 0. */
int gcov_builder_add_array(struct gcov_builder *builder, enum gcov_kind kind, uint64_t address,
			   uint32_t size);

/* These always fail. */
int gcov_builder_damaged(const struct gcov_builder *builder, const char *what);
int gcov_builder_past_limit(const struct gcov_builder *builder, const char *what, size_t limit);
