#include "source/region/spares.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/macros.h"
#include "base/socket.h"

#define MAX_BYTES (512 << 20)	   /* of memfds, holes included */
#define MAX_MAPPED_BYTES (8 << 20) /* of those whose pages stay mapped */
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
	spares->bytes -= spare->memory.size;
	if (spare->memory.stays_mapped)
		spares->mapped_bytes -= spare->memory.size;
	spares->count--;
	spare_memory_deinit(&spare->memory);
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

/*
 * A spare that can be lent to the user `uid`; to any user, for NULL. Those that are clean come
 * first, so that the others can lapse without ever being cleaned.
 */
static struct spare *find_free(const struct module_spares *module, const uid_t *uid)
{
	struct spare *spare, *used = NULL;

	LL_FOREACH(module->list, spare) {
		if (uid && spare->uid != *uid)
			continue;
		if (spare->state == SPARE_FREE)
			return spare;
		if (spare->state == SPARE_USED)
			used = spare;
	}
	return used;
}

static bool clean(struct spares *spares, struct spare *spare,
		  const struct protocol_message *message, bool has_counts)
{
	struct spare_memory *memory = &spare->memory;

	if (has_counts && spares->mapped_bytes + memory->size <= MAX_MAPPED_BYTES) {
		memory->stays_mapped = true;
		spares->mapped_bytes += memory->size;
	}
	return spare_memory_clean(memory, spare->fd, message, has_counts);
}

/* Answers one process. To refuse, the agent closes the connection without sending anything. */
static void lend(struct spares *spares, const struct module_spares *module)
{
	_cleanup_close_ int connection = accept4(module->listener, NULL, NULL, SOCK_CLOEXEC);
	struct ucred peer;

	if (socket_peer(connection, &peer) < 0)
		return;

	struct spare *spare = find_free(module, &peer.uid);

	if (!spare)
		return;
	if (spare->state == SPARE_USED && !clean(spares, spare, &spare->first_message, true)) {
		drop(spares, spare);
		return;
	}
	spare->state = SPARE_FREE;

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
			lend(spares, events[i].data.ptr);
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

/* Makes a spare of a region that was not lent, unless that would pass the limits, or fails. */
static void adopt(struct spares *spares, int region_fd, uid_t uid,
		  const struct protocol_message *message)
{
	_cleanup_close_ int fd = spares->count < MAX_SPARES ? file_reopen(region_fd, O_RDWR) : -1;
	_cleanup_free_ struct spare *spare = malloc(sizeof(*spare));
	struct stat status;

	if (!spare || fstat(fd, &status) < 0 || spares->bytes + status.st_size > MAX_BYTES)
		return;

	struct spare_memory memory;

	if (!spare_memory_init(&memory, fd, status.st_size))
		return;

	struct module_spares *module = get_module(spares, message);

	if (!module) {
		spare_memory_deinit(&memory);
		return;
	}
	*spare = (struct spare){
		.next = module->list,
		.module = module,
		.fd = TAKE_FD(fd),
		.inode = status.st_ino,
		.uid = uid,
		.memory = memory,
		.state = SPARE_USED,
		.since_ns = clock_now_ns(),
		.first_message = *message,
	};
	spares->bytes += status.st_size;
	spares->count++;
	module->list = TAKE_PTR(spare);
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

void spares_note_slice(struct recycling *recycling, const struct snapshot *words)
{
	uint64_t touched = 0, page = UINT64_MAX;

	for (size_t i = 0; i < words->count; i++) {
		touched += words->words[i].address / PAGE_BYTES != page;
		page = words->words[i].address / PAGE_BYTES;
	}
	recycling->touched_pages += touched;
}

void spares_recycle(struct spares *spares, const struct recycling *recycling, int fd, uid_t uid)
{
	bool is_wanted = spares->epoll_fd >= 0 && is_worth_keeping(recycling);
	struct spare *spare = recycling->spare;

	if (!spare) {
		if (is_wanted)
			adopt(spares, fd, uid, recycling->message);
		return;
	}
	spare->state = SPARE_FREE;
	spare->since_ns = clock_now_ns();
	if (!is_wanted || !clean(spares, spare, recycling->message, false))
		drop(spares, spare);
}
