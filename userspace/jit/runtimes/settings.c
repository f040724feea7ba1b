#include "jit/runtimes/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "jit/jvm/jvm_options.h"
#include "jit/runtimes/setup.h"

/* How many of the pids after the command's are checked for a perf map that is in the way. */
#define NEXT_PIDS 256

/* Plain bytes, since the writer may have fewer rights than the reader. */
struct setting_outcome {
	uint8_t state;
	uint8_t causes_map;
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
static bool may_replace_any_map(void)
{
	_cleanup_(buffer_deinit) struct buffer level = {0};

	return geteuid() == 0 &&
	       file_read(AT_FDCWD, "/proc/sys/fs/protected_regular", 16, &level) == 0 &&
	       *level.data == '0';
}

/* Another user's old map may have the pid that one of the command's processes is about to get. */
static bool has_map_in_the_way(void)
{
	if (may_replace_any_map())
		return false;
	for (int own = getpid(), pid = own; pid < own + NEXT_PIDS; pid++) {
		struct stat status;
		char path[32];

		snprintf(path, sizeof(path), "/tmp/perf-%d.map", pid);
		if (lstat(path, &status) == 0 && status.st_uid != geteuid() &&
		    (pid == own || (kill(pid, 0) < 0 && errno == ESRCH)))
			return true;
	}
	return false;
}

static bool command_asks_for_map(const struct runtime *runtime, const char *command_line)
{
	for (size_t i = 0; i < ARRAY_SIZE(runtime->asks_for_map) && runtime->asks_for_map[i]; i++)
		if (strstr(command_line, runtime->asks_for_map[i]))
			return true;
	/* Our library writes to the same file, from within any runtime. */
	return strstr(setup_get("PROFKEEP_JIT"), "map");
}

static void apply_row(const struct runtime *runtime, struct setup setup,
		      struct setting_outcome *outcome)
{
	outcome->state = runtime->switch_on(&setup);
	outcome->causes_map = runtime->has_map && !setup.user_asks_for_map &&
			      !command_asks_for_map(runtime, setup.command_line);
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
		.can_write_map = setup_can_create_in("/tmp") && !has_map_in_the_way(),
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
