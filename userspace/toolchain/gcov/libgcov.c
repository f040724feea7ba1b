/*
 * With symbols, libgcov's parts are found by name. In a stripped x86 file, the search starts from
 * the version word, which libgcov's code compares with the first word of __gcov_master. Few
 * functions do that: the functions that dump, the function that resets, and __gcov_init. Their
 * instructions tell them apart, and the rest is found through what they refer to and who calls
 * them. If any other function makes that comparison too, the search gives up.
 */
#include "toolchain/gcov/libgcov.h"

#include <string.h>

#include "toolchain/code/references.h"

#define MAX_WRAPPER_BYTES 128	    /* __gcov_fork, __gcov_reset, and profkeep's around that */
#define MAX_EXEC_WRAPPER_BYTES 1024 /* those with a list of arguments are the longest */
#define MAX_EXEC_DEPTH 4	    /* calls from the C library's execvp() to the system call */

static uint64_t size_of(struct function function)
{
	return function.end - function.start;
}

static bool find_by_name(struct code *code, struct libgcov *out)
{
	static const char *const names[] = {
		"__gcov_root",	 "__gcov_master",	"__gcov_reset_int", "__gcov_reset",
		"__gcov_fork",	 "__wrap___gcov_reset", "__gcov_init",	    "__gcov_execl",
		"__gcov_execlp", "__gcov_execle",	"__gcov_execv",	    "__gcov_execvp",
		"__gcov_execve", "__gcov_exit",
	};
	uint64_t at[ARRAY_SIZE(names)];
	struct error ignored;

	/* __gcov_init is hidden, so a table that has it has not lost its local symbols. */
	if (elf_file_symbols(code->file, names, at, ARRAY_SIZE(names), &ignored) < 0 || !at[0] ||
	    !at[1] || !at[6])
		return false;
	*out = (struct libgcov){
		.root = at[0],
		.master = at[1],
		.reset_all = at[2],
		.reset = at[3],
		.fork = at[4],
		.exit = at[13],
		.reset_wrapper = at[5],
		.is_named = true,
	};
	memcpy(out->execs, at + 7, sizeof(out->execs));
	return true;
}

/*
 * Finds __gcov_master: the one variable that begins with the version word, and is used by a
 * function that has that word in its code. `constants` are the places of the word in the code.
 */
static uint64_t find_master(struct code *code, const struct references *constants, uint32_t version)
{
	struct references operands;
	uint64_t master = 0;

	FOR_EACH_REFERENCE(constant, constants) {
		struct function function = code_function_at(code, constant->from);

		if (!function.start || size_of(function) > MAX_EXEC_WRAPPER_BYTES)
			continue;
		references_from(code, function, &operands);
		FOR_EACH_REFERENCE(operand, &operands) {
			if (!code_is_writable(code, operand->to) ||
			    code_read_uint(code, operand->to, sizeof(version)) != version)
				continue;
			if (master && master != operand->to)
				return 0;
			master = operand->to;
		}
	}
	return master;
}

/* Looks for `orb $3` on a byte in memory, which is root->dumped = root->run_counted = 1. */
static bool marks_dumped(struct code *code, struct function function)
{
	return code_function_matches(code, function, "\x80\x48\0\x03", "\xff\xf8\0\xff", 4) ||
	       code_function_matches(code, function, "\x80\x08\0\0\0\0\x03", "\xff\x78\0\0\0\0\xff",
				     7);
}

/*
 * Looks for `andb $0xfe` on a byte in memory, which is root->dumped = 0. The second pattern is for
 * the registers that take one more byte to name.
 */
static bool clears_dumped(struct code *code, struct function function)
{
	return code_function_matches(code, function, "\x80\x60\0\xfe", "\xff\xf8\0\xff", 4) ||
	       code_function_matches(code, function, "\x80\x64\x24\0\xfe", "\xff\xff\xff\0\xff", 5);
}

/* Whether a function dumps, by itself or through at most `depth` calls. */
static bool dumps(struct code *code, struct function function, int depth)
{
	struct references calls;

	if (!function.start || size_of(function) > MAX_EXEC_WRAPPER_BYTES)
		return false;
	if (marks_dumped(code, function))
		return true;
	if (!depth)
		return false;
	references_calls(code, function, &calls);
	FOR_EACH_REFERENCE(call, &calls)
		if (dumps(code, code_function_at(code, call->to), depth - 1))
			return true;
	return false;
}

/*
 * Finds __gcov_root. __gcov_init writes to two variables only, the master and the root, and it uses
 * the root's first field. So the root is the lowest writable address outside the master.
 */
static uint64_t find_root(struct code *code, struct function init, uint64_t master)
{
	size_t width = code->file->pointer_size;
	struct references operands;
	uint64_t lowest = UINT64_MAX, highest = 0;

	references_from(code, init, &operands);
	FOR_EACH_REFERENCE(operand, &operands) {
		const Elf64_Phdr *segment = elf_file_segment(code->file, operand->to, width);

		if (operand->kind != REFERENCE_OPERAND || !segment || !(segment->p_flags & PF_W) ||
		    operand->to % width || operand->to - master < 2 * width)
			continue;
		lowest = MIN(lowest, operand->to);
		highest = MAX(highest, operand->to);
	}
	return highest && highest - lowest < 4 * width ? lowest : 0;
}

static bool refers_to(struct code *code, struct function function, uint64_t target)
{
	struct references operands;

	references_from(code, function, &operands);
	FOR_EACH_REFERENCE(operand, &operands)
		if (operand->to == target)
			return true;
	return false;
}

/* Tells apart the functions that use __gcov_master, and sets `reset_all` and `root`. */
static bool sort_users_of_master(struct code *code, const struct references *constants,
				 struct libgcov *out)
{
	struct function init = {0};

	FOR_EACH_REFERENCE(constant, constants) {
		struct function function = code_function_at(code, constant->from);

		if (!function.start)
			return false;
		/* The writer of the files has the version word too, and their magic number. */
		if (code_function_matches(code, function, "adcg", "\xff\xff\xff\xff", 4) ||
		    !refers_to(code, function, out->master))
			continue;
		if (clears_dumped(code, function)) {
			if (out->reset_all && out->reset_all != function.start)
				return false;
			out->reset_all = function.start;
		} else if (!dumps(code, function, 1)) {
			if (init.start && init.start != function.start)
				return false;
			init = function;
		}
	}
	if (init.start)
		out->root = find_root(code, init, out->master);
	return out->root;
}

/* Finds __gcov_exit, the one function that sets the flag "dumped" in the root by its address. */
static uint64_t find_exit(struct code *code, uint64_t root)
{
	struct references users;

	references_to(code, root + code->file->pointer_size, &users);
	FOR_EACH_REFERENCE(user, &users) {
		struct function function = code_function_at(code, user->from);

		if (dumps(code, function, 0))
			return function.start;
	}
	return 0;
}

/* __gcov_fork tests the result of its first call. __gcov_reset has no result to test. */
static bool tests_first_call(struct code *code, struct function function)
{
	struct references calls;

	references_calls(code, function, &calls);
	if (!calls.count)
		return false;

	/* test %eax, %eax, which a copy of the result may precede */
	struct function after = {calls.items[0].from + 4, calls.items[0].from + 9};

	return code_function_matches(code, after, "\x85\xc0", "\xff\xff", 2);
}

/* Tells apart the callers of __gcov_reset_int, and sets `fork` and `reset`. */
static bool sort_callers_of_reset_all(struct code *code, struct libgcov *out)
{
	struct references callers;

	references_to(code, out->reset_all, &callers);
	FOR_EACH_REFERENCE(caller, &callers) {
		struct function function = code_function_at(code, caller->from);

		if (!function.start || size_of(function) > MAX_WRAPPER_BYTES)
			return false;

		uint64_t *role = tests_first_call(code, function) ? &out->fork : &out->reset;

		if (*role && *role != function.start)
			return false;
		*role = function.start;
	}
	return true;
}

bool libgcov_is_instrumented(struct code *code, const struct gcov_module *module,
			     struct function function)
{
	struct references operands;

	references_from(code, function, &operands);
	FOR_EACH_REFERENCE(operand, &operands)
		if (operand->kind == REFERENCE_OPERAND && gcov_module_array_at(module, operand->to))
			return true;
	return false;
}

/* profkeep's runtime resets a module by a call of the third pointer in its entry on a list. */
static bool resets_peers(struct code *code, struct function function)
{
	const char call[] = {'\xff', '\x50', (char)(2 * code->file->pointer_size)};

	return code_function_matches(code, function, call, "\xff\xf8\xff", sizeof(call));
}

/*
 * In a file that is linked with profkeep's runtime, the linker redirects every reference to
 * __gcov_reset to profkeep's wrapper. So the only reference left is the wrapper's own. Depending on
 * the release, the wrapper resets the linked modules by itself or by its first call.
 */
static uint64_t find_reset_wrapper(struct code *code, const struct gcov_module *module,
				   uint64_t reset)
{
	struct references found;

	if (!elf_file_section(code->file, ".note.profkeep"))
		return 0;
	if (reset)
		references_to(code, reset, &found);
	else
		references_to_import(code, "__gcov_reset", &found);

	struct function source = references_sole_source(code, &found);

	if (!source.start || size_of(source) > 2ULL * MAX_WRAPPER_BYTES ||
	    libgcov_is_instrumented(code, module, source))
		return 0;
	references_calls(code, source, &found);
	if (resets_peers(code, source) ||
	    (found.count && resets_peers(code, code_function_at(code, found.items[0].to))))
		return source.start;
	return 0;
}

bool libgcov_find(struct code *code, const struct gcov_module *module, struct libgcov *out)
{
	uint32_t version = module->format.version;
	struct references constants = {0};

	*out = (struct libgcov){0};
	if (find_by_name(code, out))
		return true;
	if (code->file->machine == EM_AARCH64)
		return false;
	code_find_bytes(code, AREA_CODE, &version, sizeof(version), &constants);
	out->master = find_master(code, &constants, version);
	if (!out->master || !sort_users_of_master(code, &constants, out))
		return false;
	if (out->reset_all && !sort_callers_of_reset_all(code, out))
		return false;
	out->exit = find_exit(code, out->root);
	out->reset_wrapper = find_reset_wrapper(code, module, out->reset);
	return true;
}

/* Whether a call leads to the system call execve, through the C library alone. */
static bool calls_exec(struct code *code, const struct gcov_module *module,
		       const struct reference *call, int depth)
{
	/* mov $number, %eax */
	const char *number = code->file->machine == EM_386 ? "\xb8\x0b\0\0\0" : "\xb8\x3b\0\0\0";
	struct function function = code_function_at(code, call->to);
	struct references calls;

	if (!call->to)
		return call->name &&
		       (!strcmp(call->name, "execv") || !strcmp(call->name, "execvp") ||
			!strcmp(call->name, "execve"));
	if (!function.start || size_of(function) > 2ULL * MAX_EXEC_WRAPPER_BYTES ||
	    libgcov_is_instrumented(code, module, function))
		return false;
	if (size_of(function) <= MAX_WRAPPER_BYTES &&
	    code_function_matches(code, function, number, "\xff\xff\xff\xff\xff", 5))
		return true;
	if (!depth)
		return false;
	references_calls(code, function, &calls);
	FOR_EACH_REFERENCE(next, &calls)
		if (calls_exec(code, module, next, depth - 1))
			return true;
	return false;
}

/* A program takes these functions from an instrumented library, if it is linked with one. */
static bool calls_import(const struct reference *call, const char *name)
{
	return !call->to && call->name && !strcmp(call->name, name);
}

static bool calls_reset(const struct libgcov *libgcov, const struct reference *call)
{
	uint64_t reset = libgcov->reset_wrapper ? libgcov->reset_wrapper : libgcov->reset;

	return (reset && call->to == reset) || calls_import(call, "__gcov_reset");
}

/* profkeep's wrapper ends by calling the real function. */
static bool calls_dump(struct code *code, const struct reference *call)
{
	struct function function = code_function_at(code, call->to);
	struct references calls;

	if (calls_import(call, "__gcov_dump") || dumps(code, function, 3))
		return true;
	if (!function.start || size_of(function) > MAX_WRAPPER_BYTES)
		return false;
	references_calls(code, function, &calls);
	return calls.count && calls_import(&calls.items[calls.count - 1], "__gcov_dump");
}

bool libgcov_is_exec_wrapper(struct code *code, const struct gcov_module *module,
			     const struct libgcov *libgcov, struct function function)
{
	struct references calls;
	size_t resets = 0;

	if (!function.start)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(libgcov->execs); i++)
		if (libgcov->execs[i] == function.start)
			return true;
	if (libgcov->is_named || size_of(function) > MAX_EXEC_WRAPPER_BYTES ||
	    libgcov_is_instrumented(code, module, function))
		return false;
	/* Its calls are of dump, exec and reset, and perhaps of the stack protector's handler. */
	references_calls(code, function, &calls);
	FOR_EACH_REFERENCE(call, &calls)
		resets += calls_reset(libgcov, call);
	return resets == 1 && calls.count >= 3 && calls.count <= 4 &&
	       calls_reset(libgcov, &calls.items[2]) && calls_dump(code, &calls.items[0]) &&
	       calls_exec(code, module, &calls.items[1], MAX_EXEC_DEPTH);
}
