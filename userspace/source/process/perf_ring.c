#include "source/process/perf_ring.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/macros.h"

static int open_event(struct perf_event_attr *attributes, int subject, int cpu, unsigned long flags)
{
	attributes->size = sizeof(*attributes);

	int fd = syscall(SYS_perf_event_open, attributes, subject, cpu, -1,
			 flags | PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int perf_open_event(struct perf_event_attr *attributes, int pid, int cpu)
{
	return open_event(attributes, pid, cpu, 0);
}

int perf_open_cgroup_event(struct perf_event_attr *attributes, int cgroup_fd, int cpu)
{
	return open_event(attributes, cgroup_fd, cpu, PERF_FLAG_PID_CGROUP);
}

/* The data follows one page of control words. */
static size_t mapped_bytes(size_t page_count)
{
	return (page_count + 1) * getpagesize();
}

int perf_ring_init(struct perf_ring *ring, int fd, size_t page_count)
{
	void *page =
		mmap(NULL, mapped_bytes(page_count), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED)
		return -errno;
	*ring = (struct perf_ring){.fd = fd, .page = page, .page_count = page_count};
	return 0;
}

void perf_ring_deinit(struct perf_ring *ring)
{
	munmap(ring->page, mapped_bytes(ring->page_count));
	close(ring->fd);
}

bool perf_ring_begin(struct perf_ring *ring)
{
	/* Pairs with the kernel's store after it has written a record. */
	ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	return ring->head != ring->tail;
}

size_t perf_ring_next_size(const struct perf_ring *ring)
{
	struct perf_event_header header;

	if (ring->tail >= ring->head)
		return 0;
	perf_ring_copy(ring, 0, &header, sizeof(header));
	return header.size;
}

void perf_ring_copy(const struct perf_ring *ring, size_t offset, void *out, size_t size)
{
	const char *data = (const char *)ring->page + ring->page->data_offset;
	size_t start = (ring->tail + offset) % ring->page->data_size;
	size_t before_wrap = MIN(size, ring->page->data_size - start);

	memcpy(out, data + start, before_wrap);
	memcpy((char *)out + before_wrap, data, size - before_wrap);
}

void perf_ring_advance(struct perf_ring *ring)
{
	ring->tail += perf_ring_next_size(ring);
	/* Pairs with the kernel's check for room. */
	__atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
}
