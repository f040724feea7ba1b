#include "jit/runtimes/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/proc.h"
#include "base/text.h"
#include "jit/jvm/jvm_options.h"
#include "jit/runtimes/setup.h"

/* How many of the pids after the command's are checked for a file that is in the way. */
#define NEXT_PIDS 256

/* Plain bytes, since the writer may have fewer rights than the reader. */
struct setting_outcome {
	uint8_t state;
	uint8_t causes_map;
	/* What the row has set: "NAME=value" strings, as many as fit. The last byte stays 0. */
	char variables[1022];
};

#define OUTCOMES_BYTES (RUNTIME_COUNT * sizeof(struct setting_outcome))

static bool asks_for_stacks(char *const *perf_options)
{
	for (; *perf_options; perf_options++) {
		const char *option = *perf_options;

		/* -g may follow other short options that take no value, as in -dg. */
		if (strstr(option, "call-graph") ||
		    (option[0] == '-' && option[1 + strspn(option + 1, "abdinqsvBNPRTW")] == 'g'))
			return true;
	}
	return false;
}

int runtime_settings_init(struct runtime_settings *settings, char *const *command,
			  char *const *perf_options)
{
	if (settings->is_off)
		return 0;

	void *shared = mmap(NULL, OUTCOMES_BYTES, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (shared == MAP_FAILED)
		return -ENOMEM;
	settings->outcomes = shared;
	settings->command = command;
	settings->wants_stacks = asks_for_stacks(perf_options);
	settings->jvm_options = jvm_options(command[0]);
	return settings->jvm_options ? 0 : -ENOMEM;
}

void runtime_settings_deinit(struct runtime_settings *settings)
{
	free(settings->jvm_options);
	if (settings->outcomes)
		munmap(settings->outcomes, OUTCOMES_BYTES);
}

/* With fs.protected_regular, even root cannot write to another user's file in /tmp. */
static bool may_replace_any_file(void)
{
	_cleanup_(buffer_deinit) struct buffer level = {0};

	return geteuid() == 0 &&
	       file_read(AT_FDCWD, "/proc/sys/fs/protected_regular", 16, &level) == 0 &&
	       *level.data == '0';
}

/*
 * Another user's old /tmp/PREFIX-PID.SUFFIX may have the pid that one of the command's processes is
 * about to get.
 */
static bool has_file_in_the_way(const char *prefix, const char *suffix)
{
	if (may_replace_any_file())
		return false;
	for (int own = getpid(), pid = own; pid < own + NEXT_PIDS; pid++) {
		struct stat status;
		char path[32];

		snprintf(path, sizeof(path), "/tmp/%s-%d.%s", prefix, pid, suffix);
		if (lstat(path, &status) == 0 && status.st_uid != geteuid() &&
		    (pid == own || (kill(pid, 0) < 0 && errno == ESRCH)))
			return true;
	}
	return false;
}

static size_t count_requests(const struct runtime *runtime, const char *text)
{
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(runtime->asks_for_map) && runtime->asks_for_map[i]; i++)
		for (const char *at = text; (at = strstr(at, runtime->asks_for_map[i])); at++)
			count++;
	return count;
}

/* Our library writes to the same file, from within any runtime. */
static bool library_writes_map(const char *setting)
{
	return setting && strstr(setting, "map");
}

static void apply_row(const struct runtime *runtime, struct setup setup,
		      struct setting_outcome *outcome)
{
	size_t start = setup.variables->size;

	outcome->state = runtime->switch_on(&setup);
	if (setup.variables->size > start)
		memcpy(outcome->variables, setup.variables->data + start,
		       MIN(setup.variables->size - start, sizeof(outcome->variables) - 1));
	outcome->causes_map = runtime->has_map && !setup.user_asks_for_map &&
			      !count_requests(runtime, setup.command_line) &&
			      !library_writes_map(getenv("PROFKEEP_JIT"));
}

void runtime_settings_list(const struct runtime_settings *settings, struct buffer *out)
{
	_cleanup_(buffer_deinit) struct buffer line = {0};

	if (!settings->outcomes)
		return;
	for (char *const *word = settings->command; *word; word++) {
		buffer_bytes(&line, *word, strlen(*word));
		buffer_bytes(&line, " ", 1);
	}
	buffer_zeros(&line, 1);
	if (line.failed) {
		out->failed = true;
		return;
	}

	struct setup setup = {
		.variables = out,
		.program = settings->command[0],
		.jvm_options = settings->jvm_options,
		.command_line = (const char *)line.data,
		.wants_stacks = settings->wants_stacks,
		.can_write_map = setup_can_create_in("/tmp") && !has_file_in_the_way("perf", "map"),
		.can_write_dump = setup_can_dump_in("/tmp") && !has_file_in_the_way("jit", "dump"),
	};

	for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
		if (runtimes[id].switch_on)
			apply_row(&runtimes[id], setup, &settings->outcomes[id]);
}

enum setting_state runtime_settings_state(const struct runtime_settings *settings,
					  enum runtime_id id)
{
	if (settings->is_off && runtimes[id].switch_on)
		return SETTING_OFF;

	uint8_t state = settings->outcomes ? settings->outcomes[id].state : SETTING_NOT_TRIED;

	return state < SETTING_STATES ? state : SETTING_NOT_TRIED;
}

bool runtime_settings_has_changed(const struct runtime_settings *settings, enum runtime_id id)
{
	enum setting_state state = runtime_settings_state(settings, id);

	return state == SETTING_MADE || state == SETTING_NO_DIRECTORY || state == SETTING_NO_MAP;
}

bool runtime_settings_cause_map(const struct runtime_settings *settings, enum runtime_id id)
{
	return runtime_settings_has_changed(settings, id) && settings->outcomes[id].causes_map;
}

/* How many requests for a map in a process's "NAME=value" came with the row's own variables. */
static size_t count_own_requests(const struct runtime *runtime, struct setting_outcome outcome,
				 const char *variable)
{
	const char *end = outcome.variables + sizeof(outcome.variables) - 1;
	size_t name_length = strcspn(variable, "=") + 1;

	outcome.variables[sizeof(outcome.variables) - 1] = 0;
	for (const char *own = outcome.variables; own < end && *own; own += strlen(own) + 1)
		if (strncmp(own, variable, name_length) == 0 && variable[name_length - 1] &&
		    strstr(variable + name_length, own + name_length))
			return count_requests(runtime, own);
	return 0;
}

bool runtime_settings_find_request(const struct runtime_settings *settings, enum runtime_id id,
				   const char *command_line, const struct buffer *environment)
{
	const struct runtime *runtime = &runtimes[id];
	bool has_setting = false;

	BUFFER_FOR_EACH_STRING(variable, environment) {
		size_t own = count_own_requests(runtime, settings->outcomes[id], variable);

		if (count_requests(runtime, variable) > own)
			return true;
		has_setting |= own > 0;
	}
	return count_requests(runtime, command_line) > (has_setting && runtime->copies_flags) ||
	       library_writes_map(proc_variable((const char *)environment->data, environment->size,
						"PROFKEEP_JIT"));
}
