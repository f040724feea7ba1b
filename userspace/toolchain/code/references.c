#include "toolchain/code/references.h"

#include <string.h>

#include "toolchain/code/links.h"
#include "toolchain/code/machine.h"

#define MAX_STUB_LEAD_BYTES 13 /* from a stub's start to where it names its slot */

static const struct machine *machine_of(const struct code *code)
{
	return code->file->machine == EM_AARCH64 ? &machine_arm64 : &machine_x86;
}

/* The start of the stub that names `slot` at `from`, or 0. */
static uint64_t stub_around(struct code *code, uint64_t from, uint64_t slot)
{
	for (uint64_t start = from - MAX_STUB_LEAD_BYTES; start < from; start++)
		if (start % 8 == 0 && machine_of(code)->slot_of_stub(code, start) == slot)
			return start;
	return 0;
}

/* Appends the code that uses a slot, or calls its stub. `link` says what the slot leads to. */
static void add_users_of_slot(struct code *code, struct reference link, bool is_for_stub,
			      struct references *out)
{
	struct references users = {0};
	size_t first = out->count;
	uint64_t last_stub = 0;

	machine_of(code)->find(code, link.slot, &users);
	FOR_EACH_REFERENCE(user, &users) {
		uint64_t stub = 0;

		if (is_for_stub || code_is_in_section(code, user->from, ".plt"))
			stub = stub_around(code, user->from, link.slot);
		if (!stub)
			code_add_reference(code, out, *user);
		else if (stub != last_stub)
			machine_of(code)->find(code, stub, out);
		last_stub = stub;
	}
	for (size_t i = first; i < out->count; i++) {
		link.kind = out->items[i].kind;
		link.from = out->items[i].from;
		out->items[i] = link;
	}
}

/*
 * Appends the references that a relocation stands for. A pointer in the program's data is a
 * reference itself. A slot is not, so the code that uses the slot is appended instead.
 */
static void add_relocation(struct code *code, const struct relocation *relocation,
			   struct references *out)
{
	struct reference link = {
		.kind = REFERENCE_POINTER,
		.from = relocation->place,
		.to = relocation->value,
		.slot = relocation->place,
		.name = links_name(code, relocation),
	};

	if (relocation->kind == RELOCATION_POINTER && !code_is_in_section(code, link.slot, ".got"))
		code_add_reference(code, out, link);
	else
		add_users_of_slot(code, link, relocation->kind == RELOCATION_CALL_SLOT, out);
}

/* The instructions that name a target, as references_prepare() has found them. */
struct prepared_search {
	uint64_t target;
	struct references found;
};

void references_prepare(struct code *code, const uint64_t *targets, size_t count)
{
	if (code->prepared || !machine_of(code)->find_all)
		return;

	_cleanup_free_ struct search *searches = calloc(count, sizeof(*searches));

	code->prepared = searches ? calloc(count, sizeof(*code->prepared)) : NULL;
	for (size_t i = 0; code->prepared && i < count; i++) {
		struct prepared_search *next = &code->prepared[code->prepared_count];

		if (!targets[i])
			continue;
		next->target = targets[i];
		searches[code->prepared_count++] = (struct search){targets[i], &next->found};
	}
	if (code->prepared_count)
		machine_of(code)->find_all(code, searches, code->prepared_count);
}

/* Sets `out` to the instructions that may name `target`, not through a slot. */
static void find_instructions(struct code *code, uint64_t target, struct references *out)
{
	for (size_t i = 0; i < code->prepared_count; i++) {
		if (code->prepared[i].target == target) {
			*out = code->prepared[i].found;
			return;
		}
	}
	out->count = 0;
	machine_of(code)->find(code, target, out);
}

void references_to(struct code *code, uint64_t target, struct references *out)
{
	struct references pointers = {0};

	find_instructions(code, target, out);
	for (size_t i = 0; i < code->relocation_count && !code->failed; i++)
		if (code->relocations[i].value == target)
			add_relocation(code, &code->relocations[i], out);
	if (code->file->is_fixed)
		code_find_bytes(code, AREA_DATA, &target, code->file->pointer_size, &pointers);
	FOR_EACH_REFERENCE(pointer, &pointers)
		add_relocation(code, &(struct relocation){.place = pointer->from, .value = target},
			       out);
}

void references_to_import(struct code *code, const char *name, struct references *out)
{
	out->count = 0;
	for (size_t i = 0; i < code->relocation_count && !code->failed; i++) {
		const struct relocation *relocation = &code->relocations[i];

		if (relocation->symbol && !relocation->value &&
		    !strcmp(links_name(code, relocation), name))
			add_relocation(code, relocation, out);
	}
}

/* If a reference is to a stub or a slot, replaces its target with the final target. */
static void look_through(struct code *code, struct reference *reference)
{
	uint64_t slot = reference->to;

	if (reference->kind != REFERENCE_OPERAND && !code_is_writable(code, slot))
		slot = machine_of(code)->slot_of_stub(code, slot);
	if (!slot || !code_is_writable(code, slot))
		return;

	const struct relocation *relocation = links_at(code, slot);
	bool is_in_table = code_is_in_section(code, slot, ".got");

	if (relocation && (is_in_table || relocation->kind != RELOCATION_POINTER)) {
		reference->to = relocation->value;
		reference->slot = slot;
		reference->name = links_name(code, relocation);
	} else if (is_in_table) {
		reference->to = code_read_uint(code, slot, code->file->pointer_size);
		reference->slot = slot;
	}
}

void references_from(struct code *code, struct function function, struct references *out)
{
	out->count = 0;
	if (function.start)
		machine_of(code)->list(code, function, out);
	for (size_t i = 0; i < out->count && !code->failed; i++)
		look_through(code, &out->items[i]);
}

/* Recognises `mov (%esp), %reg; ret`, which i386 code calls to learn its own address. */
static bool is_address_thunk(struct code *code, uint64_t address)
{
	return code->file->machine == EM_386 &&
	       (code_read_uint(code, address, 4) & 0xffffc7ff) == 0xc324048b;
}

void references_calls(struct code *code, struct function function, struct references *out)
{
	size_t kept = 0;

	references_from(code, function, out);
	FOR_EACH_REFERENCE(call, out) {
		uint64_t start = code_function_at(code, call->to).start;
		bool is_function = start == call->to;

		/* Code such as musl's has no unwind information to show where functions begin. */
		if (!start)
			is_function = code_is_in_section(code, call->to, ".text");

		if (call->kind != REFERENCE_OPERAND &&
		    (call->name || (is_function && !is_address_thunk(code, call->to))))
			out->items[kept++] = *call;
	}
	out->count = kept;
}

bool references_has_string(struct code *code, const char *name)
{
	struct references strings = {0};

	code_find_bytes(code, AREA_DATA, name, strlen(name) + 1, &strings);
	return strings.count;
}

bool references_name(struct code *code, const char *name)
{
	return links_imports(code, name) || references_has_string(code, name);
}

struct function references_sole_source(const struct code *code, const struct references *list)
{
	struct function source = {0};

	if (list->count)
		source = code_function_at(code, list->items[0].from);
	FOR_EACH_REFERENCE(reference, list)
		if (!function_holds(source, reference->from))
			return (struct function){0};
	return source;
}

bool references_come_from(const struct references *list, struct function function)
{
	FOR_EACH_REFERENCE(reference, list)
		if (function_holds(function, reference->from))
			return true;
	return false;
}
