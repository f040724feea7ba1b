/*
 * Shares a GCC module's counters with the agent, and keeps libgcov from writing them too.
 *
 * An object is one compiled source file, described by a `struct gcov_info`. Each object's
 * constructor registers the object with __gcov_init(). This file intercepts those calls, and passes
 * the objects on to libgcov only if the counters cannot be shared. libgcov's dump, reset, fork and
 * exec functions act on the objects that libgcov was given. So they go on serving the process's
 * other modules, and leave a shared module alone.
 *
 * A site is a place where a value profile records the commonest values. The counters of sites stay
 * private, because they point into memory that libgcov allocates, which a child that came to share
 * the pages would not have. Sites reach the agent through the region's note.
 */

#include "gcov/module.h"

#include "counters/hub.h"
#include "counters/sandbox.h"
#include "counters/sys.h"
#include "gcov/note_writer.h"

#define QUOTE(text) #text
#define MARKER(name, alignment)                                                                    \
	".pushsection .bss." name                                                                  \
	", \"awR\", %nobits\n.balign " QUOTE(alignment) "\n"                                       \
							".hidden " name "\n.globl " name "\n" name \
							":\n.popsection\n"

/* The link flags put the counters between these markers. Without the flags the range is empty. */
__asm__(MARKER("profkeep_gcov_begin", REGION_ALIGNMENT)
		MARKER("profkeep_gcov_end", REGION_ALIGNMENT));

#define HIDDEN __attribute__((visibility("hidden")))

extern HIDDEN char profkeep_gcov_begin[], profkeep_gcov_end[];
extern __attribute__((weak)) HIDDEN const char profkeep_gcov_is_in_bss;
/* With a linker script, the sites lie between these, and nothing else does. */
extern __attribute__((weak)) HIDDEN char profkeep_gcov_sites_begin[], profkeep_gcov_sites_end[];

void __real___gcov_init(struct gcov_info *info);
void __real___gcov_exit(void);

/*
 * A module that shares its counters. A dump or a reset concerns all such modules, so they form a
 * list. As in libgcov, the head of the list is one symbol that every module exports.
 */
struct peer {
	struct peer *next;
	void (*dump)(void);
	void (*reset)(void);
};

__attribute__((weak, visibility("default"))) struct peer *profkeep_gcov_peers_1;

static struct region region;
static struct gcov_info *objects, **objects_end = &objects;
static struct peer self;
static bool started, shared, stock_has_objects;
static bool is_dumped;	   /* dumped and not reset since, so libgcov would write nothing more */
static uint32_t owner_pid; /* of the process whose region this is */

static struct gcov_note_header *note(void)
{
	return (void *)profkeep_region_note(&region);
}

static void begin_note(uint32_t flags)
{
	profkeep_gcov_note_begin(&region, objects, flags);
	owner_pid = note()->pid;
}

/*
 * Whether the caller is not the region's owner, such as a vfork() child. That child dumps on its
 * way to exec, and resets if the exec fails. The child must leave its parent's note alone. It must
 * not take the hub's lock either, since it could be killed while holding the lock.
 */
static bool is_another_process(void)
{
	return !profkeep_sandbox_is_new() && owner_pid != sys(getpid);
}

static void note_dump(void)
{
	if (is_another_process())
		return;

	_cleanup_unlock_ struct hub_hold hold = profkeep_hub_lock();

	if (!region.header)
		return;
	/* Noting the environment takes system calls, for which a sandbox may kill the process. */
	if (!is_dumped && hold.may_call)
		begin_note(note()->flags);
	profkeep_gcov_note_values(&region, objects);
	is_dumped = hold.may_call;
}

/*
 * No count is ever dropped, so a reset alone has nothing to do. After a dump, a reset begins a new
 * region, as the program may go on under another GCOV_PREFIX.
 */
static void note_reset(void)
{
	if (!is_dumped || is_another_process())
		return;

	_cleanup_unlock_ struct hub_hold hold = profkeep_hub_lock();

	if (is_dumped && region.header) {
		profkeep_gcov_note_values(&region, objects);
		if (profkeep_region_renew(&region, true) == 0) {
			profkeep_gcov_forget_values(objects);
			begin_note(GCOV_NOTE_RUN_COUNTED);
		}
	}
	is_dumped = false;
}

/* Zeroes most sites by giving their pages back. Clearing each would copy its page for the child. */
static void drop_pages_of_sites(void)
{
	uintptr_t start = ROUND_UP((uintptr_t)profkeep_gcov_sites_begin, region.page_size);
	uintptr_t end = (uintptr_t)profkeep_gcov_sites_end;

	end -= end % region.page_size;
	if (end > start && !stock_has_objects && !profkeep_sandbox_is_new())
		sys(madvise, start, end - start, MADV_DONTNEED);
}

/* A child that could not get a region still has its parent's note, and must leave it alone. */
static void after_fork_in_child(void)
{
	drop_pages_of_sites();
	profkeep_gcov_forget_values(objects);
	is_dumped = false;
	if (region.header && !note()->version)
		begin_note(0);
}

/*
 * Whether an object's counters lie between the markers. Either all of them do or none does, so
 * checking one function is enough.
 */
static bool is_laid_out(const struct gcov_info *info)
{
	for (uint32_t i = 0; i < gcov_functions_of(info)->count; i++) {
		const struct gcov_fn_info *function = gcov_function_at(info, i);
		uintptr_t arcs = function ? (uintptr_t)function->counters[0].values : 0;

		if (arcs)
			return arcs >= (uintptr_t)profkeep_gcov_begin &&
			       arcs < (uintptr_t)profkeep_gcov_end;
	}
	return true;
}

/* Returns whether the agent now has the module's counters. */
static bool share(void)
{
	uintptr_t begin = (uintptr_t)profkeep_gcov_begin, end = (uintptr_t)profkeep_gcov_end;

	region.kind = REGION_GCOV;
	for (const struct gcov_info *info = objects; info; info = info->next) {
		if (!gcov_release_is_known(info->version) || info->version != objects->version) {
			profkeep_region_refuse(&region, REFUSAL_VERSION, info->version);
			return false;
		}
		if (!is_laid_out(info)) {
			profkeep_region_refuse(&region, REFUSAL_LAYOUT, 0);
			return false;
		}
	}
	if (!objects || begin >= end)
		return false;
	region.spans[region.span_count++] =
		(struct region_span){.start = profkeep_gcov_begin, .size = end - begin};
	region.after_fork_in_child = after_fork_in_child;
	region.note_capacity = profkeep_gcov_note_capacity(objects);
	/* With gold the pages lie within .bss, so allow any section there; see ordered.c. */
	if (&profkeep_gcov_is_in_bss)
		region.bystanders[0] = (struct image_range){NULL, (void *)UINTPTR_MAX};
	return profkeep_region_share(&region) == 0;
}

static void give_to_stock(struct gcov_info *info)
{
	stock_has_objects = true;
	__real___gcov_init(info);
}

/* Decides, once, whether the agent or libgcov gets the objects that have registered. */
static void start(void)
{
	int saved_errno = errno;

	if (started)
		return;
	started = true;
	shared = share();
	if (shared) {
		begin_note(0);
		self = (struct peer){profkeep_gcov_peers_1, note_dump, note_reset};
		profkeep_gcov_peers_1 = &self;
	}
	for (struct gcov_info *next; !shared && objects; objects = next) {
		next = objects->next;
		give_to_stock(objects);
	}
	errno = saved_errno;
}

/* Runs just after the objects' constructors, which call __gcov_init() at priority 100. */
REGION_RUN_FROM(".init_array.00101", start);

void __wrap___gcov_init(struct gcov_info *info)
{
	if (started) {
		give_to_stock(info);
		return;
	}
	*objects_end = info;
	objects_end = &info->next;
}

/*
 * Each object's destructor calls this wrapper. libgcov's own function is called only if libgcov has
 * objects of this module. With no such objects, that function would drop the other modules from
 * libgcov's list.
 */
void __wrap___gcov_exit(void)
{
	start();
	if (self.dump) {
		note_dump();
		self.dump = NULL;
		for (struct peer **link = &profkeep_gcov_peers_1; *link; link = &(*link)->next) {
			if (*link == &self) {
				*link = self.next;
				break;
			}
		}
	}
	if (stock_has_objects)
		__real___gcov_exit();
}

void profkeep_gcov_dump_modules(void)
{
	start();
	for (struct peer *peer = profkeep_gcov_peers_1; peer; peer = peer->next)
		if (peer->dump)
			peer->dump();
}

void profkeep_gcov_reset_modules(void)
{
	start();
	for (struct peer *peer = profkeep_gcov_peers_1; peer; peer = peer->next)
		peer->reset();
}
