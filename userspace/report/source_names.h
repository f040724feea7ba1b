/* The name under which a report shows each source: where the run found it, moved by --path-map. */
#pragma once

#include "output/source_list.h"
#include "report/path_rules.h"
#include "report/run_dir.h"

struct source_names {
	const struct path_rules *rules;
	/* Where each recorded name leads: as the runs stored it, or else as looked up now. */
	struct source_list list;
	bool is_stored; /* every run has listed its sources */
};

struct source_display {
	char *path;	   /* absolute, unless a relative name led to no file */
	char *recorded;	   /* the compiler's name for it, tidied as text, and moved by --path-map */
	const char *found; /* where the run found it, or NULL; lives as long as the names */
};

int source_names_init(struct source_names *names, const struct run_dirs *dirs,
		      const struct path_rules *rules, struct error *error);
void source_names_deinit(struct source_names *names);
/* Tells the user if the runs disagree about where a name leads. */
void source_names_warn(const struct source_names *names);

/* Call this before asking for the names of a module's sources. */
int source_names_add_module(struct source_names *names, struct module *module, struct error *error);
/* 0 or -ENOMEM. */
int source_names_get(struct source_names *names, const struct module *module,
		     const struct source_name *name, struct source_display *out);
/* The same for a source of the file `binary`, which need not be a module. */
int source_names_look_up(struct source_names *names, const char *binary,
			 const struct source_name *name, struct source_display *out);
void source_display_deinit(struct source_display *display);
