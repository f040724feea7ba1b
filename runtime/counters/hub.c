#include "counters/hub.h"

#include <signal.h>
#include <sys/auxv.h>

#include "counters/lock.h"
#include "counters/region.h"
#include "counters/sandbox.h"
#include "counters/sys.h"

/*
 * The root word is the unused value at the end of the auxiliary vector. It holds the address of the
 * newest hub, and this flag in its lowest bit.
 */
#define ROOT_SANDBOXED 1UL
#define MAX_SEARCHED_WORDS (1 << 20)

#define SIGNAL_BIT(number) (1ULL << ((number)-1))
/* These stay unblocked: the kernel kills a process that causes such a signal while blocking it. */
#define FAULT_SIGNALS                                                                              \
	(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

/*
 * Tells the agent that a file has the runtime. The note must not be of type 1, whose content the
 * first released runtime takes for an address: see released.h.
 */
__asm__(".pushsection .note.profkeep, \"a\", %note\n"
	".balign 4\n"
	".long 9, 0, 2\n"
	".asciz \"profkeep\"\n"
	".balign 4\n"
	".popsection");

static uintptr_t *root;
/* Stands in for the root word where the auxiliary vector cannot be found. */
static uintptr_t own_root;

/*
 * Returns the address of the value of the auxiliary vector's last entry, or NULL.
 *
 * libc does not say where the vector is. But the entry of `type` points to data that lies just
 * above the vector, on the initial stack. So a search downwards from that data meets the entry.
 */
static uintptr_t *find_end_of_auxiliary_vector(unsigned long type)
{
	uintptr_t data = getauxval(type);
	uintptr_t *entry = (uintptr_t *)(data / sizeof(*entry) * sizeof(*entry)) - 2;

	for (int i = 0; data && i < MAX_SEARCHED_WORDS; i++, entry--) {
		if (entry[0] != type || entry[1] != data)
			continue;
		while (entry[0] != AT_NULL)
			entry += 2;
		return &entry[1];
	}
	return NULL;
}

static void find_root(void)
{
	int saved_errno = errno;
	/* valgrind gives the program its own copy of AT_PLATFORM, but some emulators lack it. */
	uintptr_t *found = find_end_of_auxiliary_vector(AT_PLATFORM);

	if (!found)
		found = find_end_of_auxiliary_vector(AT_RANDOM);
	root = found ? found : &own_root;
	errno = saved_errno;
}

/* Runs early, so that a fork in a signal handler is not the first to call getauxval(). */
REGION_RUN_FROM(".init_array.00000", find_root);

static uintptr_t read_root(void)
{
	if (!root)
		find_root();
	/* Pairs with the release in profkeep_hub_publish(). */
	return __atomic_load_n(root, __ATOMIC_ACQUIRE);
}

static struct hub *hub_of_this_version(uintptr_t root_word)
{
	struct hub *hub = (struct hub *)(root_word & ~ROOT_SANDBOXED);

	while (hub && hub->version != HUB_VERSION)
		hub = hub->next;
	return hub;
}

struct hub *profkeep_hub(void)
{
	return hub_of_this_version(read_root());
}

struct hub *profkeep_hub_create(void)
{
	struct hub *hub = sys_map(NULL, sizeof(*hub), -1, 0);

	if (!hub)
		return NULL;
	hub->version = HUB_VERSION;
	hub->pid = sys(getpid);
	hub->threads = sys_map(NULL, sizeof(*hub->threads), -1, 0);
	if (!hub->threads) {
		sys(munmap, hub, sizeof(*hub));
		return NULL;
	}
	/* Where an emulator ignores this, the child's fork handler still frees the lock. */
	sys(madvise, hub->threads, sizeof(*hub->threads), MADV_WIPEONFORK);
	hub->threads->is_owner = true;
	return hub;
}

void profkeep_hub_destroy(struct hub *hub)
{
	sys(munmap, hub->threads, sizeof(*hub->threads));
	sys(munmap, hub, sizeof(*hub));
}

void profkeep_hub_publish(struct hub *hub)
{
	uintptr_t seen = read_root();

	while (!hub_of_this_version(seen)) {
		uintptr_t wanted = (uintptr_t)hub | (seen & ROOT_SANDBOXED);

		hub->next = (struct hub *)(seen & ~ROOT_SANDBOXED);
		if (__atomic_compare_exchange_n(root, &seen, wanted, false, __ATOMIC_ACQ_REL,
						__ATOMIC_ACQUIRE))
			return;
	}
	profkeep_hub_destroy(hub);
}

uintptr_t profkeep_hub_stack_top(void)
{
	return root == &own_root ? 0 : (uintptr_t)root;
}

bool profkeep_hub_is_sandboxed(void)
{
	return read_root() & ROOT_SANDBOXED;
}

void profkeep_hub_set_sandboxed(void)
{
	if (!profkeep_hub_is_sandboxed())
		__atomic_fetch_or(root, ROOT_SANDBOXED, __ATOMIC_RELAXED);
}

struct hub_hold profkeep_hub_lock(void)
{
	struct hub_hold hold = {.hub = profkeep_hub()};
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the caller knows of a hub */
	struct hub_threads *threads = hold.hub->threads;
	const uint64_t blocked = ~FAULT_SIGNALS;

	if (__atomic_load_n(&threads->holder, __ATOMIC_RELAXED) == sys_thread()) {
		hold.is_nested = true;
		hold.may_call = threads->holder_may_call;
		return hold;
	}
	hold.may_call = !profkeep_sandbox_is_new();
	if (hold.may_call)
		sys(rt_sigprocmask, SIG_BLOCK, &blocked, &hold.signal_mask, sizeof(blocked));
	lock_acquire(&threads->lock);
	__atomic_store_n(&threads->holder, sys_thread(), __ATOMIC_RELAXED);
	threads->holder_may_call = hold.may_call;
	return hold;
}

void profkeep_hub_unlock(const struct hub_hold *hold)
{
	struct hub_threads *threads = hold->hub->threads;

	if (hold->is_nested)
		return;
	__atomic_store_n(&threads->holder, 0, __ATOMIC_RELAXED);
	lock_release(&threads->lock);
	if (hold->may_call)
		sys(rt_sigprocmask, SIG_SETMASK, &hold->signal_mask, NULL, sizeof(uint64_t));
}
