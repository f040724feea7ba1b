/*
 * The child puts a marker in its data and goes through every moment. BPF is never given a file's
 * layout, so it copies all of that data each time. A hook works if the marker comes out.
 */
#include "source/kernel/probe.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "source/kernel/formats.h"
#include "source/kernel/ring.h"

#define RING_BYTES (8 << 20)
#define MARKER 0x72656b72616d6b70ULL

static volatile uint64_t marker;

static int exec_self(const char *step)
{
	execl("/proc/self/exe", "profkeep", PROBE_ARGUMENTS, step, NULL);
	return 1;
}

/* Maps and unmaps a page, as the dynamic loader does with a library's data. */
static bool map_and_unmap(int fd)
{
	size_t size = getpagesize();

	if (ftruncate(fd, size) < 0)
		return false;

	uint64_t *page = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (page == MAP_FAILED ||
	    mmap(page, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED, fd, 0) == MAP_FAILED)
		return false;
	*(volatile uint64_t *)page = MARKER;
	return munmap(page, size) == 0;
}

/* Makes the system calls of a stock runtime's merge. */
static bool merge_profile(int fd, const struct merge_format *format)
{
	const uint64_t profile[64] = {format->magic};
	volatile uint64_t *mapped = MAP_FAILED;

	if (pwrite(fd, profile, sizeof(profile), 0) == sizeof(profile) &&
	    ftruncate(fd, sizeof(profile)) == 0)
		mapped = mmap(NULL, sizeof(profile), PROT_READ, MAP_SHARED, fd, 0);
	return mapped != MAP_FAILED && *mapped == format->magic &&
	       munmap((void *)mapped, sizeof(profile)) == 0;
}

/*
 * Makes the system calls of a dump. The open fails on purpose. BPF sees no results, so it takes
 * `fd`, which is read next, for the file that was opened.
 */
static bool dump_part(int fd, const struct dump_format *format)
{
	char name[32], byte;

	snprintf(name, sizeof(name), "/dev/null/probe%.7s", (const char *)&format->suffix);
	return open(name, O_RDWR | O_CREAT, 0600) < 0 && read(fd, &byte, 1) == 1 && close(fd) == 0;
}

int probe_child(const char *step)
{
	marker = MARKER;
	if (step)
		return 0;

	struct stock_formats formats = formats_describe();
	int fd = memfd_create("probe", 0);

	if (fd < 0 || !map_and_unmap(fd) || !merge_profile(fd, &formats.merges[0]) ||
	    !dump_part(fd, &formats.dumps[0]))
		return 1;

	int pid = fork();

	if (pid == 0)
		_exit(0);
	return pid < 0 || waitpid(pid, NULL, 0) < 0 ? 1 : exec_self("last");
}

/* Whether the record has the marker, or says that the chunk which had it has not changed. */
static bool shows_marker(struct probe *probe, const void *record, size_t size)
{
	const struct chunk_record *chunk = record;
	const struct run_record *run = record;
	uint64_t wanted = MARKER;

	if (run->type == RECORD_RUN)
		return probe->marker_chunk - run->address < (uint64_t)run->count * CHUNK_BYTES;
	if (chunk->type != RECORD_CHUNK || !memmem(record, size, &wanted, sizeof(wanted)))
		return false;
	probe->marker_chunk = chunk->address;
	return true;
}

static void handle_record(void *context, const void *record, size_t size)
{
	struct probe *probe = context;
	uint32_t type = *(const uint32_t *)record;

	probe->saw_fork |= type == RECORD_FORK;
	probe->saw_exec |= type == RECORD_EXEC;
	probe->saw_exit |= type == RECORD_EXIT;
	probe->has_marker |= shows_marker(probe, record, size);
	if (type == RECORD_SNAPSHOT) {
		uint32_t moment = ((const struct snapshot_record *)record)->moment;

		if (TAKE(probe->has_marker, false) && moment < ARRAY_SIZE(probe->copied))
			probe->copied[moment] = true;
	}
}

static int run_child(struct probe *probe, struct error *error)
{
	int pid = fork(), status = 0;

	if (pid == 0) {
		raise(SIGSTOP);
		_exit(exec_self(NULL));
	}
	if (pid < 0 || waitpid(pid, NULL, WUNTRACED) < 0)
		return error_system(error, -errno, "cannot start a child");

	int r = tracer_follow(&probe->tracer, pid, FIRST_AGENT_ID, error);

	kill(pid, r < 0 ? SIGKILL : SIGCONT);
	waitpid(pid, &status, 0);
	return r == 0 && status ? error_set(error, -ECHILD, "the trial child failed") : r;
}

int probe_run(struct probe *probe, struct error *error)
{
	struct tracer_options options = {
		.copy_counters = true, .cgroup_fd = -1, .ring_bytes = RING_BYTES};
	struct ring *ring = NULL;
	int r = tracer_init(&probe->tracer, &options, error);

	if (r == 0)
		r = ring_create(probe->tracer.ring_fd, &probe->tracer.backlog, &ring, error);
	if (r == 0)
		r = run_child(probe, error);
	if (ring) {
		ring_drain(ring, handle_record, probe);
		ring_destroy(ring);
	}
	tracer_deinit(&probe->tracer);
	return r;
}
