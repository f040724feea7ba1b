/* The profiles that unlinked programs wrote themselves, in a run without BPF. */
#pragma once

#include "report/module_set.h"

struct stock_files {
	struct stock_file {
		char *path;
		bool is_claimed; /* by a module */
	} * items;
	size_t count;
	size_t capacity;
};

/* Lists the files of all the directories, except for empty ones. */
int stock_files_init(struct stock_files *files, const struct run_dirs *dirs, struct error *error);
void stock_files_deinit(struct stock_files *files);

/* Adds the files that the tally's module wrote. Returns how many there are. */
int stock_files_add_to(struct stock_files *files, struct tally *tally, struct error *error);
size_t stock_files_count_unclaimed(const struct stock_files *files);

/* Adds the programs that the runs saw to be unlinked, where they can still be read. */
void stock_files_add_programs(const struct run_dirs *dirs, struct module_set *modules);
