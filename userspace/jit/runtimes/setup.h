/* What a row of the table works with as it adds its setting, in the command's process. */
#pragma once

#include "jit/runtimes/runtime.h"

struct setup {
	struct buffer *variables; /* to add: "NAME=value" strings, each with its NUL */
	const char *program;	  /* the command's first word */
	const char *command_line; /* all its words, with spaces between */
	const char *jvm_options;
	bool wants_stacks;
	bool can_write_map;	/* /tmp takes a perf map from the next processes */
	bool can_write_dump;	/* and a jitdump */
	bool user_asks_for_map; /* a row sets this if it finds the user's own request */
};

/* The variable's value, or "" if it is not set. */
const char *setup_get(const char *name);
void setup_set(struct setup *setup, const char *name, const char *value);
/* Sets a variable to two lists, either of which may be empty. */
void setup_set_joined(struct setup *setup, const char *name, const char *first,
		      const char *separator, const char *second);
/* Adds words after those that the variable has. */
void setup_append(struct setup *setup, const char *name, const char *words);

bool setup_can_create_in(const char *directory);
/* Whether a file that is created there can also be mapped executable, as a jitdump must be. */
bool setup_can_dump_in(const char *directory);
/* False under a policy that forbids memory which is writable and executable. */
bool setup_can_generate_code(void);
/* The real path of the file that the command `name` would run, to free(); or NULL. */
char *setup_find_program(const char *name);

/* The rows that have a file of their own. */
enum setting_state node_switch_on(struct setup *setup);
enum setting_state erlang_switch_on(struct setup *setup);
