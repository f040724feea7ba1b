#include "source/region/pool.h"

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

#define MAX_BYTES (24 << 20) /* of memfds, holes included */
#define MAX_SPARES 32
#define BACKLOG 16 /* so that few wait in vain for an agent that is busy or stopped */
#define IDLE_NS NS_PER_S
#define PAGE_BYTES 4096

struct module_pool {
	struct module_pool *next;
	struct protocol_file file;
	uint32_t kind;
	int listener;
	struct spare *spares;
};

void pool_init(struct pool *pool, uint64_t agent_name)
{
	*pool = (struct pool){.agent_name = agent_name, .epoll_fd = epoll_create1(EPOLL_CLOEXEC)};
}

/* Drops its module too, with the last. */
static void drop(struct pool *pool, struct spare *spare)
{
	struct module_pool *module = spare->module;

	LL_DELETE(module->spares, spare);
	pool->bytes -= spare->size;
	pool->count--;
	munmap(spare->memory, spare->size);
	close(spare->fd);
	free(spare);
	if (module->spares)
		return;
	LL_DELETE(pool->modules, module);
	close(module->listener);
	free(module);
}

void pool_deinit(struct pool *pool)
{
	while (pool->modules)
		drop(pool, pool->modules->spares);
	cleanup_close(&pool->epoll_fd);
}

static struct spare *find_free(const struct module_pool *module, const uid_t *uid)
{
	struct spare *spare;

	LL_FOREACH(module->spares, spare)
		if (spare->state == SPARE_FREE && (!uid || spare->uid == *uid))
			break;
	return spare;
}

/* Hanging up without a word is the refusal. */
static void lend(const struct module_pool *module)
{
	_cleanup_close_ int connection = accept4(module->listener, NULL, NULL, SOCK_CLOEXEC);
	struct ucred peer;
	struct spare *spare =
		socket_peer(connection, &peer) < 0 ? NULL : find_free(module, &peer.uid);
	/* An open file of its own, for the lock that tells when it has ended. */
	_cleanup_close_ int fd = spare ? file_reopen(spare->fd, O_RDWR) : -1;

	if (fd >= 0 && socket_send_fd(connection, fd) == 0) {
		spare->state = SPARE_LENT;
		spare->since_ns = clock_now_ns();
	}
}

static struct spare *find_idle(const struct pool *pool, uint64_t now_ns)
{
	for (const struct module_pool *module = pool->modules; module; module = module->next)
		for (struct spare *spare = module->spares; spare; spare = spare->next)
			if (spare->state != SPARE_IN_USE && now_ns - spare->since_ns > IDLE_NS)
				return spare;
	return NULL;
}

void pool_serve(struct pool *pool, bool only_if_free)
{
	struct epoll_event events[MAX_SPARES];
	int count = pool->modules ? epoll_wait(pool->epoll_fd, events, MAX_SPARES, 0) : 0;

	for (int i = 0; i < count; i++)
		if (!only_if_free || find_free(events[i].data.ptr, NULL))
			lend(events[i].data.ptr);
	for (struct spare *spare; !only_if_free && (spare = find_idle(pool, clock_now_ns()));)
		drop(pool, spare);
}

struct spare *pool_claim(struct pool *pool, int memfd)
{
	struct stat status;

	if (!pool->modules || fstat(memfd, &status) < 0)
		return NULL;
	for (struct module_pool *module = pool->modules; module; module = module->next) {
		for (struct spare *spare = module->spares; spare; spare = spare->next) {
			if (spare->state == SPARE_LENT && spare->inode == status.st_ino) {
				spare->state = SPARE_IN_USE;
				return spare;
			}
		}
	}
	return NULL;
}

static struct module_pool *get_module(struct pool *pool, const struct protocol_message *message)
{
	const struct protocol_file *file = &message->file;
	struct module_pool *module;

	LL_FOREACH(pool->modules, module)
		if (module->kind == message->kind && !memcmp(&module->file, file, sizeof(*file)))
			return module;

	_cleanup_close_ int listener = socket_listen_abstract(
		BACKLOG,
		PROTOCOL_SOCKET_PREFIX "%016" PRIx64 "/%x-%" PRIx64 "-%" PRIx64 "-%" PRIx64,
		pool->agent_name, message->kind, file->device, file->inode, file->modified_ns);
	struct epoll_event event = {.events = EPOLLIN,
				    .data.ptr = module = malloc(sizeof(*module))};

	if (!module || epoll_ctl(pool->epoll_fd, EPOLL_CTL_ADD, listener, &event) < 0) {
		free(module);
		return NULL;
	}
	*module =
		(struct module_pool){pool->modules, *file, message->kind, TAKE_FD(listener), NULL};
	return pool->modules = module;
}

static struct spare *adopt(struct pool *pool, int region_fd, uid_t uid,
			   const struct protocol_message *message)
{
	_cleanup_close_ int fd = pool->count < MAX_SPARES ? file_reopen(region_fd, O_RDWR) : -1;
	_cleanup_free_ struct spare *spare = calloc(1, sizeof(*spare));
	struct stat status;

	if (!spare || fstat(fd, &status) < 0 || pool->bytes + status.st_size > MAX_BYTES)
		return NULL;
	spare->size = status.st_size;
	spare->memory = mmap(NULL, spare->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (spare->memory == MAP_FAILED)
		return NULL;
	spare->module = get_module(pool, message);
	if (!spare->module) {
		munmap(spare->memory, spare->size);
		return NULL;
	}
	spare->fd = TAKE_FD(fd);
	spare->inode = status.st_ino;
	spare->uid = uid;
	pool->bytes += spare->size;
	pool->count++;
	LL_PREPEND(spare->module->spares, spare);
	return TAKE_PTR(spare);
}

/* Every page of a lent region is mapped and read, so enough of them have to be of use. */
static bool pays(const struct protocol_message *message, const struct snapshot *words)
{
	uint64_t bytes = 0, touched = 0;

	for (size_t i = 0; i < message->span_count; i++)
		bytes += message->spans[i].size;
	if (!words || message->flags || bytes < PROTOCOL_MIN_LENT_BYTES ||
	    bytes > PROTOCOL_MAX_LENT_BYTES)
		return false;
	for (size_t i = 0; i < words->count; i++)
		touched += !i || words->words[i].address / PAGE_BYTES !=
					 words->words[i - 1].address / PAGE_BYTES;
	return touched * PAGE_BYTES >= bytes / 4;
}

static bool clean(struct spare *spare, const struct protocol_message *message,
		  const struct snapshot *words)
{
	for (const struct protocol_span *span = message->spans;
	     span < message->spans + message->span_count; span++) {
		struct word_range range = snapshot_range(words, span->address, span->size);

		if (span->offset + ALIGN_UP(span->size, 8) > spare->size)
			return false;
		for (; range.next != range.end; range.next++)
			memset(spare->memory + span->offset + (range.next->address - span->address),
			       0, 8);
		/* The rest of its last page, so that any file of the same name can have it next. */
		if (span->offset >= message->baseline_offset) {
			uint64_t end = span->offset + span->size;

			memset(spare->memory + end, 0,
			       MIN(ALIGN_UP(end, getpagesize()), spare->size) - end);
		}
	}
	/* The header, the note and the shadows. A hole of less than a page would unmap the whole
	 * file. */
	if (message->baseline_offset > (uint64_t)getpagesize())
		return fallocate(spare->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
				 message->baseline_offset) == 0;
	memset(spare->memory, 0, MIN(message->baseline_offset, spare->size));
	return true;
}

void pool_recycle(struct pool *pool, struct spare *spare, int fd, uid_t uid,
		  const struct protocol_message *message, const struct snapshot *words)
{
	bool is_wanted = pool->epoll_fd >= 0 && pays(message, words);

	if (!spare && is_wanted)
		spare = adopt(pool, fd, uid, message);
	if (spare && is_wanted && clean(spare, message, words)) {
		spare->state = SPARE_FREE;
		spare->since_ns = clock_now_ns();
	} else if (spare) {
		drop(pool, spare);
	}
}
