#include "counters/stack.h"

#include <elf.h>

#include "counters/code_list.h"
#include "counters/hub.h"
#include "counters/sandbox.h"
#include "counters/status.h"
#include "counters/sys.h"

/* arm64 may sign a return address in its upper bits. */
#define ADDRESS_MASK ((1ULL << 48) - 1)

/* More than the frames of this file take. */
#define OWN_FRAMES_BYTES 2048

#ifdef __aarch64__
#define MACHINE EM_AARCH64
/* The numbers in DWARF of the registers that are saved. The stack pointer is the last. */
static const uint8_t saved_numbers[] = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};
#else
#define MACHINE EM_X86_64
static const uint8_t saved_numbers[] = {3, 6, 12, 13, 14, 15, 7};
#endif
#define SAVED_COUNT sizeof(saved_numbers)

/* What is asked of one taking of the stack. */
struct order {
	enum stack_slot slot;
	uint32_t flags; /* of `enum slot_flags` */
	/* Which regions get the stack. NULL stands for any. */
	const struct region *region;
	const struct fork_handlers *handlers;
	/* A frame address, below which lie only the runtime's own frames. */
	const uint64_t *callers;
	/* The hub is locked, outside a sandbox. Otherwise the caller is on the first stack. */
	bool may_call;
};

/* The stack as it was found. It is read from the saved stack pointer up to `top`. */
struct capture {
	uint64_t saved[SAVED_COUNT + 1]; /* the last is the program counter */
	const uint64_t *top;
	bool is_whole; /* `top` is known to be the stack's top */
};

/* Inlined, since the saved registers are of use only while their function's frame lasts. */
static inline __attribute__((always_inline)) void save_registers(uint64_t (*saved)[SAVED_COUNT + 1])
{
#ifdef __aarch64__
	__asm__ volatile("stp x19, x20, [%1]\n"
			 "stp x21, x22, [%1, 16]\n"
			 "stp x23, x24, [%1, 32]\n"
			 "stp x25, x26, [%1, 48]\n"
			 "stp x27, x28, [%1, 64]\n"
			 "stp x29, x30, [%1, 80]\n"
			 "mov x9, sp\n"
			 "adr x10, .\n"
			 "stp x9, x10, [%1, 96]"
			 : "=m"(*saved)
			 : "r"(saved)
			 : "x9", "x10");
#else
	__asm__ volatile("mov %%rbx, (%1)\n"
			 "mov %%rbp, 8(%1)\n"
			 "mov %%r12, 16(%1)\n"
			 "mov %%r13, 24(%1)\n"
			 "mov %%r14, 32(%1)\n"
			 "mov %%r15, 40(%1)\n"
			 "mov %%rsp, 48(%1)\n"
			 "lea (%%rip), %%rax\n"
			 "mov %%rax, 56(%1)"
			 : "=m"(*saved)
			 : "r"(saved)
			 : "rax");
#endif
}

/* Valgrind's client request RUNNING_ON_VALGRIND. On a processor these instructions do nothing. */
static bool is_under_valgrind(void)
{
	static const uint64_t request[6] = {0x1001};
#ifdef __aarch64__
	register uint64_t answer __asm__("x3") = 0;
	register const uint64_t *address __asm__("x4") = request;

	__asm__ volatile("ror x12, x12, 3; ror x12, x12, 13; ror x12, x12, 51; ror x12, x12, 61\n"
			 "orr x10, x10, x10"
			 : "+r"(answer)
			 : "r"(address));
#else
	uint64_t answer = 0;

	__asm__ volatile("rol $3, %%rdi; rol $13, %%rdi; rol $61, %%rdi; rol $51, %%rdi\n"
			 "xchg %%rbx, %%rbx"
			 : "+d"(answer)
			 : "a"(request)
			 : "cc");
#endif
	return answer;
}

/* The kernel maps nothing else this close below the top of the process's first stack. */
static bool is_near_first_top(uintptr_t address, size_t margin)
{
	return profkeep_hub_stack_top() - address <= PROTOCOL_MAX_STACK_BYTES - margin;
}

/*
 * Finds how far the stack can be read without a fault. The first stack ends at the auxiliary
 * vector, and a thread's at its thread pointer. Any other, such as a coroutine's, is read to the
 * end of its mapping, unless another thread could unmap part of that meanwhile.
 */
static void find_top(struct capture *capture, bool may_call)
{
	uintptr_t sp = capture->saved[SAVED_COUNT - 1], top = profkeep_hub_stack_top();
	uintptr_t end = may_call ? profkeep_code_list_read(sp) : 0;

	if (!end && is_near_first_top(sp, 0))
		end = top;
	if (top < sp || top > end)
		top = sys_thread();
	capture->is_whole = top >= sp && top <= end;
	if (!capture->is_whole)
		top = end && !profkeep_status_has_other_threads() ? end : sp;
	if (top - sp > PROTOCOL_MAX_STACK_BYTES) {
		capture->is_whole = false;
		top = sp + PROTOCOL_MAX_STACK_BYTES;
	}
	capture->top = (const uint64_t *)(top / 8 * 8);
}

static bool may_have_call(const uint64_t *from, const uint64_t *to, const struct region *region)
{
	uintptr_t start = (uintptr_t)region->code.start, size = (uintptr_t)region->code.end - start;

	/* Valgrind would report the test of a word that the program has left uninitialized. */
	if (is_under_valgrind())
		return true;
	for (const uint64_t *word = from; word < to; word++)
		if ((*word & ADDRESS_MASK) - start <= size)
			return true;
	return false;
}

/* Volatile, so that the compiler does not call memcpy(). */
static void copy_words(volatile void *to, const void *from, size_t bytes)
{
	for (size_t i = 0; i < bytes / 8; i++)
		((volatile uint64_t *)to)[i] = ((const uint64_t *)from)[i];
}

static void write_copy(const struct capture *capture, const uint64_t *callers,
		       struct protocol_stack *copy)
{
	const struct hub *hub = profkeep_hub();
	uintptr_t sp = capture->saved[SAVED_COUNT - 1];
	size_t stack_bytes = (uintptr_t)capture->top - sp;

	copy->machine = MACHINE;
	copy->pc = capture->saved[SAVED_COUNT];
	copy->known = 0;
	for (size_t i = 0; i < SAVED_COUNT; i++) {
		copy->registers[saved_numbers[i]] = capture->saved[i];
		copy->known |= 1U << saved_numbers[i];
	}
	copy->address = sp;
	/* A frame address leads to the saved frame pointer and the return address. */
	copy->own_frames_end = (uintptr_t)(callers + 2);
	copy->stack_bytes = stack_bytes;
	copy->maps_bytes = hub->code_list_bytes;
	copy_words(copy + 1, (const void *)sp, stack_bytes);
	copy_words((char *)(copy + 1) + stack_bytes, hub->code_list,
		   ROUND_UP(hub->code_list_bytes, 8));
}

/* A child that could not get a region of its own must leave its parent's stacks alone. */
static bool takes_stacks(const struct region *region)
{
	return region->stacks_offset && !region->is_parents && region->header;
}

static bool is_chosen(const struct region *region, const struct order *order)
{
	return takes_stacks(region) && (!order->region || region == order->region) &&
	       (!order->handlers || region->handlers == order->handlers);
}

static void set_state(struct region *region, enum stack_slot slot, enum stack_state state)
{
	/* The agent reads the state before the copy. */
	__atomic_store_n(&region->header->stacks[slot].state, state, __ATOMIC_RELEASE);
}

static void give(const struct capture *capture, const struct order *order, struct region *region)
{
	char *slots = (char *)region->header + region->stacks_offset;

	set_state(region, order->slot, STACK_NOT_TAKEN);
	region->header->stacks[order->slot].flags =
		order->flags | (capture->is_whole ? SLOT_IS_WHOLE : 0);
	if (!may_have_call(order->callers, capture->top, region)) {
		set_state(region, order->slot, STACK_HAS_NO_CALL);
		return;
	}
	write_copy(capture, order->callers,
		   (void *)(slots + order->slot * PROTOCOL_STACK_SLOT_BYTES));
	set_state(region, order->slot, STACK_COPIED);
}

static __attribute__((noinline)) void take(const struct order *order)
{
	struct capture capture;

	save_registers(&capture.saved);
	capture.top = NULL;
	for (struct region *region = profkeep_hub()->regions; region; region = region->next) {
		if (!is_chosen(region, order))
			continue;
		if (!capture.top)
			find_top(&capture, order->may_call);
		give(&capture, order, region);
	}
}

static bool is_wanted(const struct hub *hub)
{
	return hub && hub->channel.flags & AGENT_WANTS_STACKS;
}

void profkeep_stack_note_module(const struct region *region, uint64_t load_count)
{
	struct hub *hub = profkeep_hub();

	if (!is_wanted(hub) || !takes_stacks(region) ||
	    (hub->code_list_bytes && hub->listed_load_count == load_count))
		return;
	profkeep_code_list_read(0);
	hub->listed_load_count = load_count;
}

void profkeep_stack_note_child(bool is_empty)
{
	struct hub *hub = profkeep_hub();

	if (!is_wanted(hub))
		return;
	hub->pid = sys(getpid);
	hub->threads->is_owner = true;
	hub->had_guest = false;
	if (!is_empty) {
		take(&(struct order){.slot = STACK_OF_START,
				     .callers = __builtin_frame_address(0),
				     .may_call = true});
		return;
	}
	for (struct region *region = hub->regions; region; region = region->next) {
		if (!takes_stacks(region))
			continue;
		region->header->stacks[STACK_OF_START].flags = SLOT_IS_WHOLE;
		set_state(region, STACK_OF_START, STACK_HAS_NO_CALL);
	}
}

static void take_at_reset(const struct region *region, enum stack_slot slot)
{
	take(&(struct order){.slot = slot,
			     .flags = SLOT_AT_RESET |
				      (profkeep_hub()->had_guest ? SLOT_AFTER_GUEST : 0),
			     .region = region,
			     .callers = __builtin_frame_address(0),
			     .may_call = true});
}

void profkeep_stack_note_reset(struct region *region)
{
	struct hub *hub = profkeep_hub();

	if (is_wanted(hub) && sys(getpid) == hub->pid)
		take_at_reset(region, STACK_OF_END);
}

void profkeep_stack_note_resumed(struct region *region, bool has_moved)
{
	struct hub *hub = profkeep_hub();

	if (!is_wanted(hub) || !takes_stacks(region) || sys(getpid) != hub->pid)
		return;
	if (has_moved)
		take_at_reset(region, STACK_OF_START);
	else
		set_state(region, STACK_OF_END, STACK_NOT_TAKEN);
}

void profkeep_stack_note_guest(void)
{
	struct hub *hub = profkeep_hub();

	if (hub)
		hub->had_guest = true;
}

/* What a process may do as it ends. */
enum end_access {
	ACCESS_NONE,
	ACCESS_ALONE,  /* nothing else can use the hub, so it needs no lock and no system call */
	ACCESS_LOCKED, /* it must lock the hub */
};

/*
 * A guest, which is a child that runs in its parent's regions, has no access: the end is not the
 * regions', and a vfork() child that was killed would leave the lock held.
 */
static enum end_access find_access(struct hub *hub)
{
	if (!is_wanted(hub) || !hub->threads->is_owner)
		return ACCESS_NONE;
	if (!hub->had_guest && profkeep_status_is_single_threaded() &&
	    is_near_first_top((uintptr_t)__builtin_frame_address(0), OWN_FRAMES_BYTES))
		return ACCESS_ALONE;
	if (profkeep_sandbox_is_new() || sys(getpid) != hub->pid)
		return ACCESS_NONE;
	return ACCESS_LOCKED;
}

static void take_at_end(struct order *order)
{
	enum end_access access = find_access(profkeep_hub());

	order->slot = STACK_OF_END;
	if (access == ACCESS_ALONE)
		take(order);
	if (access != ACCESS_LOCKED)
		return;

	_cleanup_unlock_ struct hub_hold hold = profkeep_hub_lock();

	if (!hold.may_call)
		return;
	if (profkeep_status_has_other_threads())
		order->flags |= SLOT_BESIDE_THREADS;
	if (hold.hub->had_guest)
		order->flags |= SLOT_AFTER_GUEST;
	order->may_call = true;
	take(order);
}

void profkeep_stack_before_end(uint32_t flags)
{
	take_at_end(&(struct order){.flags = flags, .callers = __builtin_frame_address(0)});
}

void profkeep_stack_before_unload(const struct fork_handlers *handlers, const void *callers)
{
	take_at_end(&(struct order){.handlers = handlers, .callers = callers});
}

static void withdraw_exec(const struct hub *hub)
{
	for (struct region *region = hub->regions; region; region = region->next)
		if (takes_stacks(region) &&
		    region->header->stacks[STACK_OF_END].flags & SLOT_AT_EXEC)
			set_state(region, STACK_OF_END, STACK_NOT_TAKEN);
}

void profkeep_stack_after_failed_exec(void)
{
	enum end_access access = find_access(profkeep_hub());

	if (access == ACCESS_ALONE)
		withdraw_exec(profkeep_hub());
	if (access != ACCESS_LOCKED)
		return;

	_cleanup_unlock_ struct hub_hold hold = profkeep_hub_lock();

	withdraw_exec(hold.hub);
}
