/* The variable lives in rax. Functions keep no frame pointer, so only .eh_frame can unwind them. */
#include "compiler.h"

#include <inttypes.h>
#include <profkeep/counters.h>
#include <stdlib.h>
#include <string.h>

#define MAX_DEPTH 5
#define FRAME_BYTES (8 * MAX_DEPTH) /* a counter for each loop; keeps the stack aligned */
#define MAX_STATEMENT_BYTES 32

struct compiler {
	struct program *program;
	struct profkeep_jit_function *function; /* the one being compiled, or NULL */
	size_t loop_starts[MAX_DEPTH];
	size_t depth;
};

/* An instruction's fixed bytes, then `size` bytes of operand. */
#define EMIT(program, opcode, operand, size)                                                       \
	emit(program, opcode, sizeof(opcode) - 1, operand, size)

static void emit(struct program *program, const char *opcode, size_t length, uint64_t operand,
		 size_t size)
{
	memcpy(program->code + program->size, opcode, length);
	memcpy(program->code + program->size + length, &operand, size);
	program->size += length + size;
}

static uint64_t print_value(uint64_t value)
{
	printf("%" PRIu64 "\n", value);
	return value;
}

static void emit_call(struct program *program, uint64_t target)
{
	EMIT(program, "\x48\xb9", target, 8);	     /* mov rcx, target */
	EMIT(program, "\x48\x89\xc7\xff\xd1", 0, 0); /* mov rdi, rax; call rcx */
}

static void describe_frame(uint8_t *eh_frame, uint32_t code_size)
{
	/* clang-format off */
	static const uint8_t template[EH_FRAME_BYTES] = {
		20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, /* a CIE */
		1, 0x78, 16, 1, 0x1b,                    /* factors 1 and -8; rip; 32-bit addresses */
		0x0c, 7, 8, 0x90, 1, 0, 0,               /* the frame is at rsp + 8, rip below it */
		28, 0, 0, 0, 28, 0, 0, 0,                /* an FDE */
		0, 0, 0, 0, 0, 0, 0, 0, 0,               /* the library fills in the range */
		0x44, 0x0e, FRAME_BYTES + 8,             /* after the sub */
		0x04, 0, 0, 0, 0, 0x0e, 8,               /* at the ret, so many bytes on */
	};
	/* clang-format on */
	uint32_t advance = code_size - 1 - 4;

	memcpy(eh_frame, template, sizeof(template));
	memcpy(eh_frame + 45, &advance, sizeof(advance));
}

static const char *begin_function(struct compiler *compiler, const char *name)
{
	struct program *program = compiler->program;

	if (compiler->function || !name[0] || program->count == MAX_FUNCTIONS)
		return "no function can start here";
	compiler->function = &program->functions[program->count];
	*compiler->function = (struct profkeep_jit_function){
		.struct_size = sizeof(struct profkeep_jit_function),
		.name = strcpy(program->storage[program->count].name, name),
		.address = program->address + program->size,
		.code = program->code + program->size,
		.lines = program->storage[program->count].lines,
		.eh_frame = program->storage[program->count].eh_frame,
		.eh_frame_size = EH_FRAME_BYTES,
	};
	EMIT(program, "\x48\x83\xec", FRAME_BYTES, 1); /* sub rsp, FRAME_BYTES */
	EMIT(program, "\x48\x89\xf8", 0, 0);	       /* mov rax, rdi */
	return NULL;
}

static void end_block(struct compiler *compiler)
{
	struct program *program = compiler->program;

	if (compiler->depth) {
		size_t start = compiler->loop_starts[--compiler->depth];

		EMIT(program, "\x48\xff\x4c\x24", 8 * compiler->depth, 1); /* dec [rsp + slot] */
		EMIT(program, "\x0f\x85", start - (program->size + 6), 4); /* jnz start */
		return;
	}
	EMIT(program, "\x48\x83\xc4", FRAME_BYTES, 1); /* add rsp, FRAME_BYTES */
	EMIT(program, "\xc3", 0, 0);		       /* ret */
	compiler->function->size = program->address + program->size - compiler->function->address;
	describe_frame(program->storage[program->count++].eh_frame, compiler->function->size);
	compiler->function = NULL;
	program->size += program->spacing;
}

/* Returns what is wrong with the statement, or NULL. */
static const char *compile_statement(struct compiler *compiler, const char *verb, const char *word)
{
	struct program *program = compiler->program;
	char *end;
	long number = strtol(word, &end, 10);
	bool is_number = word[0] && !*end && number == (int32_t)number;

	if (!strcmp(verb, "def"))
		return begin_function(compiler, word);
	if (!compiler->function)
		return "outside any function";
	if (!strcmp(verb, "end")) {
		end_block(compiler);
	} else if (!strcmp(verb, "add") && is_number) {
		EMIT(program, "\x48\x05", number, 4); /* add rax, number */
	} else if (!strcmp(verb, "mul") && is_number) {
		EMIT(program, "\x48\x69\xc0", number, 4); /* imul rax, rax, number */
	} else if (!strcmp(verb, "repeat") && is_number && number > 0) {
		if (compiler->depth == MAX_DEPTH)
			return "too many loops in one another";
		EMIT(program, "\x48\xc7\x44\x24", 8 * compiler->depth, 1); /* mov [rsp + slot], */
		EMIT(program, "", number, 4);
		compiler->loop_starts[compiler->depth++] = program->size;
	} else if (!strcmp(verb, "print")) {
		emit_call(program, (uintptr_t)print_value);
	} else if (!strcmp(verb, "count")) {
		uint64_t *counter;

		if (profkeep_counter(word, &counter) < 0)
			return "no such counter can be made";
		EMIT(program, "\x48\xb9", (uintptr_t)counter, 8); /* mov rcx, counter */
		EMIT(program, "\xf0\x48\xff\x01", 0, 0);	  /* lock inc [rcx] */
	} else if (!strcmp(verb, "call")) {
		size_t i = 0;

		while (i < program->count && strcmp(program->functions[i].name, word) != 0)
			i++;
		if (i == program->count)
			return "no earlier function has this name";
		emit_call(program, program->functions[i].address);
	} else {
		return "not a statement";
	}
	return NULL;
}

static const char *compile_line(struct compiler *compiler, const char *text, const char *path,
				uint32_t number)
{
	struct program *program = compiler->program;
	char verb[MAX_WORD] = "#", word[MAX_WORD] = "";
	size_t index = program->count, start = program->size;

	sscanf(text, "%63s %63s", verb, word);
	if (verb[0] == '#')
		return NULL;
	if (program->size + MAX_STATEMENT_BYTES > program->capacity ||
	    (compiler->function && compiler->function->line_count == MAX_LINES))
		return "too much code";

	const char *problem = compile_statement(compiler, verb, word);

	if (problem)
		return problem;

	struct profkeep_jit_function *function = &program->functions[index];

	program->storage[index].lines[function->line_count++] = (struct profkeep_jit_line){
		.offset = program->address + start - function->address,
		.line = number,
		.file = path,
	};
	return NULL;
}

bool program_compile(struct program *program, FILE *source, const char *path)
{
	struct compiler compiler = {.program = program};
	const char *problem = NULL;
	uint32_t number = 0;
	char text[256];

	program->size = program->count = 0;
	while (!problem && fgets(text, sizeof(text), source))
		problem = compile_line(&compiler, text, path, ++number);
	if (!problem && (compiler.function || !program->count))
		problem = "the program does not end with a whole function";
	if (problem)
		fprintf(stderr, "%s:%u: %s\n", path, number, problem);
	return !problem;
}
