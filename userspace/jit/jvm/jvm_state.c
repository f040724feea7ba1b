#include "jit/jvm/jvm_state.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/path.h"
#include "base/proc.h"
#include "base/text.h"

#define MAX_FILE_BYTES (16 << 20)
/* A JVM without counters is taken to have started once its "VM Thread" is this old. */
#define START_NS (2 * NS_PER_S)

enum answer {
	UNKNOWN,
	YES,
	NO
};

static bool buffer_has(const struct buffer *buffer, const char *text)
{
	return memmem(buffer->data, buffer->size, text, strlen(text));
}

static int read_mapped_file(int pid, const struct proc_map *map, struct buffer *out)
{
	_cleanup_close_ int path_fd = proc_open_mapped_file(pid, map);
	_cleanup_close_ int fd =
		path_fd < 0 ? path_fd : file_reopen(path_fd, O_RDONLY | O_NONBLOCK);

	return fd < 0 ? fd : file_read_rest(fd, MAX_FILE_BYTES, out);
}

/*
 * HotSpot publishes counters in a file that it maps, /tmp/hsperfdata_USER/PID. It maps those of
 * other JVMs too, if it watches them, but only for reading. Returns false if there is no such file.
 */
static bool read_counters(int pid, struct buffer *out)
{
	_cleanup_(proc_maps_deinit) struct proc_maps maps = {0};

	if (proc_maps_read(pid, &maps) < 0)
		return false;
	for (size_t i = 0; i < maps.count; i++)
		if (maps.items[i].is_writable && strstr(maps.items[i].path, "/hsperfdata_"))
			return read_mapped_file(pid, &maps.items[i], out) == 0;
	return false;
}

/* The first 8 bytes of a counter's value, or 0. */
static uint64_t counter_value(const struct buffer *counters, const char *name)
{
	/* An entry's header comes before its name, and ends with the value's offset in the entry.
	 */
	const size_t header_bytes = 20;
	const uint8_t *found = memmem(counters->data, counters->size, name, strlen(name) + 1);
	struct cursor file = cursor_make("counters", counters->data, counters->size);
	size_t name_offset = found ? found - counters->data : 0;

	if (name_offset < header_bytes)
		return 0;
	cursor_seek(&file, name_offset - sizeof(uint32_t));

	size_t value_offset = name_offset - header_bytes + cursor_u32(&file);

	cursor_seek(&file, value_offset);
	return cursor_u64(&file);
}

/* The first character of this text says whether the JVM allows attaching. */
static enum answer ask_counters(int pid)
{
	_cleanup_(buffer_deinit) struct buffer counters = {0};

	if (!read_counters(pid, &counters))
		return UNKNOWN;

	char first = (char)counter_value(&counters, "sun.rt.jvmCapabilities");

	if (!first)
		return UNKNOWN;
	return first == '1' ? YES : NO;
}

/* The words of the command line, and then the variables from which a JVM takes options. */
static bool read_options(int pid, struct buffer *words)
{
	_cleanup_(buffer_deinit) struct buffer variables = {0};

	if (proc_read(pid, "cmdline", MAX_FILE_BYTES, words) < 0 ||
	    proc_read(pid, "environ", MAX_FILE_BYTES, &variables) < 0)
		return false;
	BUFFER_FOR_EACH_STRING(variable, &variables)
		if (text_starts_with(variable, "JDK_JAVA_OPTIONS=") ||
		    text_starts_with(variable, "JAVA_TOOL_OPTIONS=") ||
		    text_starts_with(variable, "_JAVA_OPTIONS="))
			buffer_string(words, variable);
	return !words->failed;
}

bool jvm_state_has_option(int pid, const char *option)
{
	_cleanup_(buffer_deinit) struct buffer words = {0};

	return read_options(pid, &words) && buffer_has(&words, option);
}

/* The options are known only if `java` took them all from its command line and environment. */
static enum answer ask_options(int pid)
{
	_cleanup_(buffer_deinit) struct buffer words = {0};
	bool reads_files = false;

	if (!read_options(pid, &words) || strcmp(path_base_name((char *)words.data), "java") != 0)
		return UNKNOWN;
	BUFFER_FOR_EACH_STRING(word, &words)
		reads_files |= word[0] == '@' ||
			       (text_starts_with(word, "JDK_JAVA_OPTIONS=") && strchr(word, '@'));
	if (buffer_has(&words, "-XX:+DisableAttachMechanism"))
		return NO;
	if (reads_files || buffer_has(&words, "-XX:Flags=") ||
	    buffer_has(&words, "-XX:VMOptionsFile=") ||
	    buffer_has(&words, "-XX:+ReadVMOptionsFile"))
		return UNKNOWN;
	return YES;
}

/* The id of the thread with this name, of which the kernel keeps 15 characters; or 0. */
static int find_thread(int pid, const char *name)
{
	char path[sizeof("task//comm") + NAME_MAX];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);

	_cleanup_(closedir_p) DIR *threads = opendir(path);

	for (struct dirent *entry; threads && (entry = readdir(threads));) {
		_cleanup_(buffer_deinit) struct buffer text = {0};

		snprintf(path, sizeof(path), "task/%s/comm", entry->d_name);
		if (proc_read(pid, path, 64, &text) == 0 &&
		    text_starts_with((char *)text.data, name))
			return (int)strtol(entry->d_name, NULL, 10);
	}
	return 0;
}

static bool catches_signal(const char *status)
{
	const char *caught = proc_status_field(status, "SigCgt");

	return caught && strtoull(caught, NULL, 16) & 1U << (SIGQUIT - 1);
}

bool jvm_state_is_stopped(int pid)
{
	_cleanup_(buffer_deinit) struct buffer status = {0};

	if (proc_read(pid, "status", MAX_FILE_BYTES, &status) < 0)
		return false;

	const char *state = proc_status_field((char *)status.data, "State");

	return state && strchr("Tt", state[strspn(state, " \t")]);
}

bool jvm_state_has_started(int pid)
{
	_cleanup_(buffer_deinit) struct buffer counters = {0};
	struct proc_stat stat;

	if (read_counters(pid, &counters))
		return counter_value(&counters, "sun.rt.createVmEndTime") != 0;

	int thread = find_thread(pid, "VM Thread");

	return thread && proc_stat(thread, &stat) == 0 && clock_now_ns() > stat.start_ns + START_NS;
}

int jvm_state_check_signal(int pid, struct error *error)
{
	_cleanup_(buffer_deinit) struct buffer status = {0};

	if (proc_read(pid, "status", MAX_FILE_BYTES, &status) < 0)
		return error_set(error, -ESRCH, "it has ended");

	/* A handler alone may be that of a program which embeds a JVM, or of a JVM's forked child.
	 */
	bool has_handler =
		catches_signal((char *)status.data) && find_thread(pid, "Signal Dispatch");
	enum answer allows_attach = ask_counters(pid);

	if (allows_attach == UNKNOWN)
		allows_attach = ask_options(pid);
	if (allows_attach == NO)
		return error_set(error, -EPERM, "it was started with -XX:+DisableAttachMechanism");
	if (!has_handler)
		return error_set(error, -ENOTSUP,
				 "it has no attach socket in /tmp, and does not handle SIGQUIT");
	if (allows_attach == UNKNOWN)
		return error_set(error, -ENOTSUP,
				 "there is no telling whether it allows that; if it does, run "
				 "`jcmd %d VM.version` once first",
				 pid);
	return 0;
}
