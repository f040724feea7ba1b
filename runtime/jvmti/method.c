/*
 * HotSpot describes compiled code by points: an address, and the stack of methods that are active
 * there. A point marks the END of the code that it describes, as a return address does. So each
 * point gives a line, and the inlined calls, to the code between the point before and itself.
 */
#include "method.h"

#include <stdlib.h>
#include <string.h>

#include "names.h"

/* A method as it is in the source. */
struct source_method {
	struct source_method *next;
	struct ti_method *id;
	char *name;
	char *file;
	struct ti_line *lines; /* the JVM's memory; in no order */
	int32_t line_count;
};

/* The arrays have room for the most that the points can give. */
struct tables {
	struct profkeep_jit_line *lines;
	size_t line_count;
	struct profkeep_jit_inline *calls;
	size_t call_count;
	/* For each depth, the index in `calls` of the call that the latest code belongs to. */
	size_t *open_calls;
	size_t open_count;
};

static void read_source(ti_env *env, struct source_method *source)
{
	char *name = NULL, *descriptor = NULL, *signature = NULL, *file = NULL;
	struct ti_class *owner;

	if ((*env)->get_method_name(env, source->id, &name, &descriptor, NULL) == 0 &&
	    (*env)->get_method_class(env, source->id, &owner) == 0 &&
	    (*env)->get_class_signature(env, owner, &signature, NULL) == 0) {
		if ((*env)->get_source_file_name(env, owner, &file) != 0)
			file = NULL;
		if ((*env)->get_lines(env, source->id, &source->line_count, &source->lines) != 0) {
			source->lines = NULL;
			source->line_count = 0;
		}
		source->name = names_method(signature, name, descriptor);
		source->file = names_file(signature, file);
	}
	(*env)->deallocate(env, name);
	(*env)->deallocate(env, descriptor);
	(*env)->deallocate(env, signature);
	(*env)->deallocate(env, file);
}

/* NULL if the JVM no longer knows the method, or when out of memory. */
static const struct source_method *find_source(struct compiled_method *compiled,
					       struct ti_method *id)
{
	struct source_method *source = compiled->sources;

	while (source && source->id != id)
		source = source->next;
	if (!source) {
		source = id ? calloc(1, sizeof(*source)) : NULL;
		if (!source)
			return NULL;
		source->id = id;
		source->next = compiled->sources;
		compiled->sources = source;
		read_source(compiled->env, source);
	}
	return source->name && source->file ? source : NULL;
}

/* 0 if the class has no line numbers. A negative index stands for the method's entry. */
static uint32_t line_at(const struct source_method *source, int32_t bytecode_index)
{
	const struct ti_line *best = NULL;

	if (bytecode_index < 0)
		bytecode_index = 0;
	for (int32_t i = 0; i < source->line_count; i++) {
		const struct ti_line *entry = &source->lines[i];

		if (entry->start <= bytecode_index && (!best || entry->start > best->start))
			best = entry;
	}
	return best && best->line > 0 ? best->line : 0;
}

static void add_line(struct tables *tables, uint32_t offset, const char *file, uint32_t line)
{
	if (tables->line_count) {
		const struct profkeep_jit_line *last = &tables->lines[tables->line_count - 1];

		if (last->line == line && last->file == file)
			return;
	}
	tables->lines[tables->line_count++] = (struct profkeep_jit_line){offset, line, file};
}

/* Lengthens the open call of this depth if `call` continues it, and otherwise opens `call`. */
static void add_call(struct tables *tables, struct profkeep_jit_inline call)
{
	if (call.depth < tables->open_count) {
		struct profkeep_jit_inline *open = &tables->calls[tables->open_calls[call.depth]];

		if (open->name == call.name && open->call_line == call.call_line) {
			open->size += call.size;
			return;
		}
	}
	tables->open_calls[call.depth] = tables->call_count;
	tables->open_count = call.depth + 1;
	tables->calls[tables->call_count++] = call;
}

/* Marks the code from `offset` on as being of no known line. */
static void add_gap(struct tables *tables, uint32_t offset, const struct source_method *outermost)
{
	add_line(tables, offset, outermost->file, 0);
	tables->open_count = 0;
}

static bool knows_all_methods(struct compiled_method *compiled, const struct ti_point *point)
{
	for (int32_t i = 0; i < point->depth; i++)
		if (!find_source(compiled, point->methods[i]))
			return false;
	return point->depth > 0;
}

/* Gives the code from `start` up to `end` the point's line and inlined calls. */
static void add_piece(struct compiled_method *compiled, struct tables *tables,
		      const struct ti_point *point, uint32_t start, uint32_t end)
{
	int32_t frame = point->depth - 1;
	const struct source_method *caller = find_source(compiled, point->methods[frame]);

	for (uint32_t depth = 0; frame > 0; frame--, depth++) {
		const struct source_method *callee =
			find_source(compiled, point->methods[frame - 1]);
		uint32_t line = line_at(caller, point->bytecode_indexes[frame]);

		add_call(tables, (struct profkeep_jit_inline){start, end - start, depth, line,
							      caller->file, callee->name});
		caller = callee;
	}
	tables->open_count = point->depth - 1;
	add_line(tables, start, caller->file, line_at(caller, point->bytecode_indexes[0]));
}

static void fill_tables(struct compiled_method *compiled, const struct ti_inlining *inlining,
			const struct source_method *outermost, struct tables *tables)
{
	uint32_t start = 0;

	for (int32_t i = 0; i < inlining->point_count; i++) {
		const struct ti_point *point = &inlining->points[i];
		uintptr_t end = (uintptr_t)point->address - (uintptr_t)compiled->code;

		if (end <= start || end > compiled->size)
			continue;
		/* Only the last byte is sure. That is the one by which a caller is looked up. */
		if (compiled->is_sparse && start < end - 1) {
			add_gap(tables, start, outermost);
			start = end - 1;
		}
		if (knows_all_methods(compiled, point))
			add_piece(compiled, tables, point, start, end);
		else
			add_gap(tables, start, outermost);
		start = end;
	}
	if (start < compiled->size)
		add_gap(tables, start, outermost);
}

static void describe_points(struct compiled_method *compiled, const struct ti_inlining *inlining,
			    const struct source_method *outermost)
{
	size_t frames = 1;

	for (int32_t i = 0; i < inlining->point_count; i++)
		if (inlining->points[i].depth > 0)
			frames += inlining->points[i].depth;

	struct tables tables = {
		.lines = malloc((2 * (size_t)inlining->point_count + 1) * sizeof(*tables.lines)),
		.calls = malloc(frames * sizeof(*tables.calls)),
		.open_calls = malloc(frames * sizeof(*tables.open_calls)),
	};

	if (tables.lines && tables.calls && tables.open_calls)
		fill_tables(compiled, inlining, outermost, &tables);
	free(tables.open_calls);
	compiled->function.lines = tables.lines;
	compiled->function.line_count = tables.line_count;
	compiled->function.inlines = tables.calls;
	compiled->function.inline_count = tables.call_count;
}

bool method_describe(struct compiled_method *compiled)
{
	const struct source_method *outermost = find_source(compiled, compiled->method);
	const struct ti_record *record = compiled->records;

	if (!outermost)
		return false;
	compiled->function = (struct profkeep_jit_function){
		.struct_size = sizeof(compiled->function),
		.name = outermost->name,
		.address = (uintptr_t)compiled->code,
		.size = compiled->size,
	};
	while (record && (record->kind != TI_RECORD_INLINING ||
			  record->major_version != TI_RECORD_MAJOR_VERSION))
		record = record->next;

	const struct ti_inlining *inlining = (const struct ti_inlining *)record;

	if (inlining && inlining->point_count > 0)
		describe_points(compiled, inlining, outermost);
	return true;
}

void method_deinit(struct compiled_method *compiled)
{
	free((void *)compiled->function.lines);
	free((void *)compiled->function.inlines);
	while (compiled->sources) {
		struct source_method *source = compiled->sources;

		compiled->sources = source->next;
		(*compiled->env)->deallocate(compiled->env, source->lines);
		free(source->name);
		free(source->file);
		free(source);
	}
}
