/*
 * Stock files are the profiles that unlinked programs wrote through the compiler's own runtime, in
 * a run without BPF. run.json does not say which module wrote a file, so each file is offered to
 * each module until one claims it.
 */
#pragma once

#include "report/module_set.h"

struct stock_files {
	struct stock_file {
		char *path;
		bool is_claimed; /* some module has recognised the file as its own */
	} * items;
	size_t count;
	size_t capacity;
};

/* Lists the files of all the directories, except for empty ones. */
int stock_files_init(struct stock_files *files, const struct run_dirs *dirs, struct error *error);
void stock_files_deinit(struct stock_files *files);

/* Adds to `tally` the files that its module wrote. Returns their number, or a negative errno. */
int stock_files_add_to(struct stock_files *files, struct tally *tally, struct error *error);
size_t stock_files_count_unclaimed(const struct stock_files *files);

/* Adds to `modules` each program that a run saw to be unlinked, if its binary can still be read. */
void stock_files_add_programs(const struct run_dirs *dirs, struct module_set *modules);
