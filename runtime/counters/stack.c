#include "counters/stack.h"

#include <elf.h>

#include "counters/hub.h"
#include "counters/sandbox.h"
#include "counters/status.h"
#include "counters/sys.h"

/* arm64 may sign a return address in its upper bits. */
#define ADDRESS_MASK ((1ULL << 48) - 1)

#ifdef __aarch64__
#define MACHINE EM_AARCH64
/* The numbers in DWARF of the registers that are saved. The stack pointer is the last. */
static const uint8_t saved_numbers[] = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};
#else
#define MACHINE EM_X86_64
static const uint8_t saved_numbers[] = {3, 6, 12, 13, 14, 15, 7};
#endif
#define SAVED_COUNT sizeof(saved_numbers)

/* One taking of the stack, for some regions. */
struct capture {
	uint64_t saved[SAVED_COUNT + 1]; /* the last is the program counter */
	/* The stack is read from the saved stack pointer up to `top`. */
	const uint64_t *top;
	const uint64_t *callers;	    /* below this lie only the runtime's own frames */
	bool is_whole;			    /* `top` is known to be the stack's top */
	const struct protocol_stack *first; /* the first copy that was made, or NULL */
};

/* Which regions get the stack. */
struct choice {
	const struct region *region;	      /* NULL for any */
	const struct fork_handlers *handlers; /* NULL for any */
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

/* Reads /proc/self/maps a line at a time. */
struct maps_reader {
	char *text;	       /* gets the lines of executable mappings; may be NULL */
	size_t size;	       /* of the lines that were kept */
	uintptr_t address;     /* whose mapping is wanted */
	uintptr_t mapping_end; /* of that mapping; 0 when there is none */
	size_t line_length;
	char line_start[40]; /* "START-END rwxp" */
};

static void end_line(struct maps_reader *reader)
{
	const char *text = reader->line_start;
	uintptr_t start = text_take_number(&text, 16);

	text++;

	uintptr_t end = text_take_number(&text, 16);

	if (start <= reader->address && reader->address < end)
		reader->mapping_end = end;
	if (text[3] == 'x' && reader->size + reader->line_length <= PROTOCOL_MAX_MAPS_BYTES)
		reader->size += reader->line_length;
	reader->line_length = 0;
}

static void read_maps(struct maps_reader *reader)
{
	_cleanup_close_ int fd = sys_open("/proc/self/maps");
	char *bytes = (char *)profkeep_hub()->scratch;

	for (long got; fd >= 0 && (got = sys_retry(read, fd, bytes, HUB_SCRATCH_BYTES)) > 0;) {
		for (long i = 0; i < got; i++) {
			size_t at = reader->size + reader->line_length;

			if (reader->text && at < PROTOCOL_MAX_MAPS_BYTES)
				reader->text[at] = bytes[i];
			if (reader->line_length < sizeof(reader->line_start) - 1)
				reader->line_start[reader->line_length] = bytes[i];
			reader->line_length++;
			if (bytes[i] == '\n')
				end_line(reader);
		}
	}
}

/*
 * Finds how far the stack can be read without a fault. The first stack ends at the auxiliary
 * vector, and a thread's at its thread pointer. Any other, such as a coroutine's, is read to the
 * end of its mapping, unless another thread could unmap part of that meanwhile.
 */
static void find_top(struct capture *capture)
{
	uintptr_t sp = capture->saved[SAVED_COUNT - 1], top = profkeep_hub_stack_top();

	capture->is_whole = true;
	/* The kernel maps nothing else this close below the first stack. */
	if (top - sp > PROTOCOL_MAX_STACK_BYTES) {
		struct maps_reader reader = {.address = sp};

		read_maps(&reader);
		if (top < sp || top > reader.mapping_end)
			top = sys_thread();
		if (top < sp || top > reader.mapping_end) {
			capture->is_whole = false;
			top = reader.mapping_end && !profkeep_status_has_other_threads()
				      ? reader.mapping_end
				      : sp;
		}
	}
	if (top - sp > PROTOCOL_MAX_STACK_BYTES) {
		capture->is_whole = false;
		top = sp + PROTOCOL_MAX_STACK_BYTES;
	}
	capture->top = (const uint64_t *)(top / 8 * 8);
}

static bool may_have_call(const struct capture *capture, const struct region *region)
{
	uintptr_t start = (uintptr_t)region->code.start, size = (uintptr_t)region->code.end - start;

	/* Valgrind would report the test of a word that the program has left uninitialized. */
	if (is_under_valgrind())
		return true;
	for (const uint64_t *word = capture->callers; word < capture->top; word++)
		if ((*word & ADDRESS_MASK) - start <= size)
			return true;
	return false;
}

/* Volatile, so that the compiler does not call memcpy(). */
static void copy_words(volatile uint64_t *to, const uint64_t *from, size_t bytes)
{
	for (size_t i = 0; i < bytes / 8; i++)
		to[i] = from[i];
}

static void write_copy(struct capture *capture, struct protocol_stack *copy)
{
	const struct protocol_stack *first = capture->first;

	if (first) {
		copy_words((uint64_t *)copy, (const uint64_t *)first,
			   sizeof(*first) + first->stack_bytes + ROUND_UP(first->maps_bytes, 8));
		return;
	}
	copy->machine = MACHINE;
	copy->pc = capture->saved[SAVED_COUNT];
	copy->known = 0;
	for (size_t i = 0; i < SAVED_COUNT; i++) {
		copy->registers[saved_numbers[i]] = capture->saved[i];
		copy->known |= 1U << saved_numbers[i];
	}
	copy->address = capture->saved[SAVED_COUNT - 1];
	copy->stack_bytes = (uintptr_t)capture->top - copy->address;
	copy_words((uint64_t *)(copy + 1), (const uint64_t *)copy->address, copy->stack_bytes);

	struct maps_reader reader = {.text = (char *)(copy + 1) + copy->stack_bytes};

	read_maps(&reader);
	copy->maps_bytes = reader.size;
	capture->first = copy;
}

/* A child that could not get a region of its own must leave its parent's stacks alone. */
static bool takes_stacks(const struct region *region)
{
	return region->stacks_offset && !region->is_parents && region->header;
}

static bool is_chosen(const struct region *region, struct choice choice)
{
	return takes_stacks(region) && (!choice.region || region == choice.region) &&
	       (!choice.handlers || region->handlers == choice.handlers);
}

static void set_state(struct region *region, enum stack_slot slot, enum stack_state state)
{
	/* The agent reads the state before the copy. */
	__atomic_store_n(&region->header->stack_states[slot], state, __ATOMIC_RELEASE);
}

/* `callers` is the frame address of the function through which the runtime was entered. */
static __attribute__((noinline)) void take(struct choice choice, enum stack_slot slot,
					   uint32_t flags, const void *callers)
{
	struct hub *hub = profkeep_hub();
	struct capture capture;

	save_registers(&capture.saved);
	capture.callers = callers;
	capture.top = NULL;
	capture.first = NULL;
	for (struct region *region = hub->regions; region; region = region->next) {
		if (!is_chosen(region, choice))
			continue;
		if (!capture.top)
			find_top(&capture);
		set_state(region, slot, STACK_NOT_TAKEN);
		if (slot == STACK_OF_END)
			region->header->end_flags = flags | (hub->had_guest ? END_AFTER_GUEST : 0);
		if (may_have_call(&capture, region)) {
			write_copy(&capture,
				   (void *)((char *)region->header + region->stacks_offset +
					    slot * PROTOCOL_STACK_SLOT_BYTES));
			set_state(region, slot, STACK_COPIED);
		} else {
			set_state(region, slot,
				  capture.is_whole ? STACK_HAS_NO_CALL : STACK_UNKNOWN);
		}
	}
}

static bool is_wanted(const struct hub *hub)
{
	return hub && hub->channel.flags & AGENT_WANTS_STACKS;
}

void profkeep_stack_note_child(bool is_empty)
{
	struct hub *hub = profkeep_hub();

	if (!is_wanted(hub))
		return;
	hub->pid = sys(getpid);
	hub->had_guest = false;
	if (!is_empty)
		take((struct choice){0}, STACK_OF_START, 0, __builtin_frame_address(0));
	for (struct region *region = hub->regions; is_empty && region; region = region->next)
		if (takes_stacks(region))
			set_state(region, STACK_OF_START, STACK_HAS_NO_CALL);
}

void profkeep_stack_note_reset(struct region *region)
{
	struct hub *hub = profkeep_hub();

	if (is_wanted(hub) && sys(getpid) == hub->pid)
		take((struct choice){region}, STACK_OF_END, END_AT_RESET,
		     __builtin_frame_address(0));
}

void profkeep_stack_note_resumed(struct region *region, bool has_moved)
{
	struct hub *hub = profkeep_hub();

	if (!is_wanted(hub) || !takes_stacks(region) || sys(getpid) != hub->pid)
		return;
	if (has_moved)
		take((struct choice){region}, STACK_OF_START, 0, __builtin_frame_address(0));
	else
		set_state(region, STACK_OF_END, STACK_NOT_TAKEN);
}

/*
 * Whether this process may lock the hub and write its end. A guest, which is a child that runs in
 * its parent's regions, may not: the end is not the regions', and a vfork() child that was killed
 * would leave the lock held.
 */
static bool may_write_end(struct hub *hub)
{
	if (!is_wanted(hub) || profkeep_sandbox_is_new())
		return false;
	if (sys(getpid) == hub->pid)
		return true;
	hub->had_guest = true;
	return false;
}

static void end(struct choice choice, uint32_t flags, const void *callers)
{
	if (!may_write_end(profkeep_hub()))
		return;

	_cleanup_unlock_ struct hub_hold hold = profkeep_hub_lock();

	if (!hold.may_call)
		return;
	if (profkeep_status_has_other_threads())
		flags |= END_BESIDE_THREADS;
	take(choice, STACK_OF_END, flags, callers);
}

void profkeep_stack_before_end(uint32_t flags)
{
	end((struct choice){0}, flags, __builtin_frame_address(0));
}

void profkeep_stack_before_unload(const struct fork_handlers *handlers, const void *callers)
{
	end((struct choice){.handlers = handlers}, 0, callers);
}

void profkeep_stack_after_failed_exec(void)
{
	if (!may_write_end(profkeep_hub()))
		return;

	_cleanup_unlock_ struct hub_hold hold = profkeep_hub_lock();

	for (struct region *region = hold.hub->regions; region; region = region->next)
		if (takes_stacks(region) && region->header->end_flags & END_AT_EXEC)
			set_state(region, STACK_OF_END, STACK_NOT_TAKEN);
}
