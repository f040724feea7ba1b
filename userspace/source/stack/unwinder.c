#include "source/stack/unwinder.h"

#include <errno.h>
#include <sys/auxv.h>

#include "base/array.h"
#include "source/stack/code_files.h"
#include "source/stack/rule_search.h"

#define MAX_STEPS (1 << 18)
/* Nothing is ever mapped below this. A thread gets here by a call through a null pointer. */
#define NULL_PAGE_BYTES 4096

/* A walk that is under way. `registers` and `is_in_call` are those of the next frame. */
struct walker {
	struct code_files *files;
	const struct thread_stack *stack;
	const struct code_finder *finder;
	struct registers registers;
	bool is_in_call;
	uint64_t address_mask;
	struct rule_draft draft; /* for a rule that comes from no file */
	struct walk *walk;
};

void unwinder_deinit(struct unwinder *unwinder)
{
	if (unwinder->files)
		code_files_destroy(TAKE_PTR(unwinder->files));
}

static bool prepare(struct unwinder *unwinder)
{
	if (!unwinder->files)
		unwinder->files = code_files_create();
	return unwinder->files;
}

void unwinder_hold(struct unwinder *unwinder, const struct binary *binary, int fd)
{
	if (prepare(unwinder))
		code_files_hold(unwinder->files, binary, fd);
}

void unwinder_forget_doomed(struct unwinder *unwinder)
{
	if (unwinder->files)
		code_files_forget_doomed(unwinder->files);
}

bool unwinder_has_code(struct unwinder *unwinder, const struct binary *binary, uint64_t address)
{
	const Elf64_Phdr *segments = NULL;
	size_t count =
		prepare(unwinder) ? code_files_segments(unwinder->files, binary, &segments) : 0;

	for (size_t i = 0; i < count; i++)
		if (address - segments[i].p_vaddr < segments[i].p_memsz)
			return true;
	return false;
}

bool unwinder_find_bias(struct unwinder *unwinder, const struct binary *binary, uint64_t offset,
			uint64_t address, uint64_t *bias)
{
	const Elf64_Phdr *segments = NULL;
	size_t count =
		prepare(unwinder) ? code_files_segments(unwinder->files, binary, &segments) : 0;

	for (size_t i = 0; i < count; i++) {
		const Elf64_Phdr *segment = &segments[i];

		if (offset < ALIGN_DOWN(segment->p_offset, getpagesize()) ||
		    offset >= segment->p_offset + segment->p_filesz)
			continue;
		*bias = address - (segment->p_vaddr - segment->p_offset + offset);
		return true;
	}
	return false;
}

/*
 * The bits of a return address that are not a signature. On arm64, pointer authentication uses all
 * bits above the address space, whose size depends on the kernel. Our own stack is at its top.
 */
static uint64_t find_address_mask(const struct registers *registers)
{
	if (registers->machine != EM_AARCH64)
		return UINT64_MAX;

	uint64_t used = getauxval(AT_RANDOM) | registers->values[registers_sp_number(EM_AARCH64)];

	return UINT64_MAX >> __builtin_clzll(used | 1);
}

static struct rule rule_of_draft(const struct rule_draft *draft)
{
	return (struct rule){draft->kind, draft->preserved, draft->count, draft->operations};
}

/* Finds the next frame's rule. Sets *is_frame unless the address is in no function. */
static int find_rule(struct walker *walker, struct frame *frame, bool *is_frame, struct rule *rule)
{
	const struct registers *registers = &walker->registers;
	uint64_t address = registers->pc - walker->is_in_call;
	struct code_place place = {0};

	*is_frame = false;
	if (!walker->is_in_call && address < NULL_PAGE_BYTES) {
		walker->draft = (struct rule_draft){0};
		rule_at_entry(registers->machine, &walker->draft);
		*rule = rule_of_draft(&walker->draft);
		return 0;
	}
	if (!walker->finder->find(walker->finder->context, address, &place))
		return -ENOENT;
	if (place.is_gate) {
		if (!walker->is_in_call)
			return -ENOENT;
		walker->draft = (struct rule_draft){0};
		rule_in_gate(registers->machine, &walker->draft);
		*rule = rule_of_draft(&walker->draft);
		return 0;
	}
	if (!place.binary && registers->machine == EM_386) {
		if (walker->is_in_call)
			return -ENOENT;
		walker->draft = (struct rule_draft){0};
		rule_in_vsyscall(&walker->draft);
		*rule = rule_of_draft(&walker->draft);
		return 0;
	}

	int r = code_files_find_rule(walker->files, place.binary, registers->machine,
				     registers->pc - place.bias, walker->is_in_call, rule);

	if (r < 0)
		return r;
	*frame = (struct frame){.binary = place.binary,
				.address = address - place.bias,
				.is_in_call = walker->is_in_call};
	*is_frame = rule->kind != RULE_SIGNAL && rule->kind != RULE_NO_CALL;
	return 0;
}

/* Moves the walker to the caller. Returns WALK_MISSING if the walk goes on, or else its end. */
static enum walk_end follow(struct walker *walker, const struct rule *rule, uint64_t *cfa)
{
	struct registers *registers = &walker->registers;
	uint64_t sp = registers->values[registers_sp_number(registers->machine)];

	if (rule->kind == RULE_NONE || rule->kind == RULE_NO_CALL)
		return WALK_NO_RULE;
	/* Register 0 holds the result of the system call, on both machines. */
	if (rule->kind == RULE_OUTERMOST || (rule->kind == RULE_CLONE && !registers->values[0]))
		return WALK_WHOLE;

	int r = rule_apply(rule, walker->stack, registers, cfa);

	if (r < 0)
		return r == -EFAULT ? WALK_CUT_SHORT : WALK_NO_RULE;

	/* Callers lie higher, unless a handler has a stack of its own. So no walk can loop. */
	uint64_t caller_sp = registers->values[registers_sp_number(registers->machine)];

	if (rule->kind != RULE_SIGNAL &&
	    (caller_sp < sp || (caller_sp == sp && walker->is_in_call))) {
		*cfa = 0;
		return WALK_NO_RULE;
	}
	walker->is_in_call = rule->kind != RULE_SIGNAL;
	if (walker->is_in_call)
		registers->pc &= walker->address_mask;
	return WALK_MISSING;
}

/* `registers` are the frame's own. */
static void read_selector(const struct walker *walker, const struct registers *registers,
			  struct frame *frame)
{
	if (!walker->finder->cache || !frame->binary || !binary_is_instrumented(frame->binary))
		return;

	struct graph_selector selector =
		code_cache_selector(walker->finder->cache, frame->binary, frame->address);
	uint64_t value = 0;

	if (selector.kind == SELECTOR_IN_REGISTER && registers->known >> selector.number & 1) {
		value = registers->values[selector.number];
		frame->has_selector = true;
	} else if (selector.kind == SELECTOR_ON_STACK && frame->cfa) {
		frame->has_selector =
			thread_stack_read(walker->stack, frame->cfa + selector.number, &value);
	}
	frame->selector = value;
}

/* Adds the next frame, and sets the walk's end if there is no other. 0 or -ENOMEM. */
static int step(struct walker *walker)
{
	struct walk *walk = walker->walk;
	struct frame frame = {0};
	struct rule rule;
	bool is_frame;
	int r = find_rule(walker, &frame, &is_frame, &rule);

	if (r == -ENOENT) {
		walk->end = WALK_NO_FILE;
		return 0;
	}
	if (r < 0 || ARRAY_RESERVE(walk->frames, walk->capacity, walk->count + 1) < 0)
		return -ENOMEM;

	struct registers own = walker->registers;

	walk->end = follow(walker, &rule, &frame.cfa);
	if (is_frame) {
		/* The outermost frame is an entry point, which is written in assembly. */
		frame.is_uncounted = rule.kind == RULE_OUTERMOST ||
				     (frame.cfa && frame.cfa <= walker->stack->uncounted_end);
		if (!frame.is_uncounted)
			read_selector(walker, &own, &frame);
		walk->frames[walk->count++] = frame;
	}
	if (is_frame && frame.cfa)
		walk->reach = frame.cfa;
	return 0;
}

int unwinder_walk(struct unwinder *unwinder, const struct thread_stack *stack,
		  const struct code_finder *finder, struct walk *out)
{
	int r = prepare(unwinder) ? 0 : -ENOMEM;
	struct walker walker = {
		.files = unwinder->files,
		.stack = stack,
		.finder = finder,
		.registers = stack->registers,
		.is_in_call = stack->is_in_call,
		.address_mask = find_address_mask(&stack->registers),
		.walk = out,
	};

	*out = (struct walk){.frames = out->frames, .capacity = out->capacity};
	if (walker.is_in_call)
		walker.registers.pc &= walker.address_mask;
	for (int i = 0; r == 0 && out->end == WALK_MISSING && i < MAX_STEPS; i++)
		r = step(&walker);
	if (out->end == WALK_MISSING)
		out->end = WALK_CUT_SHORT;
	if (finder->cache)
		code_cache_rest(finder->cache);
	if (unwinder->files)
		code_files_rest(unwinder->files);
	return r;
}
