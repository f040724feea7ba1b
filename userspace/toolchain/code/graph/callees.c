#include "toolchain/code/graph/callees.h"

#include "toolchain/code/graph/arm64_decoder.h"
#include "toolchain/code/graph/x86_decoder.h"
#include "toolchain/code/machine.h"

#define MAX_CALLEE_BYTES 8192 /* a larger function is not examined */
#define MAX_DEPTH 4
#define MAX_HELPER_BYTES 64

static bool name_never_returns(const char *name)
{
	static const char *const names[] = {
		"_Exit",
		"_Unwind_Resume",
		"_ZSt10unexpectedv",
		"_ZSt9terminatev",
		"_ZSt17rethrow_exceptionNSt15__exception_ptr13exception_ptrE",
		"_ZSt21__glibcxx_assert_failPKciS0_S0_",
		"__assert",
		"__assert_fail",
		"__assert_perror_fail",
		"__chk_fail",
		"__cxa_bad_cast",
		"__cxa_bad_typeid",
		"__cxa_call_terminate",
		"__cxa_call_unexpected",
		"__cxa_deleted_virtual",
		"__cxa_pure_virtual",
		"__cxa_rethrow",
		"__cxa_throw",
		"__cxa_throw_bad_array_new_length",
		"__fortify_fail",
		"__libc_start_main",
		"__longjmp_chk",
		"__pthread_unwind_next",
		"__stack_chk_fail",
		"_exit",
		"_longjmp",
		"abort",
		"err",
		"errx",
		"exit",
		"longjmp",
		"pthread_exit",
		"quick_exit",
		"siglongjmp",
		"thrd_exit",
		"verr",
		"verrx",
	};
	/* Parts of mangled names: of libstdc++ and libc++, and of Rust's library as a shared one.
	 */
	static const char *const parts[] = {
		"__throw_",
		"4core9panicking",
		"4core6option13expect_failed",
		"4core6option13unwrap_failed",
		"4core6result13unwrap_failed",
		"3std7process4exit",
		"3std7process5abort",
		"5alloc18handle_alloc_error",
		"7raw_vec12handle_error",
		"7raw_vec17capacity_overflow",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(name, names[i]))
			return true;
	if (strncmp(name, "_ZSt", 4) != 0 && strncmp(name, "_ZNSt", 5) != 0 &&
	    strncmp(name, "_ZN4core", 8) != 0 && strncmp(name, "_ZN3std", 7) != 0 &&
	    strncmp(name, "_ZN5alloc", 9) != 0 && strncmp(name, "_RNv", 4) != 0)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (strstr(name, parts[i]))
			return true;
	return false;
}

struct callee callee_unknown(const struct image *image)
{
	struct callee callee = {.clobbers = ARM64_CALL_CLOBBERS, .vector_clobbers = UINT32_MAX};

	if (image->file->machine == EM_X86_64)
		callee.clobbers = X86_64_CALL_CLOBBERS;
	else if (image->file->machine == EM_386)
		callee.clobbers = I386_CALL_CLOBBERS;
	return callee;
}

/*
 * What a jump through a register adds to its function's effects. If it stays inside, as for a
 * `switch`, GCC's callers may keep values in the registers that the function leaves alone. If it is
 * a tail call, they read none of those registers afterwards, except for the result.
 */
static struct callee after_indirect_jump(const struct image *image)
{
	const uint32_t rax_and_rdx = 0x5, x0_and_x1 = 0x3, first_four = 0xf;

	return (struct callee){.clobbers = image->x86 ? rax_and_rdx : x0_and_x1,
			       .vector_clobbers = first_four};
}

/* The helpers hold `ldadd x0, x0, [x1]`, with any memory order, for processors that have it. */
static bool is_atomic_add(struct image *image, struct function function)
{
	uint64_t word;

	if (image->x86 || function.end - function.start > MAX_HELPER_BYTES)
		return false;
	for (uint64_t at = function.start; at < function.end; at += 4)
		if (image_read(image, at, 4, &word) && (word & 0xff3fffff) == 0xf8200020)
			return true;
	return false;
}

static void add_clobbers(struct callee *callee, const struct operation *operation)
{
	unsigned count = operation->kind == OPERATION_FORGET ? operation->number : 1;

	for (unsigned to = operation->to; to < operation->to + count && to < REGISTER_TARGET;
	     to++) {
		if (to < REGISTER_VECTORS)
			callee->clobbers |= 1U << to;
		else
			callee->vector_clobbers |= 1U << (to - REGISTER_VECTORS) / VECTOR_LANES;
	}
}

/* NOLINTBEGIN(misc-no-recursion): MAX_DEPTH bounds it. */
static struct callee examine_at(struct image *image, uint64_t address, unsigned depth,
				uint64_t *work);

/* A function never returns if none of its instructions leads out, except calls. */
static struct callee examine(struct image *image, struct function function, unsigned depth,
			     uint64_t *work)
{
	_cleanup_(listing_deinit) struct listing listing = {0};
	const struct callee anything = callee_unknown(image);
	struct callee callee = {.returns = RETURNS_NEVER};
	enum control last = CONTROL_NEXT;

	if (function.end - function.start > MAX_CALLEE_BYTES ||
	    image_decode(image, function, &listing) < 0)
		return anything;
	*work += 4 * listing.count;
	for (size_t i = 0; i < listing.count; i++) {
		const struct instruction *at = &listing.instructions[i];
		bool is_jump = at->control == CONTROL_JUMP || at->control == CONTROL_BRANCH;
		bool leaves = is_jump && !function_holds(function, at->target);
		struct callee next = anything;

		FOR_EACH_OPERATION(operation, &listing, at)
		add_clobbers(&callee, operation);
		if (!at->is_padding)
			last = at->control;
		if (at->control == CONTROL_RETURN)
			callee.returns = RETURNS_SURELY;
		if (!leaves && at->control != CONTROL_CALL)
			continue;
		if (at->target && (leaves || ~callee.clobbers & anything.clobbers))
			next = examine_at(image, at->target, depth + 1, work);
		else if (!at->target && is_jump)
			next = after_indirect_jump(image);
		callee.clobbers |= next.clobbers;
		callee.vector_clobbers |= next.vector_clobbers;
		if (leaves && callee.returns != RETURNS_SURELY && next.returns != RETURNS_NEVER)
			callee.returns = next.returns;
	}
	/* Assembly code can run on into the next function. */
	if (callee.returns == RETURNS_NEVER && (last == CONTROL_NEXT || last == CONTROL_BRANCH))
		return anything;
	callee.clobbers &= anything.clobbers;
	callee.is_atomic_add = is_atomic_add(image, function);
	return callee;
}

static struct callee examine_slot(struct image *image, uint64_t slot, unsigned depth,
				  uint64_t *work)
{
	const struct relocation *relocation = image_relocation_at(image, slot);
	const char *name = relocation ? links_name(image->code, relocation) : NULL;
	struct callee callee = callee_unknown(image);

	/* Without a name, the value may be a function that only chooses the callee (an ifunc). */
	if (name && name_never_returns(name))
		callee.returns = RETURNS_NEVER;
	else if (name && relocation->value)
		callee.returns = examine_at(image, relocation->value, depth + 1, work).returns;
	return callee;
}

/* The slot that a stub of the procedure linkage table jumps through, or 0. */
static uint64_t slot_of_stub(const struct image *image, uint64_t address)
{
	/* A copy has its own budget for reading, and its own record of failure. */
	struct code code = *image->code;

	code.budget_bytes = UINT64_MAX;
	return (image->x86 ? &machine_x86 : &machine_arm64)->slot_of_stub(&code, address);
}

static struct callee examine_at(struct image *image, uint64_t address, unsigned depth,
				uint64_t *work)
{
	const struct frame *frame = image_frame_at(image, address);

	if (depth > MAX_DEPTH)
		return callee_unknown(image);
	if (!frame || code_is_in_section(image->code, address, ".plt")) {
		struct image_stub *stub = &image->stubs[address / 16 % IMAGE_STUBS];

		if (stub->address != address) {
			*stub = (struct image_stub){address, slot_of_stub(image, address)};
			*work += 32;
		}
		return examine_slot(image, stub->slot, depth, work);
	}
	if (frame->function.start != address)
		return callee_unknown(image);

	struct callee *known = &image->callees[frame - image->frames];

	if (!known->is_examined) {
		/* This answers a recursive call meanwhile. */
		*known = callee_unknown(image);
		known->is_examined = true;
		*known = examine(image, frame->function, depth, work);
		known->address = address;
		known->is_examined = !image->failed;
	}
	return *known;
}
/* NOLINTEND(misc-no-recursion) */

struct callee callee_at(struct image *image, uint64_t address, uint64_t *work)
{
	return examine_at(image, address, 0, work);
}

struct callee callee_in_slot(struct image *image, uint64_t slot, uint64_t *work)
{
	return examine_slot(image, slot, 0, work);
}
