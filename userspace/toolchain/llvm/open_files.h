/* The source files that one evaluation has opened in its sink, and the lines that wait in each. */
#pragma once

#include "base/hash.h"
#include "toolchain/llvm/definitions.h"
#include "toolchain/llvm/line_counts.h"

/* A file that the sink wants. Many translation units can name it, each in its own way. */
struct llvm_open_file {
	UT_hash_handle hh;
	struct llvm_file_key {
		void *handle; /* the sink's */
		uint64_t identity;
	} key;
	size_t users_left; /* how often the mappings still to be evaluated mention the file */
	struct llvm_line_counts lines;
};

struct llvm_open_files {
	/* The caller sets these two, and must have called llvm_definitions_load(). */
	struct llvm_module *module;
	struct coverage_sink *sink;

	/* Hash tables: the sink's answer for each source asked about, and the open files. */
	struct llvm_opened_source *by_source;
	struct llvm_open_file *by_key;
	/*
	 * The files of the selected definition, as its mapping numbers them. An item is NULL when
	 * the sink does not want that file.
	 */
	struct llvm_open_file **current;
	size_t current_count;
	size_t current_capacity;
};

void llvm_open_files_deinit(struct llvm_open_files *files);

/*
 * Sets `current` to the files of `definition`, asking the sink about each new file. Returns 1 if
 * the sink wants any of the files, 0 if it wants none, -EBADMSG or -ENOMEM.
 */
int llvm_open_files_select(struct llvm_open_files *files, const struct llvm_definition *definition);
