/*
 * Finds out whether a program can reset or merge its counters where BPF cannot see it. Those
 * changes need no system call, so the answer has to come from the file's machine code.
 *
 * Each LLVM module has its own copy of the stock runtime, which touches only that module's
 * counters. Two of the runtime's functions change counters: the reset function zeroes them, and the
 * merge function adds a stored profile to them. The runtime itself never resets, and merges only as
 * it writes its file. So the question is whether any other code refers to these functions.
 *
 * A stripped file does not name the two functions. They are then recognised by what they do in
 * every release:
 * - The runtime learns where the counters, the records and the names begin from three getters,
 *   which are tiny functions that only return an address. The reset function is the only function
 *   that asks for the counters before the records, never asks for the names, and has no message to
 *   print.
 * - The merge function and its caller in the runtime each have an error message of their own.
 */
#include "toolchain/llvm/stock.h"

#include "toolchain/code/references.h"
#include "toolchain/llvm/built_in_path.h"
#include "toolchain/llvm/witness.h"

#define MAX_GETTER_BYTES 32
#define GETTERS_REACH_BYTES 1024 /* the getters are all in one small object file */
#define MESSAGE_PREFIX "LLVM Profile "
#define MERGE_MESSAGE "support profile merging at runtime"
#define MERGE_CALLER_MESSAGE "Invalid profile data to merge"
/* The code of a smaller file is searched in less than a millisecond. */
#define MIN_DEFERRED_FILE_BYTES (2 << 20)

enum symbol {
	RESET,
	RESET_WRAPPER,
	MERGE,
	COUNTERS_GETTER,
	RECORDS_GETTER,
	NAMES_GETTER,
	SYMBOL_COUNT
};

static const char *const names[SYMBOL_COUNT] = {
	[RESET] = "__llvm_profile_reset_counters",
	[RESET_WRAPPER] = "__wrap___llvm_profile_reset_counters",
	[MERGE] = "__llvm_profile_merge_from_buffer",
	[COUNTERS_GETTER] = "__llvm_profile_begin_counters",
	[RECORDS_GETTER] = "__llvm_profile_begin_data",
	[NAMES_GETTER] = "__llvm_profile_begin_names",
};

/* Whether the operand goes into the result register, and then the function returns. */
static bool returns_operand(struct code *code, const struct reference *operand)
{
	uint8_t opcode = code_read_uint(code, operand->from - 2, 1);
	uint8_t modrm = code_read_uint(code, operand->from - 1, 1);
	uint8_t next = code_read_uint(code, operand->from + 4, 1);
	uint8_t after_next = code_read_uint(code, operand->from + 5, 1);

	if (code->file->machine == EM_AARCH64)
		return code_read_uint(code, operand->from + 4, 4) == 0xd65f03c0;

	/* A load that the linker has left as it was, or has turned into lea or a constant. */
	bool is_load = (opcode == 0x8b || opcode == 0x8d || opcode == 0xc7) && !(modrm & 0x38);
	bool is_constant = modrm == 0xb8;
	/* ret, perhaps after the pop of a frame pointer */
	bool returns = next == 0xc3 || (next == 0x5d && after_next == 0xc3);

	return (is_load || is_constant) && returns;
}

/* Whether a function does nothing but return `address`. */
static bool is_getter_of(struct code *code, struct function function, uint64_t address)
{
	struct references operands;

	if (function.end - function.start > MAX_GETTER_BYTES)
		return false;
	references_from(code, function, &operands);
	/* `slot` is compared too, since a section may end just where the table of slots begins. */
	FOR_EACH_REFERENCE(operand, &operands)
		if ((operand->to == address || operand->slot == address) &&
		    returns_operand(code, operand))
			return true;
	return false;
}

/*
 * Whether `function` is the getter of the start of `span`. Other getters may return the same
 * address, as the end of the section before or the start of an empty section. Only the true getter
 * is followed by the getter of the section's end.
 */
static bool is_start_getter(struct code *code, struct function function, struct llvm_span span)
{
	return span.size && is_getter_of(code, function, span.address) &&
	       is_getter_of(code, code_function_after(code, function), span.address + span.size);
}

/*
 * Finds the three getters in a stripped file. It starts from the getter of the names, since the
 * program itself may use the first counter's address in countless places.
 */
static void find_getters(struct code *code, uint64_t at[SYMBOL_COUNT])
{
	struct llvm_span profiled_names = llvm_module_find_span(code->file, "__llvm_prf_names");
	struct llvm_span counters = llvm_module_find_span(code->file, "__llvm_prf_cnts");
	struct llvm_span records = llvm_module_find_span(code->file, "__llvm_prf_data");
	struct references users;

	references_to(code, profiled_names.address, &users);
	FOR_EACH_REFERENCE(user, &users) {
		struct function function = code_function_at(code, user->from);

		if (is_start_getter(code, function, profiled_names))
			at[NAMES_GETTER] = function.start;
	}
	for (size_t i = 0; at[NAMES_GETTER] && i < code->function_count && !code->failed; i++) {
		struct function function = code->functions[i];

		if (function.start + GETTERS_REACH_BYTES - at[NAMES_GETTER] >
		    2ULL * GETTERS_REACH_BYTES)
			continue;
		if (is_start_getter(code, function, counters))
			at[COUNTERS_GETTER] = function.start;
		if (is_start_getter(code, function, records))
			at[RECORDS_GETTER] = function.start;
	}
}

/* Whether `function` refers to the records' getter at an address below `before`. */
static bool asks_for_records_first(const struct references *record_users, struct function function,
				   uint64_t before)
{
	return function.start &&
	       references_come_from(record_users, (struct function){function.start, before});
}

static bool prints_stock_message(struct code *code, struct function function)
{
	char text[sizeof(MESSAGE_PREFIX) - 1];
	struct references operands;

	if (!function.start)
		return false;
	references_from(code, function, &operands);
	FOR_EACH_REFERENCE(operand, &operands)
		if (code_read(code, operand->to, text, sizeof(text)) &&
		    !memcmp(text, MESSAGE_PREFIX, sizeof(text)))
			return true;
	return false;
}

/*
 * Checks the users of the counters' getter. Unless `is_named` says that symbols gave the addresses,
 * it also sets at[RESET] to the user that looks like the reset function. Returns false when a user
 * is neither that function nor another part of the runtime: the program then reaches its counters
 * by itself, and may clear them.
 */
static bool find_reset(struct code *code, uint64_t at[SYMBOL_COUNT], bool is_named)
{
	struct references counter_users, record_users, name_users;

	references_to(code, at[COUNTERS_GETTER], &counter_users);
	references_to(code, at[RECORDS_GETTER], &record_users);
	references_to(code, at[NAMES_GETTER], &name_users);
	FOR_EACH_REFERENCE(user, &counter_users) {
		struct function function = code_function_at(code, user->from);

		if (asks_for_records_first(&record_users, function, user->from) ||
		    references_come_from(&name_users, function) ||
		    prints_stock_message(code, function))
			continue;
		if (!is_named && !at[RESET] && references_come_from(&record_users, function))
			at[RESET] = function.start;
		if (!function.start || function.start != at[RESET])
			return false;
	}
	return true;
}

/* Sets `out` to the references to the message that contains `text`. */
static void find_printers(struct code *code, const char *text, struct references *out)
{
	uint64_t message = code_find_string(code, text);

	out->count = 0;
	if (message)
		references_to(code, message, out);
}

/*
 * Whether anything but the runtime's own writer may call the merge function. `merge` is that
 * function's address, or 0 when the file has no symbol for it.
 */
static bool program_merges(struct code *code, uint64_t merge)
{
	struct references printers, callers;

	if (!merge) {
		find_printers(code, MERGE_MESSAGE, &printers);
		merge = references_sole_source(code, &printers).start;
	}
	if (!merge)
		return true;
	find_printers(code, MERGE_CALLER_MESSAGE, &printers);
	references_to(code, merge, &callers);
	FOR_EACH_REFERENCE(caller, &callers)
		if (!references_come_from(&printers, code_function_at(code, caller->from)))
			return true;
	return false;
}

/* Lists what refers to the reset function, or to the wrapper that profkeep's runtime puts on it. */
static void find_resets(struct code *code, const uint64_t at[SYMBOL_COUNT], struct references *out)
{
	out->count = 0;
	if (at[RESET])
		references_to(code, at[RESET], out);

	uint64_t source = references_sole_source(code, out).start;
	/* The linker redirects every reference to the wrapper, except the wrapper's own call. */
	bool is_wrapped = at[RESET_WRAPPER] || elf_file_section(code->file, "__profkeep_guard");

	if (source && is_wrapped && (!at[RESET_WRAPPER] || source == at[RESET_WRAPPER]))
		references_to(code, source, out);
}

/* Makes one pass over the code serve most of the searches that follow. */
static void prepare_searches(struct code *code, const uint64_t at[SYMBOL_COUNT])
{
	uint64_t targets[SYMBOL_COUNT + 2] = {code_find_string(code, MERGE_CALLER_MESSAGE)};

	if (!at[MERGE])
		targets[1] = code_find_string(code, MERGE_MESSAGE);
	memcpy(targets + 2, at, SYMBOL_COUNT * sizeof(*at));
	references_prepare(code, targets, ARRAY_SIZE(targets));
}

/* Lists what refers to the reset function. False when the counters may change in any other way. */
static bool list_resets(struct code *code, struct references *resets)
{
	uint64_t at[SYMBOL_COUNT];
	struct error ignored;

	if (elf_file_symbols(code->file, names, at, SYMBOL_COUNT, &ignored) < 0 ||
	    references_name(code, names[RESET]) || references_name(code, names[MERGE]))
		return false;

	/* The getters' symbols are local. If they are present, no local symbol was stripped. */
	bool is_named = at[COUNTERS_GETTER] && at[RECORDS_GETTER] && at[NAMES_GETTER];

	if (!is_named)
		find_getters(code, at);
	/* A file may have been linked without the runtime. Then nothing can reset its counters. */
	if (!at[COUNTERS_GETTER] || !at[RECORDS_GETTER] || !at[NAMES_GETTER])
		return !at[RESET] && !code_find_string(code, MESSAGE_PREFIX);
	prepare_searches(code, at);
	if (!find_reset(code, at, is_named))
		return false;
	if ((at[MERGE] || !is_named) && program_merges(code, at[MERGE]))
		return false;
	find_resets(code, at, resets);
	return true;
}

static void find_facts(struct code *code, struct llvm_module *module, struct stock_facts *facts)
{
	struct references resets = {0};
	bool is_understood = list_resets(code, &resets) && !code->failed;

	*facts = (struct stock_facts){.pointer_size = code->file->pointer_size,
				      .can_reset = !is_understood || resets.count};
	if (is_understood && resets.count)
		facts->run_once_counter = llvm_witness_find(code, module, &resets);
}

void llvm_stock_read(struct llvm_module *module, const struct elf_file *file)
{
	bool defers = file->allows_deferring && module->is_linked &&
		      file->size >= MIN_DEFERRED_FILE_BYTES;
	struct code code;

	if (defers && elf_file_has_symbols(file))
		code_init_for_data(&code, file);
	else
		code_init(&code, file);
	if (defers)
		module->base.stock = (struct stock_facts){
			.is_deferred = true,
			.can_reset = true,
			.run_once_candidate = llvm_witness_candidate(module),
			.pointer_size = file->pointer_size,
		};
	else
		find_facts(&code, module, &module->base.stock);
	module->built_in_path = llvm_built_in_path(&code);
	code_deinit(&code);
}

void llvm_stock_read_deferred(struct module *module, const struct elf_file *file,
			      struct stock_facts *facts)
{
	struct code code;

	code_init(&code, file);
	find_facts(&code, llvm_module_of(module), facts);
	code_deinit(&code);
}
