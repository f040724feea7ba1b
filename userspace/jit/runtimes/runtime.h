/*
 * What `profkeep perf` knows of each language runtime. Start here for this folder.
 *
 * Most runtimes can write a perf map or a jitdump, but only when told to. A command line would
 * reach only the first process, so the settings go into the environment, where a runtime finds them
 * however deep in the tree it starts.
 *
 *   table.c       a row for each runtime
 *   settings.h    applies the rows to the command's environment
 *   litter.h      removes the files that the settings caused
 */
#pragma once

#include "base/buffer.h"

/* In the order of recognition: a runtime comes before one that it may contain. */
enum runtime_id {
	RUNTIME_NODE,
	RUNTIME_JVM,
	RUNTIME_DOTNET,
	RUNTIME_JULIA,
	RUNTIME_ERLANG,
	RUNTIME_MONO,
	RUNTIME_POSTGRESQL,
	RUNTIME_PHP,
	RUNTIME_RUBY,
	RUNTIME_LUAJIT,
	RUNTIME_WASMTIME,
	RUNTIME_LLVM,
	RUNTIME_PYTHON,
	RUNTIME_OLD_PYTHON,
	RUNTIME_OTHER, /* any other JIT, which may use our library */
	RUNTIME_COUNT
};

/* What became of a runtime's setting. */
enum setting_state {
	SETTING_NOT_TRIED, /* the process was running already, or the row has no setting */
	SETTING_OFF,	   /* by --keep-env */
	SETTING_MADE,
	SETTING_IS_USERS, /* the user's own setting decides */
	/* In these cases the setting, or a part of it, would have harmed the program. */
	SETTING_NO_DIRECTORY,
	SETTING_NO_MAP,
	SETTING_UNSUPPORTED,
	SETTING_STATES
};

struct setup;

struct runtime {
	const char *name;
	/* Patterns for fnmatch(): a process is this runtime if it has mapped a file of such a name.
	 */
	const char *files[5];
	/* Adds the setting. NULL if the environment cannot do it. Runs in the command's process. */
	enum setting_state (*switch_on)(struct setup *setup);

	/* If a command line or a variable has one of these texts, the perf map is the user's. */
	const char *asks_for_map[5];
	const char *map_start; /* how the map's first name starts, whatever the program is called */

	bool has_map;	     /* the setting causes one */
	bool is_interpreter; /* its only generated code is a frame for each function */
	bool copies_flags;   /* from its variables to its command line, as it starts */
	bool talks_to_gdb;
	bool has_lines_in_dump;	   /* which its perf map lacks */
	bool keeps_frame_pointers; /* at least with the setting */
	/* Its code may leave the caller's frame pointer in place. A stack then only looks whole. */
	bool skips_callers;

	/* Advice. `for_names` is what to do by hand; the others may be NULL. */
	const char *for_names;
	const char *about_lines;
	const char *about_attached_lines; /* instead, if it did not start with the setting */
	const char *about_stacks;
	const char *risk; /* how the setting can make a program fail, which we cannot foresee */
};

extern const struct runtime runtimes[RUNTIME_COUNT];

/* Whether one of the paths, each with its NUL, is a file of this runtime. */
bool runtime_is_among(enum runtime_id id, const struct buffer *paths);
/* The first runtime that is among the paths, or RUNTIME_OTHER. */
enum runtime_id runtime_recognise(const struct buffer *paths);
