#include "function.h"

#include <errno.h>
#include <stdlib.h>

int jit_copy_struct(void *out, size_t size, const void *in)
{
	size_t given = *(const size_t *)in;

	if (given < sizeof(size_t) || given % sizeof(size_t) || given > 4096)
		return -EINVAL;
	for (size_t i = size; i < given; i++)
		if (((const uint8_t *)in)[i])
			return -ENOTSUP;
	memset(out, 0, size);
	memcpy(out, in, given < size ? given : size);
	return 0;
}

static int check_lines(const struct profkeep_jit_function *from)
{
	const struct profkeep_jit_line *lines = from->lines;

	if (from->line_count > PROFKEEP_JIT_MAX_CODE_BYTES / sizeof(*lines))
		return -E2BIG;
	if (!lines || !lines[0].file)
		return -EINVAL;

	/* A jitdump repeats the file's name in every entry. */
	size_t total = from->size + from->eh_frame_size, length = 0;

	for (size_t i = 0; i < from->line_count; i++) {
		if (lines[i].file)
			length = strlen(lines[i].file);
		if (!length || lines[i].offset > from->size || lines[i].line > INT32_MAX ||
		    (i && lines[i].offset < lines[i - 1].offset))
			return -EINVAL;
		total += sizeof(*lines) + length;
		if (length > PROFKEEP_JIT_MAX_TEXT_BYTES || total > PROFKEEP_JIT_MAX_CODE_BYTES)
			return -E2BIG;
	}
	return 0;
}

static int check_inlines(const struct profkeep_jit_function *from)
{
	/* Where the function ends, and then each call that encloses the latest one, and that one.
	 */
	uint32_t ends[1 + PROFKEEP_JIT_MAX_INLINE_DEPTH] = {from->size};
	size_t total = 0, open_calls = 0;

	if (!from->inlines || !from->line_count)
		return -EINVAL;
	for (size_t i = 0; i < from->inline_count; i++) {
		const struct profkeep_jit_inline *call = &from->inlines[i];

		if (!call->name || !call->name[0] || !call->call_file || !call->call_file[0] ||
		    !call->size || call->call_line > INT32_MAX || call->depth > open_calls)
			return -EINVAL;
		if (call->depth >= PROFKEEP_JIT_MAX_INLINE_DEPTH)
			return -E2BIG;

		/* A call lies within its caller, and after the caller's previous call. */
		uint32_t earliest = i ? call[-1].offset : 0;

		if (call->depth < open_calls)
			earliest = ends[call->depth + 1];
		if (call->offset < earliest ||
		    (uint64_t)call->offset + call->size > ends[call->depth])
			return -EINVAL;
		open_calls = call->depth + 1;
		ends[open_calls] = call->offset + call->size;

		size_t length = strlen(call->name) + strlen(call->call_file);

		total += sizeof(*call) + length;
		if (length > PROFKEEP_JIT_MAX_TEXT_BYTES || total > PROFKEEP_JIT_MAX_CODE_BYTES)
			return -E2BIG;
	}
	return 0;
}

/* Where the next bytes go, or NULL while the writer only counts. */
static void *here(const struct jit_writer *out)
{
	return out->data ? out->data + out->size : NULL;
}

/* Copies the bytes of `span`, and points `span` at the copy. */
static void copy_span(struct jit_writer *out, struct jit_reader *span)
{
	const void *copy = here(out);

	jit_put(out, span->data, span->size);
	span->data = copy;
}

/* Copies `text`, and returns the copy. */
static char *copy_text(struct jit_writer *out, const char *text)
{
	char *copy = here(out);

	jit_put_text(out, text);
	return copy;
}

/* A newline would start another entry in a perf map, or in what perf prints. Accepts NULL. */
static char *replace_newlines(char *name)
{
	for (char *at = name; at && (at = strchr(at, '\n'));)
		*at = ' ';
	return name;
}

/* Writes a struct jit_details, followed by all the data that it points to. */
static void put_details(struct jit_writer *out, const struct profkeep_jit_function *from,
			const struct jit_frame *frame)
{
	struct jit_details *place = here(out);
	struct jit_details details = {
		.line_count = from->line_count,
		.inline_count = from->inline_count,
		.frame = *frame,
	};
	const char *file = NULL, *copy = NULL;

	out->size += sizeof(details);
	details.lines = here(out);
	out->size += from->line_count * sizeof(*details.lines);
	details.inlines = here(out);
	out->size += from->inline_count * sizeof(*details.inlines);
	for (size_t i = 0; i < from->inline_count; i++) {
		struct profkeep_jit_inline call = from->inlines[i];

		call.name = replace_newlines(copy_text(out, call.name));
		call.call_file = copy_text(out, call.call_file);
		if (details.inlines)
			details.inlines[i] = call;
	}
	for (size_t i = 0; i < from->line_count; i++) {
		struct profkeep_jit_line line = from->lines[i];

		if (line.file && (!file || strcmp(line.file, file) != 0)) {
			file = line.file;
			copy = copy_text(out, file);
		}
		line.file = copy;
		if (details.lines)
			details.lines[i] = line;
	}
	copy_span(out, &details.frame.factors);
	copy_span(out, &details.frame.cie_program);
	copy_span(out, &details.frame.fde_program);
	if (place)
		*place = details;
}

static int create_with_details(const struct profkeep_jit_function *from, size_t head_size,
			       struct jit_function **out)
{
	struct jit_writer block = {NULL, head_size};
	struct jit_frame frame = {0};
	int r = 0;

	if (from->eh_frame_size > PROFKEEP_JIT_MAX_CODE_BYTES - from->size)
		return -E2BIG;
	if (from->eh_frame_size && !from->eh_frame)
		return -EINVAL;
	if (from->eh_frame_size)
		r = jit_frame_find(from->eh_frame, from->eh_frame_size, from->address, &frame);
	if (!r && from->line_count)
		r = check_lines(from);
	if (!r && from->inline_count)
		r = check_inlines(from);
	if (r < 0)
		return r;
	put_details(&block, from, &frame);
	block = (struct jit_writer){malloc(block.size), head_size};
	if (!block.data)
		return -ENOMEM;
	*out = (struct jit_function *)block.data;
	**out = (struct jit_function){.details = here(&block)};
	put_details(&block, from, &frame);
	return 0;
}

/* The size of a jit_function with its name. */
static size_t head_bytes(size_t name_length)
{
	return jit_align8(offsetof(struct jit_function, name) + name_length + 1);
}

void jit_function_destroy(struct jit_pool *pool, struct jit_function *function)
{
	size_t size = head_bytes(function->name_length);

	if (function->details)
		free(function->details->members);
	if (function->details || size > JIT_POOL_MAX_BYTES)
		free(function);
	else
		jit_pool_give_back(pool, function, size);
}

int jit_function_create(struct jit_pool *pool, const struct profkeep_jit_function *from,
			bool needs_details, struct jit_function **out)
{
	struct jit_function *function;

	if (!from->name || !from->name[0] || !from->address || !from->size ||
	    from->address + from->size < from->address)
		return -EINVAL;

	const char *stop = strchrnul(from->name, '\n');
	size_t length = stop - from->name + (*stop ? strlen(stop) : 0);
	size_t head_size = head_bytes(length);

	if (length > PROFKEEP_JIT_MAX_TEXT_BYTES || from->size > PROFKEEP_JIT_MAX_CODE_BYTES)
		return -E2BIG;
	if (needs_details || from->line_count || from->inline_count || from->eh_frame_size) {
		int r = create_with_details(from, head_size, &function);

		if (r < 0)
			return r;
	} else {
		if (head_size > JIT_POOL_MAX_BYTES)
			function = malloc(head_size);
		else
			function = jit_pool_take(pool, head_size);
		if (!function)
			return -ENOMEM;
		*function = (struct jit_function){0};
	}
	function->address = from->address;
	function->size = from->size;
	function->name_length = length;
	memcpy(function->name, from->name, length + 1);
	if (*stop)
		replace_newlines(function->name);
	*out = function;
	return 0;
}
