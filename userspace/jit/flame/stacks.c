#include "jit/flame/stacks.h"

#include <errno.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/path.h"
#include "base/progress.h"
#include "base/text.h"
#include "jit/files/perf_sample.h"
#include "jit/flame/script_reader.h"

struct stack {
	struct call_tree *tree;
	struct code_files *files;
	const struct label **labels; /* innermost first */
	size_t count;
	size_t capacity;
	bool has_left_kernel;
};

static void stack_deinit(struct stack *stack)
{
	free(stack->labels);
}

static int push(struct stack *stack, enum label_kind kind, const char *name, const char *file)
{
	const struct label *label = call_tree_label(stack->tree, kind, name, file);

	if (!label || ARRAY_RESERVE(stack->labels, stack->capacity, stack->count + 1) < 0)
		return -ENOMEM;
	stack->labels[stack->count++] = label;
	return 0;
}

/* No file is given, so that a function is one box, however often it was compiled. */
static int push_generated(struct stack *stack, const struct script_frame *frame, bool is_caller)
{
	const char *names[DEBUG_MAX_POSITIONS];

	if (!frame->symbol)
		return push(stack, LABEL_JIT, "[unnamed JIT code]", "");

	/* A caller's address is where it will go on, which is just after the call. */
	int count = code_files_find_inlined(stack->files, frame->file, frame->address - is_caller,
					    names);

	for (int i = 0; i < count; i++)
		if (push(stack, LABEL_INLINED, names[i], "") < 0)
			return -ENOMEM;
	return count < 0 ? count : push(stack, LABEL_JIT, frame->symbol, "");
}

static int push_native(struct stack *stack, const struct script_frame *frame)
{
	const char *file = path_base_name(frame->file);

	if (frame->symbol)
		return push(stack, LABEL_NATIVE, frame->symbol, file);

	_cleanup_free_ char *name = text_format(*file == '[' ? "%s" : "[%s]", file);

	return name ? push(stack, LABEL_NATIVE, name, file) : -ENOMEM;
}

/* A lost unwinder gives any number of these in a row, which would split a function's box. */
static int push_unknown(struct stack *stack)
{
	if (stack->count && stack->labels[stack->count - 1]->kind == LABEL_UNKNOWN)
		return 0;
	return push(stack, LABEL_UNKNOWN, "[unknown]", "");
}

/* An unwinder that has lost its way takes pointers to data for callers. */
static bool is_data(const char *file)
{
	return text_starts_with(file, "[stack") || text_starts_with(file, "[heap");
}

static int push_frame(struct stack *stack, const struct script_frame *frame)
{
	bool is_caller = stack->has_left_kernel;

	/* perf 6.1 ends a stack that it cannot unwind with the address -1. */
	if (frame->address == UINT64_MAX)
		return 0;
	if (!stack->has_left_kernel && frame->address >= FIRST_KERNEL_ADDRESS)
		return push(stack, LABEL_KERNEL, frame->symbol ? frame->symbol : "[kernel]", "");
	stack->has_left_kernel = true;
	if (!frame->file || (is_caller && is_data(frame->file)))
		return push_unknown(stack);
	if (code_files_is_generated(stack->files, frame->file))
		return push_generated(stack, frame, is_caller);
	return push_native(stack, frame);
}

static int count_sample(struct stack *stack, struct script_reader *reader,
			const struct script_sample *sample, struct error *error)
{
	struct script_frame frame;
	int r;

	stack->count = 0;
	stack->has_left_kernel = false;
	while ((r = script_reader_next_frame(reader, &frame, error)) > 0)
		if (push_frame(stack, &frame) < 0)
			return error_no_memory(error);
	if (r < 0)
		return r;
	if ((!stack->count && push(stack, LABEL_UNKNOWN, "[no stack]", "") < 0) ||
	    push(stack, LABEL_THREAD, sample->thread, "") < 0 ||
	    push(stack, LABEL_EVENT, sample->event, "") < 0 ||
	    call_tree_add(stack->tree, stack->labels, stack->count, sample->period) < 0)
		return error_no_memory(error);
	return 0;
}

int stacks_count(FILE *script, struct code_files *files, struct call_tree *tree,
		 struct error *error)
{
	_cleanup_(script_reader_deinit) struct script_reader reader = {
		.input = script, .multiline_paths = &files->multiline_paths};
	_cleanup_(stack_deinit) struct stack stack = {.tree = tree, .files = files};
	_cleanup_(progress_end) struct progress progress = progress_begin();
	struct script_sample sample;

	for (uint64_t count = 0;; count++) {
		int r = script_reader_next_sample(&reader, &sample, error);

		if (r <= 0)
			return r;
		r = count_sample(&stack, &reader, &sample, error);
		if (r < 0)
			return r;
		progress_show(&progress, "reading stacks: %" PRIu64 " samples", count);
	}
}
