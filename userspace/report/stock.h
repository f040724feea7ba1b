/* The profiles that unlinked programs wrote themselves, in a run without BPF. */
#pragma once

#include "report/subject.h"

struct stock_file {
	char *path;
	int fd;
	struct compiler compiler;
	bool is_ir;
};

/* Calls `visit` with each that is not empty, until that fails. */
int stock_walk(const struct run_dirs *dirs,
	       int (*visit)(void *context, const struct stock_file *file, struct error *error),
	       void *context, struct error *error);

size_t stock_count(const struct run_dirs *dirs);

/* Adds the programs that the runs saw to be unlinked, where they can still be read. */
void stock_add_programs(const struct run_dirs *dirs, struct subjects *subjects);
/* Links those of a loaded subject as FOLDER/0.profraw and so on. Returns how many there are. */
int stock_link_files(const struct run_dirs *dirs, const struct subject *subject, const char *folder,
		     struct error *error);
