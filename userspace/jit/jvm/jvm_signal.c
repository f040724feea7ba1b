#include "jit/jvm/jvm_signal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/proc.h"
#include "base/text.h"

#define MAX_FILE_BYTES (16 << 20)
/* A JVM that is older than this has finished starting. */
#define START_NS (10 * NS_PER_S)

enum answer {
	UNKNOWN,
	YES,
	NO
};

static bool buffer_has(const struct buffer *buffer, const char *text)
{
	return memmem(buffer->data, buffer->size, text, strlen(text));
}

/*
 * HotSpot publishes counters in a file that it maps, /tmp/hsperfdata_USER/PID. A text's value comes
 * right after its name, and the first character of this one says whether the JVM can be attached
 * to.
 */
static enum answer read_counters(int pid, const struct proc_map *map)
{
	static const char name[] = "sun.rt.jvmCapabilities";
	_cleanup_(buffer_deinit) struct buffer counters = {0};
	_cleanup_close_ int path_fd = proc_open_mapped_file(pid, map);
	_cleanup_close_ int fd = path_fd < 0 ? -1 : file_reopen(path_fd, O_RDONLY | O_NONBLOCK);

	if (fd < 0 || file_read_rest(fd, MAX_FILE_BYTES, &counters) < 0)
		return UNKNOWN;

	const char *found = memmem(counters.data, counters.size, name, sizeof(name));

	if (!found || !found[sizeof(name)])
		return UNKNOWN;
	return found[sizeof(name)] == '1' ? YES : NO;
}

/* A JVM maps the counters of other JVMs too, if it watches them, but only for reading. */
static enum answer ask_counters(int pid)
{
	_cleanup_(proc_maps_deinit) struct proc_maps maps = {0};

	if (proc_maps_read(pid, &maps) < 0)
		return UNKNOWN;
	for (size_t i = 0; i < maps.count; i++)
		if (maps.items[i].is_writable && strstr(maps.items[i].path, "/hsperfdata_"))
			return read_counters(pid, &maps.items[i]);
	return UNKNOWN;
}

/* The options are known only if `java` took them all from its command line and environment. */
static enum answer ask_options(int pid)
{
	_cleanup_(buffer_deinit) struct buffer words = {0}, variables = {0};

	if (proc_read(pid, "cmdline", MAX_FILE_BYTES, &words) < 0 ||
	    proc_read(pid, "environ", MAX_FILE_BYTES, &variables) < 0 ||
	    strcmp(path_base_name((char *)words.data), "java") != 0)
		return UNKNOWN;

	bool reads_files = false;

	BUFFER_FOR_EACH_STRING(word, &words)
		reads_files |= word[0] == '@';
	BUFFER_FOR_EACH_STRING(variable, &variables) {
		if (text_starts_with(variable, "JDK_JAVA_OPTIONS="))
			reads_files |= strchr(variable, '@') != NULL;
		else if (!text_starts_with(variable, "JAVA_TOOL_OPTIONS=") &&
			 !text_starts_with(variable, "_JAVA_OPTIONS="))
			continue;
		buffer_string(&words, variable);
	}
	if (buffer_has(&words, "-XX:+DisableAttachMechanism"))
		return NO;
	if (words.failed || reads_files || buffer_has(&words, "-XX:Flags=") ||
	    buffer_has(&words, "-XX:VMOptionsFile=") ||
	    buffer_has(&words, "-XX:+ReadVMOptionsFile"))
		return UNKNOWN;
	return YES;
}

/* The kernel keeps 15 characters of a thread's name. */
static bool has_thread(int pid, const char *name)
{
	char path[sizeof("task//comm") + NAME_MAX];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);

	_cleanup_(closedir_p) DIR *threads = opendir(path);

	for (struct dirent *entry; threads && (entry = readdir(threads));) {
		_cleanup_(buffer_deinit) struct buffer text = {0};

		snprintf(path, sizeof(path), "task/%s/comm", entry->d_name);
		if (proc_read(pid, path, 64, &text) == 0 &&
		    text_starts_with((char *)text.data, name))
			return true;
	}
	return false;
}

static bool catches_signal(const char *status)
{
	const char *caught = proc_status_field(status, "SigCgt");

	return caught && strtoull(caught, NULL, 16) & 1U << (SIGQUIT - 1);
}

static bool is_stopped(const char *status)
{
	const char *state = proc_status_field(status, "State");

	return state && strchr("Tt", state[strspn(state, " \t")]);
}

int jvm_signal_check(int pid, struct error *error)
{
	_cleanup_(buffer_deinit) struct buffer status = {0};
	struct proc_stat stat;

	if (proc_stat(pid, &stat) < 0 || proc_read(pid, "status", MAX_FILE_BYTES, &status) < 0 ||
	    (stat.is_zombie && stat.thread_count <= 1))
		return error_set(error, -ESRCH, "it has ended");
	if (is_stopped((char *)status.data))
		return error_set(error, -EBUSY, "it is stopped; let it continue first");

	bool is_young = clock_now_ns() < stat.start_ns + START_NS;
	/* A handler alone may be that of a program which embeds a JVM. JDK 8 names no threads. */
	bool has_handler = catches_signal((char *)status.data) &&
			   (has_thread(pid, "Signal Dispatch") ||
			    (!is_young && !has_thread(pid, "VM Thread")));
	enum answer allows_attach = ask_counters(pid);

	if (allows_attach == UNKNOWN)
		allows_attach = ask_options(pid);
	if (allows_attach == NO)
		return error_set(error, -EPERM, "it was started with -XX:+DisableAttachMechanism");
	if (!has_handler)
		return error_set(error, is_young ? -EAGAIN : -ENOTSUP,
				 "it has no attach socket in /tmp, and does not handle SIGQUIT");
	if (allows_attach == UNKNOWN)
		return error_set(error, -ENOTSUP,
				 "there is no telling whether it allows that; if it does, run "
				 "`jcmd %d VM.version` once first",
				 pid);
	return 0;
}
