/*
 * sources.json: the file that each recorded source name led to.
 *
 * toolchain/source_path.h finds a source by asking the file system. The run asks while the build
 * tree is still there, and keeps the answers, so that a report names and merges files in the same
 * way on any machine.
 */
#pragma once

#include "collect/catalog.h"
#include "output/source_facts.h"

#define SOURCE_LIST_FILE "sources.json"

/* Start it zeroed. */
struct source_list {
	struct source_entry *entries; /* by recorded name */
	struct source_entry *certain; /* the entries found without a guess, by their file */
	struct source_entry *guesses; /* guesses that source_list_settle() has yet to check */
	const char *disputed; /* a name for which two loaded directories have different files */
	struct source_facts *facts;
	bool reads_facts; /* of each source that is added; set this to make a list to write */
};

void source_list_deinit(struct source_list *list);

/* Looks for a source of the file `binary`, if it is not in the list yet. 0 or -ENOMEM. */
int source_list_add(struct source_list *list, const struct source_name *name, const char *binary);
/* Looks for each of a module's sources that is not in the list yet. */
int source_list_add_module(struct source_list *list, struct module *module, struct error *error);
/*
 * Withdraws each guess that led to a file which another entry found without guessing. Otherwise the
 * counts of a deleted dependency's src/lib.rs could be added to the project's src/lib.rs.
 */
void source_list_settle(struct source_list *list);

/*
 * Sets *path to the file of the source `name`, or to NULL when no file was found. `binary` is the
 * path of the module that names the source. *path lives as long as the list. Returns 0 or -ENOMEM.
 */
int source_list_find(struct source_list *list, const struct source_name *name, const char *binary,
		     const char **path);

/* Calls `visit` with each recorded name and a binary that has it. Stops at the first failure. */
int source_list_walk(const struct source_list *list,
		     int (*visit)(void *context, const struct source_name *name,
				  const char *binary),
		     void *context);

/* Adds the entries of a directory's sources.json, if it exists. `dir_name` is for messages. */
int source_list_load(struct source_list *list, int dir_fd, const char *dir_name,
		     struct error *error);
/* Tells the user if the loaded directories disagree about where a name leads. */
void source_list_warn(const struct source_list *list);
/* Writes sources.json, unless the list is empty. */
int source_list_write(const struct source_list *list, int dir_fd, struct error *error);
/* Adds the sources of a run's modules to the directory's sources.json. */
int source_list_store(const struct catalog *catalog, int dir_fd, const char *dir_name,
		      struct error *error);
