/*
 * Applies the table of runtimes to the command's environment.
 *
 * That is done in the command's process, just before its exec: only there are the user's own
 * variables and rights known. The agent needs the outcome for its advice and to know which files
 * are litter, so the outcome is written to memory that the two processes share.
 */
#pragma once

#include "jit/runtimes/runtime.h"

/* Start it zeroed. It can stay so for a process that was running already. */
struct runtime_settings {
	bool is_off; /* by --keep-env */
	char *const *command;
	bool wants_stacks;
	char *jvm_options;
	struct setting_outcome *outcomes; /* shared; one for each runtime */
};

/* Call this before the command's process is forked. Both lists end with NULL. 0 or -ENOMEM. */
int runtime_settings_init(struct runtime_settings *settings, char *const *command,
			  char *const *perf_options);
void runtime_settings_deinit(struct runtime_settings *settings);

/* For the command's process: appends the variables to add, as "NAME=value" strings. */
void runtime_settings_list(const struct runtime_settings *settings, struct buffer *out);

enum setting_state runtime_settings_state(const struct runtime_settings *settings,
					  enum runtime_id id);
/* Whether all or a part of the setting may have been made. */
bool runtime_settings_has_changed(const struct runtime_settings *settings, enum runtime_id id);
/* Whether the runtime's perf maps exist only because of the setting. */
bool runtime_settings_cause_map(const struct runtime_settings *settings, enum runtime_id id);
/*
 * Whether a process asks for the runtime's perf map in a way that is not the setting's, as when a
 * script gave it a flag. Only for a runtime whose setting causes a map.
 */
bool runtime_settings_find_request(const struct runtime_settings *settings, enum runtime_id id,
				   const char *command_line, const struct buffer *environment);
