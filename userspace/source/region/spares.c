#include "source/region/spares.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/macros.h"
#include "base/socket.h"

#define MAX_BYTES (512 << 20) /* of memfds, holes included */
/* Beyond this, a spare's pages are mapped only while it is read. */
#define MAX_MAPPED_BYTES (8 << 20)
#define MAX_SPARES 32
#define BACKLOG 16 /* short, so that few processes wait for a busy or stopped agent */
#define IDLE_NS NS_PER_S
#define PAGE_BYTES 4096

/* The spares of one module, and the socket on which its processes ask for them. */
struct module_spares {
	struct module_spares *next;
	struct protocol_file file;
	uint32_t kind;
	int listener;
	struct spare *list;
};

void spares_init(struct spares *spares, uint64_t agent_name)
{
	*spares =
		(struct spares){.agent_name = agent_name, .epoll_fd = epoll_create1(EPOLL_CLOEXEC)};
}

/* Drops a spare. With a module's last spare, the module's socket goes too. */
static void drop(struct spares *spares, struct spare *spare)
{
	struct module_spares *module = spare->module;

	LL_DELETE(module->list, spare);
	spares->bytes -= spare->size;
	spares->count--;
	munmap(spare->memory, spare->size);
	close(spare->fd);
	free(spare);
	if (module->list)
		return;
	LL_DELETE(spares->modules, module);
	close(module->listener);
	free(module);
}

void spares_deinit(struct spares *spares)
{
	while (spares->modules)
		drop(spares, spares->modules->list);
	cleanup_close(&spares->epoll_fd);
}

/* A free spare of the user `uid`; of any user, for NULL. */
static struct spare *find_free(const struct module_spares *module, const uid_t *uid)
{
	struct spare *spare;

	LL_FOREACH(module->list, spare)
		if (spare->state == SPARE_FREE && (!uid || spare->uid == *uid))
			break;
	return spare;
}

/* Answers one process. To refuse, the agent closes the connection without sending anything. */
static void lend(const struct module_spares *module)
{
	_cleanup_close_ int connection = accept4(module->listener, NULL, NULL, SOCK_CLOEXEC);
	struct ucred peer;

	if (socket_peer(connection, &peer) < 0)
		return;

	struct spare *spare = find_free(module, &peer.uid);

	if (!spare)
		return;

	/* The process needs an open file of its own, whose lock tells when its region has ended. */
	_cleanup_close_ int fd = file_reopen(spare->fd, O_RDWR);

	if (fd >= 0 && socket_send_fd(connection, fd) == 0) {
		spare->state = SPARE_LENT;
		spare->since_ns = clock_now_ns();
	}
}

static struct spare *find_idle(const struct spares *spares, uint64_t now_ns)
{
	for (const struct module_spares *module = spares->modules; module; module = module->next)
		for (struct spare *spare = module->list; spare; spare = spare->next)
			if (spare->state != SPARE_IN_USE && now_ns - spare->since_ns > IDLE_NS)
				return spare;
	return NULL;
}

void spares_serve(struct spares *spares, bool only_if_free)
{
	struct epoll_event events[MAX_SPARES];
	int count = spares->modules ? epoll_wait(spares->epoll_fd, events, MAX_SPARES, 0) : 0;

	for (int i = 0; i < count; i++)
		if (!only_if_free || find_free(events[i].data.ptr, NULL))
			lend(events[i].data.ptr);
	if (only_if_free)
		return;
	for (struct spare *spare; (spare = find_idle(spares, clock_now_ns()));)
		drop(spares, spare);
}

struct spare *spares_claim(struct spares *spares, int memfd)
{
	struct stat status;

	if (!spares->modules || fstat(memfd, &status) < 0)
		return NULL;
	for (struct module_spares *module = spares->modules; module; module = module->next) {
		for (struct spare *spare = module->list; spare; spare = spare->next) {
			if (spare->state == SPARE_LENT && spare->inode == status.st_ino) {
				spare->state = SPARE_IN_USE;
				return spare;
			}
		}
	}
	return NULL;
}

static struct module_spares *get_module(struct spares *spares,
					const struct protocol_message *message)
{
	const struct protocol_file *file = &message->file;
	struct module_spares *module;

	LL_FOREACH(spares->modules, module)
		if (module->kind == message->kind && !memcmp(&module->file, file, sizeof(*file)))
			return module;

	_cleanup_close_ int listener = socket_listen_abstract(
		BACKLOG,
		PROTOCOL_SOCKET_PREFIX "%016" PRIx64 "/%x-%" PRIx64 "-%" PRIx64 "-%" PRIx64,
		spares->agent_name, message->kind, file->device, file->inode, file->modified_ns);

	module = malloc(sizeof(*module));

	struct epoll_event event = {.events = EPOLLIN, .data.ptr = module};

	if (!module || epoll_ctl(spares->epoll_fd, EPOLL_CTL_ADD, listener, &event) < 0) {
		free(module);
		return NULL;
	}
	*module = (struct module_spares){
		.file = *file, .kind = message->kind, .listener = TAKE_FD(listener)};
	LL_PREPEND(spares->modules, module);
	return module;
}

/* Makes a spare of a region that was not lent. Returns NULL past the limits, or on failure. */
static struct spare *adopt(struct spares *spares, int region_fd, uid_t uid,
			   const struct protocol_message *message)
{
	_cleanup_close_ int fd = spares->count < MAX_SPARES ? file_reopen(region_fd, O_RDWR) : -1;
	_cleanup_free_ struct spare *spare = calloc(1, sizeof(*spare));
	struct stat status;

	if (!spare || fstat(fd, &status) < 0 || spares->bytes + status.st_size > MAX_BYTES)
		return NULL;
	spare->size = status.st_size;
	spare->memory = mmap(NULL, spare->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (spare->memory == MAP_FAILED)
		return NULL;
	spare->module = get_module(spares, message);
	if (!spare->module) {
		munmap(spare->memory, spare->size);
		return NULL;
	}
	spare->fd = TAKE_FD(fd);
	spare->inode = status.st_ino;
	spare->uid = uid;
	spares->bytes += spare->size;
	spares->count++;
	LL_PREPEND(spare->module->list, spare);
	return TAKE_PTR(spare);
}

/*
 * Every page of a spare is mapped and read, so keeping a region pays only if a quarter of its pages
 * were used. A region with flags, such as a sequel, is never kept.
 */
static bool is_worth_keeping(const struct recycling *recycling)
{
	const struct protocol_message *message = recycling->message;
	uint64_t bytes = 0;

	for (size_t i = 0; i < message->span_count; i++)
		bytes += message->spans[i].size;
	return recycling->is_whole && !message->flags && bytes >= PROTOCOL_MIN_LENT_BYTES &&
	       bytes <= PROTOCOL_MAX_LENT_BYTES &&
	       recycling->touched_pages * PAGE_BYTES >= bytes / 4;
}

static bool has_span(const struct spare *spare, const struct protocol_span *span)
{
	return span->offset + ALIGN_UP(span->size, 8) <= spare->size;
}

void spares_prepare_reading(const struct spare *spare, const struct protocol_message *message)
{
	/* Only the counters: reading the other parts would give them pages. */
	for (const struct protocol_span *span = message->spans;
	     spare && !spare->is_mapped && span < message->spans + message->span_count; span++)
		if (has_span(spare, span) && span->offset >= message->baseline_offset)
			madvise(spare->memory + span->offset, span->size, MADV_POPULATE_READ);
}

void spares_take_slice(struct recycling *recycling, const struct snapshot *words)
{
	const struct protocol_message *message = recycling->message;
	const struct spare *spare = recycling->spare;
	uint64_t touched = 0, page = UINT64_MAX;

	for (const struct protocol_span *span = message->spans;
	     span < message->spans + message->span_count; span++) {
		struct word_range range = snapshot_range(words, span->address, span->size);
		uint8_t *memory =
			spare && has_span(spare, span) ? spare->memory + span->offset : NULL;
		uint64_t start = span->address;

		for (; range.next != range.end; range.next++) {
			uint64_t address = range.next->address;

			touched += address / PAGE_BYTES != page;
			page = address / PAGE_BYTES;
			if (memory)
				memset(memory + (address - start), 0, 8);
		}
	}
	recycling->touched_pages += touched;
}

/* The next borrower must not find the stack of this one. False if the header is damaged. */
static bool clear_stacks(struct spare *spare)
{
	struct protocol_header header;

	if (spare->size < sizeof(header))
		return false;
	memcpy(&header, spare->memory, sizeof(header));
	for (size_t i = 0; header.stacks_offset && i < STACK_SLOTS; i++) {
		uint64_t offset = header.stacks_offset + i * PROTOCOL_STACK_SLOT_BYTES;
		struct protocol_stack copy;

		if (header.stacks_offset > spare->size ||
		    offset + PROTOCOL_STACK_SLOT_BYTES > spare->size)
			return false;
		if (!header.stacks[i].flags && header.stacks[i].state == STACK_NOT_TAKEN)
			continue;
		memcpy(&copy, spare->memory + offset, sizeof(copy));
		memset(spare->memory + offset, 0,
		       MIN(sizeof(copy) + copy.stack_bytes + ALIGN_UP((size_t)copy.maps_bytes, 8),
			   PROTOCOL_STACK_SLOT_BYTES));
	}
	return true;
}

/* A read fault maps many pages, and a write fault only one. */
static void clear_pages(uint8_t *memory, size_t size)
{
	madvise(memory, size, MADV_POPULATE_READ);
	memset(memory, 0, size);
}

/*
 * Makes a spare all zeros again. Unless it `is_new`, spares_take_slice() has zeroed its counters.
 * False on failure.
 */
static bool clean(struct spare *spare, const struct protocol_message *message, bool is_new)
{
	for (const struct protocol_span *span = message->spans;
	     span < message->spans + message->span_count; span++) {
		if (!has_span(spare, span))
			return false;
		if (is_new && span->offset >= message->baseline_offset)
			clear_pages(spare->memory + span->offset, span->size);
		/* Clear the rest of the last page too, where another module could count. */
		if (span->offset >= message->baseline_offset) {
			uint64_t end = span->offset + span->size;

			memset(spare->memory + end, 0,
			       MIN(ALIGN_UP(end, getpagesize()), spare->size) - end);
		}
	}
	/*
	 * Clear what lies before the baseline: the header, the note and the shadows. A small area
	 * is cleared by hand, since punching a hole of less than a page would unmap the whole file.
	 */
	if (message->baseline_offset > (uint64_t)getpagesize())
		return fallocate(spare->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
				 message->baseline_offset) == 0;
	memset(spare->memory, 0, MIN(message->baseline_offset, spare->size));
	return true;
}

void spares_recycle(struct spares *spares, const struct recycling *recycling, int fd, uid_t uid)
{
	bool is_wanted = spares->epoll_fd >= 0 && is_worth_keeping(recycling);
	struct spare *spare = recycling->spare;

	if (!spare && is_wanted)
		spare = adopt(spares, fd, uid, recycling->message);
	if (spare && is_wanted && clear_stacks(spare) &&
	    clean(spare, recycling->message, !recycling->spare)) {
		spare->is_mapped = spares->bytes <= MAX_MAPPED_BYTES;
		if (!spare->is_mapped)
			madvise(spare->memory, spare->size, MADV_DONTNEED);
		spare->state = SPARE_FREE;
		spare->since_ns = clock_now_ns();
	} else if (spare) {
		drop(spares, spare);
	}
}
