#include "counters/status.h"

#include "counters/hub.h"
#include "counters/sys.h"

/* Small, because this also runs on the stack of a signal handler that forks. */
#define BYTES_PER_READ 256

/* What getdents64 returns. */
struct directory_entry {
	uint64_t inode;
	uint64_t offset;
	uint16_t size;
	uint8_t type;
	char name[];
};

/* Returns true after the last line of interest. */
static bool parse_line(const char *line, struct process_status *status)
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
	return value;
}

static int read_file(const char *path, struct process_status *status)
{
	char text[BYTES_PER_READ], line[32];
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
			if (parse_line(line, status))
				return 0;
		}
	}
}

int profkeep_status_read(int pid, struct process_status *status)
{
	char path[32] = "/proc/self/status";

	if (pid)
		text_put(text_put_number(text_put(path, "/proc/"), pid, 10, 1), "/status");

	int r = read_file(path, status);

	/*
	 * Each thread has its own filters, but /proc/thread-self costs more, so it is read only for
	 * a process with several threads.
	 */
	if (r || pid || status->thread_count == 1)
		return r;
	return read_file("/proc/thread-self/status", status);
}

bool profkeep_status_has_busy_threads(void)
{
	_cleanup_close_ int fd = sys_open("/proc/self/task");
	char *entries = (char *)profkeep_hub()->scratch;
	unsigned busy = 0;

	for (long got; fd >= 0 && (got = sys(getdents64, fd, entries, HUB_SCRATCH_BYTES)) > 0;) {
		for (long at = 0; at < got;) {
			const struct directory_entry *entry = (void *)(entries + at);
			const char *name = entry->name;
			int thread = text_take_number(&name, 10);
			struct process_status status;

			if (thread && profkeep_status_read(thread, &status) == 0)
				busy += !status.is_asleep;
			/* The calling thread is one of the busy threads. */
			if (busy > 1)
				return true;
			at += entry->size;
		}
	}
	return false;
}
