#include "source/kernel/ring.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "base/thread.h"

#define BLOCK_BYTES (64 << 10)
/*
 * Each time the queue has grown by this much, the movers ask whether the backlog could take over.
 */
#define SHORT_QUEUE_BLOCKS ((8 << 20) / BLOCK_BYTES)
/* In the queue, a "record" of this size is the tail at which a round of the backlog ended. */
#define ROUND_MARK_BYTES sizeof(uint64_t)
/*
 * Movers are the threads that empty the ring. They run on different CPUs, since the CPU on which a
 * BPF program is filling the ring may not be preemptible.
 */
#define MOVER_COUNT 2

struct block {
	struct block *prev, *next;
	size_t used;
	uint64_t data[]; /* each record after its size, in a word */
};

struct ring {
	int map_fd, alarm_fd, stop_fd;
	size_t size;
	const struct backlog *backlog;
	unsigned long *consumed; /* the read position, shared with the kernel */
	/*
	 * A page that holds the kernel's write position, and then the data. libbpf's reader would
	 * map the data twice, doubling our resident size.
	 */
	const unsigned long *produced;
	const uint8_t *data;
	pthread_t movers[MOVER_COUNT];
	size_t mover_count;
	bool has_stalled;

	pthread_mutex_t lock; /* for `consumed` and what follows */
	struct block *queue;
	size_t queued_blocks; /* with those that a drain is handling; read and changed atomically */
	size_t max_queued_blocks;
	bool has_rung; /* `alarm_fd` has been made readable */
};

static void count_blocks(struct ring *ring, int change)
{
	__atomic_fetch_add(&ring->queued_blocks, change, __ATOMIC_RELAXED);
	backlog_count_waiting(ring->backlog, change * BLOCK_BYTES);
}

static bool queue_is_full(const struct ring *ring)
{
	return __atomic_load_n(&ring->queued_blocks, __ATOMIC_RELAXED) >= ring->max_queued_blocks;
}

/* Returns the queue's last block, with room for a record; or NULL. */
static struct block *make_room(struct ring *ring, size_t size, bool heeds_limit)
{
	struct block *block = ring->queue ? ring->queue->prev : NULL;
	size_t words = 1 + ALIGN_UP(size, 8) / 8;

	if (!block || sizeof(*block) + (block->used + words) * 8 > BLOCK_BYTES) {
		block = heeds_limit && queue_is_full(ring) ? NULL : malloc(BLOCK_BYTES);
		if (!block)
			return NULL;
		block->used = 0;
		DL_APPEND(ring->queue, block); /* NOLINT: the head always has a prev */
		count_blocks(ring, 1);
	}
	return block;
}

/* Returns where the record's bytes go. */
static void *append_record(struct block *block, size_t size)
{
	uint64_t *header = &block->data[block->used];

	*header = size;
	block->used += 1 + ALIGN_UP(size, 8) / 8;
	return header + 1;
}

/* Moves the ring's records to the queue, with the lock held. False when the queue is full. */
static bool empty_ring(struct ring *ring, bool heeds_limit)
{
	/* These pair with the kernel's stores of the position and of each record's header. */
	unsigned long end = __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE), at = *ring->consumed;

	while (at != end) {
		uint32_t header = __atomic_load_n((uint32_t *)(ring->data + at % ring->size),
						  __ATOMIC_ACQUIRE);
		size_t start = (at + BPF_RINGBUF_HDR_SZ) % ring->size;
		size_t size = header & ~BPF_RINGBUF_DISCARD_BIT,
		       first = MIN(size, ring->size - start);

		/* BPF is writing this record. Wait, since later records may be finished already. */
		if (header & BPF_RINGBUF_BUSY_BIT) {
			sched_yield();
			continue;
		}

		struct block *block = make_room(ring, size, heeds_limit);

		if (!block)
			return false;

		uint8_t *room = append_record(block, size);

		memcpy(room, ring->data + start, first);
		memcpy(room + first, ring->data, size - first);
		at += BPF_RINGBUF_HDR_SZ + ALIGN_UP(size, 8);
		/* Pairs with the kernel's check for room. */
		__atomic_store_n(ring->consumed, at, __ATOMIC_RELEASE);
	}
	return true;
}

/* As empty_ring(), and then ends the backlog's round, which takes its place in the queue. */
static bool move_records(struct ring *ring, bool heeds_limit)
{
	for (;;) {
		uint64_t tail = backlog_tail(ring->backlog);

		if (!empty_ring(ring, heeds_limit))
			return false;
		if (backlog_round_is_empty(tail)) {
			/* A round that began while the ring was full could not wake anyone. */
			if (backlog_tail(ring->backlog) == tail)
				return true;
			continue;
		}

		struct block *block = make_room(ring, ROUND_MARK_BYTES, heeds_limit);

		if (!block)
			return false;
		if (backlog_end_round(ring->backlog, tail)) {
			*(uint64_t *)append_record(block, ROUND_MARK_BYTES) = tail;
			return true;
		}
	}
}

/* Lets a full queue grow if the backlog may fail. Returns whether it did. */
static bool lengthen_queue(struct ring *ring)
{
	if (!queue_is_full(ring) ||
	    ring->max_queued_blocks * BLOCK_BYTES >= ring->backlog->max_bytes ||
	    backlog_is_dependable(ring->backlog))
		return false;
	ring->max_queued_blocks += SHORT_QUEUE_BLOCKS;
	return true;
}

static void *run_mover(void *context)
{
	struct ring *ring = context;
	struct pollfd fds[] = {{ring->stop_fd, POLLIN, 0}, {ring->map_fd, POLLIN, 0}};

	for (bool has_room = true; !fds[0].revents;) {
		if (poll(fds, has_room ? 2 : 1, has_room ? -1 : 1) < 0)
			sched_yield();
		pthread_mutex_lock(&ring->lock);
		do
			has_room = move_records(ring, true);
		while (!has_room && lengthen_queue(ring));
		if (ring->queue && !ring->has_rung)
			ring->has_rung = eventfd_write(ring->alarm_fd, 1) == 0;
		pthread_mutex_unlock(&ring->lock);
	}
	return NULL;
}

static int start_movers(struct ring *ring)
{
	cpu_set_t allowed, shares[MOVER_COUNT] = {0};
	size_t cpus = 0;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0)
		for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
			if (CPU_ISSET(cpu, &allowed))
				CPU_SET(cpu, &shares[cpus++ % MOVER_COUNT]);
	for (; ring->mover_count < MOVER_COUNT; ring->mover_count++) {
		pthread_t *thread = &ring->movers[ring->mover_count];
		int r = thread_start(thread, run_mover, ring);

		if (r < 0)
			return r;
		if (cpus >= MOVER_COUNT)
			pthread_setaffinity_np(*thread, sizeof(allowed),
					       &shares[ring->mover_count]);
	}
	return 0;
}

static int open_ring(struct ring *ring)
{
	struct bpf_map_info info = {0};
	uint32_t info_size = sizeof(info);
	size_t page = getpagesize();
	int r = bpf_obj_get_info_by_fd(ring->map_fd, &info, &info_size);

	if (r < 0)
		return r;
	ring->size = info.max_entries;
	ring->consumed = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, ring->map_fd, 0);
	ring->produced = mmap(NULL, page + ring->size, PROT_READ, MAP_SHARED, ring->map_fd, page);
	if (ring->consumed == MAP_FAILED || ring->produced == MAP_FAILED)
		return -errno;
	ring->data = (const uint8_t *)ring->produced + page;
	ring->alarm_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	ring->stop_fd = eventfd(0, EFD_CLOEXEC);
	return ring->alarm_fd < 0 || ring->stop_fd < 0 ? -errno : start_movers(ring);
}

int ring_create(int map_fd, const struct backlog *backlog, struct ring **out, struct error *error)
{
	struct ring *ring = malloc(sizeof(*ring));

	if (!ring)
		return error_no_memory(error);
	*ring = (struct ring){.map_fd = map_fd,
			      .backlog = backlog,
			      .max_queued_blocks = SHORT_QUEUE_BLOCKS,
			      .alarm_fd = -1,
			      .stop_fd = -1,
			      .consumed = MAP_FAILED,
			      .produced = MAP_FAILED,
			      .lock = PTHREAD_MUTEX_INITIALIZER};

	int r = open_ring(ring);

	if (r < 0) {
		ring_destroy(ring);
		return error_system(error, r, "cannot read the BPF ring");
	}
	*out = ring;
	return 0;
}

void ring_destroy(struct ring *ring)
{
	struct block *block, *next;

	/* If the movers cannot be told to stop, they still use the ring, so leave it allocated. */
	if (ring->mover_count && eventfd_write(ring->stop_fd, 1) < 0)
		return;
	for (size_t i = 0; i < ring->mover_count; i++)
		pthread_join(ring->movers[i], NULL);
	DL_FOREACH_SAFE(ring->queue, block, next)
		free(block);
	if (ring->consumed != MAP_FAILED)
		munmap(ring->consumed, getpagesize());
	if (ring->produced != MAP_FAILED)
		munmap((void *)ring->produced, getpagesize() + ring->size);
	cleanup_close(&ring->alarm_fd);
	cleanup_close(&ring->stop_fd);
	free(ring);
}

int ring_alarm_fd(const struct ring *ring)
{
	return ring->alarm_fd;
}

static size_t drain_once(struct ring *ring, record_handler *handler, void *context, bool *is_whole)
{
	struct block *block, *next;
	size_t count = 0;
	eventfd_t ignored;

	pthread_mutex_lock(&ring->lock);
	*is_whole = move_records(ring, false);

	struct block *queue = TAKE_PTR(ring->queue);

	if (!queue_is_full(ring))
		ring->max_queued_blocks = SHORT_QUEUE_BLOCKS;
	if (ring->has_rung)
		ring->has_rung = eventfd_read(ring->alarm_fd, &ignored) < 0;
	pthread_mutex_unlock(&ring->lock);

	DL_FOREACH_SAFE(queue, block, next) {
		for (size_t at = 0; at < block->used; count++) {
			size_t size = block->data[at];
			const uint64_t *record = &block->data[at + 1];

			/* An empty record was only there to wake the movers. */
			if (size > ROUND_MARK_BYTES)
				handler(context, record, size);
			else if (size &&
				 backlog_read_round(ring->backlog, *record, handler, context) < 0)
				ring->has_stalled = true;
			at += 1 + ALIGN_UP(size, 8) / 8;
		}
		free(block);
		count_blocks(ring, -1);
	}
	return count;
}

size_t ring_drain(struct ring *ring, record_handler *handler, void *context)
{
	bool is_whole;
	size_t count = drain_once(ring, handler, context, &is_whole);

	/* Memory ran out. The queue's has been freed, so the rest of the ring may fit now. */
	if (!is_whole)
		count += drain_once(ring, handler, context, &is_whole);
	ring->has_stalled |= !is_whole;
	return count;
}

bool ring_has_stalled(const struct ring *ring)
{
	return ring->has_stalled;
}
