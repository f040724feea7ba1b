/*
 * Shares the counters of clang's --coverage with the agent, and keeps clang's runtime from writing
 * or resetting them.
 *
 * Each object's constructor registers a writeout function and a reset function with
 * llvm_gcov_init(). This file intercepts those calls, and registers one pair of its own for the
 * whole module. clang's runtime calls that pair at an exit, a dump, a reset, a fork or an exec. The
 * pair calls the objects' functions only if the counters could not be shared.
 *
 * clang puts the counters in .bss, among the program's variables. With -fdata-sections each array
 * is a section named .bss.__llvm_gcov_ctr.N, and the link flags gather those between two markers.
 * No one flag does that with every linker, so GNU ld and gold sort the sections by name, and lld
 * reads layout.ld. Only lld heeds the section .deplibs, which is how it alone gets that script.
 */
#include <stdlib.h>

#include "counters/hub.h"
#include "counters/sandbox.h"
#include "counters/sys.h"
#include "gcov/clang/writeout.h"
#include "gcov/note_writer.h"

#define QUOTE(text) #text
#define MARKER(section, name, alignment)                                                           \
	__asm__(".pushsection " section ", \"awR\", %nobits\n"                                     \
		".balign " QUOTE(alignment) "\n.hidden " name "\n.globl " name "\n" name           \
					    ":\n.popsection")

/* These sections sort just before the counters, and just after. */
MARKER(".bss.__llvm_gcov_ctq", "profkeep_clang_gcov_begin", REGION_ALIGNMENT);
MARKER(".bss.__llvm_gcov_cts", "profkeep_clang_gcov_end", REGION_ALIGNMENT);

/* The type is SHT_LLVM_DEPENDENT_LIBRARIES. */
__asm__(".pushsection .deplibs, \"MS\", %0x6fff4c04, 1\n"
	".asciz \"clang-gcov.ld\"\n"
	".popsection");

/* By this section the agent tells that the module has this runtime, and not just another. */
__asm__(".pushsection .profkeep_for_clang_gcov, \"aR\", %progbits\n"
	".byte 0\n"
	".popsection");

#define HIDDEN __attribute__((visibility("hidden")))
extern HIDDEN char profkeep_clang_gcov_begin[], profkeep_clang_gcov_end[];

/* The link flags ask for this symbol, which makes the linker take this file from the archive. */
const char profkeep_clang_gcov_anchor;

struct object {
	void (*writeout)(void);
	void (*reset)(void);
	struct object *next;
};

/* Weak, so that the flags can be given to a link that is not instrumented. */
__attribute__((weak)) void __real_llvm_gcov_init(void (*writeout)(void), void (*reset)(void));

static struct region region;
static struct object *objects, **objects_end = &objects;
static bool started, shared;
static bool stock_has_object; /* there was no memory for its entry, so nothing can be shared */
static bool is_dumped;	      /* and not reset since */
static uint32_t owner_pid;    /* of the process whose region this is */

static struct gcov_note_header *note(void)
{
	return (void *)profkeep_region_note(&region);
}

static void begin_note(uint32_t flags)
{
	profkeep_gcov_note_begin(&region, NULL, flags);
	owner_pid = note()->pid;
}

/* As in ../module.c: a vfork() child must leave its parent's note and the hub's lock alone. */
static bool is_another_process(void)
{
	return !profkeep_sandbox_is_new() && owner_pid != sys(getpid);
}

/* The agent has the counters, so a dump only notes where the files would go now. */
static void write_module(void)
{
	for (const struct object *object = objects; !shared && object; object = object->next)
		object->writeout();
	if (!shared || is_another_process())
		return;

	_cleanup_unlock_ struct hub_hold hold = profkeep_hub_lock();

	is_dumped = region.header && hold.may_call;
	if (is_dumped)
		begin_note(note()->flags);
}

/*
 * No count is ever dropped, so a reset alone has nothing to do. After a dump, a reset begins a new
 * region, as the program may go on under another GCOV_PREFIX.
 */
static void reset_module(void)
{
	for (const struct object *object = objects; !shared && object; object = object->next)
		object->reset();
	if (!is_dumped || is_another_process())
		return;

	_cleanup_unlock_ struct hub_hold hold = profkeep_hub_lock();

	if (is_dumped && profkeep_region_renew(&region, true) == 0)
		begin_note(GCOV_NOTE_RUN_COUNTED);
	is_dumped = false;
}

/* A child that could not get a region still has its parent's note, and must leave it alone. */
static void after_fork_in_child(void)
{
	is_dumped = false;
	if (region.header && !note()->version)
		begin_note(0);
}

/* The walk reads only what the writeout function itself would read. */
static bool read_own_memory(void *context, uint64_t address, size_t size, uint64_t *value)
{
	(void)context;
	*value = 0;
	for (size_t i = 0; i < size; i++)
		*value |= (uint64_t)((const uint8_t *)address)[i] << 8 * i;
	return true;
}

static bool is_laid_out(const struct writeout_function *function)
{
	return !function->counter_count ||
	       (function->counters >= (uintptr_t)profkeep_clang_gcov_begin &&
		function->counters < (uintptr_t)profkeep_clang_gcov_end);
}

/* Why the object cannot be shared, or 0. `version` is that of the objects before, or 0. */
static enum region_refusal examine(const struct object *object, uint32_t *version)
{
	struct writeout_function function;
	struct writeout writeout;
	int r;

#ifndef __x86_64__
	return REFUSAL_VERSION;
#endif
	if (!writeout_begin(&writeout, read_own_memory, NULL, (uintptr_t)object->writeout) ||
	    !gcov_release_is_clangs(writeout.version) || (*version && *version != writeout.version))
		return REFUSAL_VERSION;
	*version = writeout.version;
	while ((r = writeout_next(&writeout, &function)) > 0)
		if (!is_laid_out(&function))
			return REFUSAL_LAYOUT;
	return r < 0 ? REFUSAL_VERSION : 0;
}

/* Returns whether the agent now has the module's counters. */
static bool share(void)
{
	uintptr_t begin = (uintptr_t)profkeep_clang_gcov_begin;
	uintptr_t end = (uintptr_t)profkeep_clang_gcov_end;
	uint32_t version = 0;

	region.kind = REGION_CLANG_GCOV;
	if (stock_has_object) {
		profkeep_region_refuse(&region, REFUSAL_SYSTEM, ENOMEM);
		return false;
	}
	if (!objects || !profkeep_channel_find())
		return false;
	for (const struct object *object = objects; object; object = object->next) {
		enum region_refusal refusal = examine(object, &version);

		if (refusal) {
			profkeep_region_refuse(&region, refusal, version);
			return false;
		}
	}
	if (begin >= end)
		return false;
	region.spans[region.span_count++] =
		(struct region_span){.start = profkeep_clang_gcov_begin, .size = end - begin};
	region.after_fork_in_child = after_fork_in_child;
	region.note_capacity = profkeep_gcov_note_capacity(NULL);
	/* The pages may lie within .bss, and the markers keep all else off them. */
	region.bystanders[0] = (struct image_range){NULL, (void *)UINTPTR_MAX};
	return profkeep_region_share(&region) == 0;
}

static void start(void)
{
	int saved_errno = errno;

	started = true;
	shared = share();
	if (shared)
		begin_note(0);
	errno = saved_errno;
}

/* Runs just after the objects' constructors, which have priority 0. */
REGION_RUN_FROM(".init_array.00001", start);

/* clang's runtime has written its files by now, from a destructor of priority 100. */
static void forget_objects(void)
{
	while (objects) {
		struct object *object = objects;

		objects = object->next;
		free(object);
	}
}

REGION_RUN_FROM(".fini_array.00001", forget_objects);

/* This calls malloc() for each object, as the function that it replaces does. */
void __wrap_llvm_gcov_init(void (*writeout)(void), void (*reset)(void))
{
	struct object *object = started ? NULL : malloc(sizeof(*object));

	if (!object) {
		stock_has_object = true;
		__real_llvm_gcov_init(writeout, reset);
		return;
	}
	*object = (struct object){writeout, reset, NULL};
	*objects_end = object;
	objects_end = &object->next;
	if (object == objects)
		__real_llvm_gcov_init(write_module, reset_module);
}
