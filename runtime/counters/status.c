#include "counters/status.h"

#include "counters/hub.h"
#include "counters/sys.h"

/* Small, because this also runs on the stack of a signal handler that forks. */
#define BYTES_PER_READ 256

/* Since glibc 2.32. A forked child keeps its parent's value. */
extern __attribute__((weak, visibility("default"))) char __libc_single_threaded;

/* What getdents64 returns. */
struct directory_entry {
	uint64_t inode;
	uint64_t offset;
	uint16_t size;
	uint8_t type;
	char name[];
};

static void parse_line(const char *line, struct process_status *status)
{
	const char *value;

	if ((value = text_after(line, "State:\t"))) {
		status->stopped = *value == 'T' || *value == 't';
		status->is_asleep = *value == 'S' || *value == 'Z';
	}
	if ((value = text_after(line, "Threads:\t")))
		status->thread_count = text_take_number(&value, 10);
	if ((value = text_after(line, "PPid:\t")))
		status->parent_pid = text_take_number(&value, 10);
	/* Before Linux 5.9 there is only the mode, which stands for one filter. */
	if ((value = text_after(line, "Seccomp:\t")))
		status->seccomp_filters = *value != '0';
	if ((value = text_after(line, "Seccomp_filters:\t")))
		status->seccomp_filters = text_take_number(&value, 10);
	if ((value = text_after(line, "voluntary_ctxt_switches:\t")))
		status->switches = text_take_number(&value, 10);
}

/* Reads a status file as far as the line that begins with `last`. */
static int read_file(const char *path, const char *last, struct process_status *status)
{
	char text[BYTES_PER_READ], line[48];
	size_t length = 0;
	_cleanup_close_ int fd = sys_open(path);

	if (fd < 0)
		return fd;
	*status = (struct process_status){0};
	for (long offset = 0, got;; offset += got) {
		got = sys_retry(pread64, fd, text, sizeof(text), offset);
		if (got <= 0)
			return got;
		for (long i = 0; i < got; i++) {
			/* NOLINTNEXTLINE(clang-analyzer-core.Undefined*): the kernel wrote it */
			if (text[i] != '\n') {
				line[length] = text[i];
				length += length < sizeof(line) - 1;
				continue;
			}
			line[length] = '\0';
			length = 0;
			parse_line(line, status);
			if (text_after(line, last))
				return 0;
		}
	}
}

int profkeep_status_read(int pid, struct process_status *status)
{
	static const char last[] = "Seccomp_filters:";
	char path[32] = "/proc/self/status";

	if (pid)
		text_put(text_put_number(text_put(path, "/proc/"), pid, 10, 1), "/status");

	int r = read_file(path, last, status);

	/*
	 * Each thread has its own filters, but /proc/thread-self costs more, so it is read only for
	 * a process with several threads.
	 */
	if (r || pid || status->thread_count == 1)
		return r;
	return read_file("/proc/thread-self/status", last, status);
}

bool profkeep_status_is_single_threaded(void)
{
	return &__libc_single_threaded && __libc_single_threaded;
}

static int read_thread(int thread, struct process_status *status)
{
	char path[48];

	text_put(text_put_number(text_put(path, "/proc/self/task/"), thread, 10, 1), "/status");
	return read_file(path, "voluntary_ctxt_switches:", status);
}

struct thread_survey profkeep_status_threads(void)
{
	_cleanup_close_ int fd = sys_open("/proc/self/task");
	char *entries = (char *)profkeep_hub()->scratch;
	struct thread_survey survey = {0};
	unsigned busy = 0;

	for (long got; fd >= 0 && (got = sys(getdents64, fd, entries, HUB_SCRATCH_BYTES)) > 0;) {
		for (long at = 0; at < got;) {
			const struct directory_entry *entry = (void *)(entries + at);
			const char *name = entry->name;
			int thread = text_take_number(&name, 10);
			struct process_status status;

			at += entry->size;
			if (!thread || read_thread(thread, &status) < 0)
				continue;
			/* A thread that wakes and sleeps again has one more voluntary switch. */
			if (status.is_asleep)
				survey.sleep_digest += ((uint64_t)thread << 32) + status.switches;
			else
				busy++;
			/* The calling thread is one of the busy threads. */
			if (busy > 1)
				return (struct thread_survey){.is_any_busy = true};
		}
	}
	/* When not even the caller was seen, /proc cannot be read, as after chroot(). */
	survey.is_any_busy = !busy && !profkeep_status_is_single_threaded();
	return survey;
}

/* A thread that has been joined can stay listed for a moment, but has this among its flags. */
#define FLAG_EXITING 4
#define FLAGS_FIELD 7 /* of "stat", counted from the name */

static bool is_exiting(int thread)
{
	char text[128];

	text_put(text_put_number(text_put(text, "/proc/self/task/"), thread, 10, 1), "/stat");

	_cleanup_close_ int fd = sys_open(text);
	long size = fd < 0 ? fd : sys_retry(pread64, fd, text, sizeof(text) - 1, 0);
	const char *flags = "0";
	int field = 0;

	if (size <= 0)
		return size == -ENOENT || size == -ESRCH;
	text[size] = '\0';
	/* The name may hold any character, but no parenthesis follows the one that closes it. */
	for (long i = 0; i < size; i++) {
		field = text[i] == ')' ? 0 : field + (text[i] == ' ');
		if (text[i] == ' ' && field == FLAGS_FIELD)
			flags = text + i + 1;
	}
	return text_take_number(&flags, 10) & FLAG_EXITING;
}

bool profkeep_status_has_other_threads(void)
{
	if (profkeep_status_is_single_threaded())
		return false;

	_cleanup_close_ int fd = sys_open("/proc/self/task");
	char *entries = (char *)profkeep_hub()->scratch;
	unsigned alive = 0;

	for (long got; fd >= 0 && (got = sys(getdents64, fd, entries, HUB_SCRATCH_BYTES)) > 0;) {
		for (long at = 0; at < got;) {
			const struct directory_entry *entry = (void *)(entries + at);
			const char *name = entry->name;
			int thread = text_take_number(&name, 10);

			at += entry->size;
			if (thread && !is_exiting(thread) && ++alive > 1)
				return true;
		}
	}
	return !alive;
}
