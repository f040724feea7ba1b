/* Runs real generated code, for perf to sample, in the ways that are hard on names. */
#include <elf.h>
#include <signal.h>
#include <sys/mman.h>

#include "examples/jit/compiler.h"
#include "scene.h"

#define ARENA_BYTES 65536
#define ROUNDS 30000000 /* about a tenth of a second */

static struct program program;
static struct profkeep_jit *jit;

static uint8_t *map_arena(int protection, int flags, int fd)
{
	uint8_t *arena = mmap(NULL, ARENA_BYTES, protection, flags, fd, 0);

	TRUE(arena != MAP_FAILED);
	return arena;
}

static uint8_t *new_arena(void)
{
	return map_arena(PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

/*
 * Makes NAME and call_NAME. NAME has one loop on lines 3 to 5, and then another on lines 7 to 9. A
 * processor may put all of a loop's samples on one instruction, so only two loops are sure to give
 * two lines.
 */
static void compile(const char *name, uint8_t *code, const uint8_t *address)
{
	char loop[64], text[256];

	snprintf(loop, sizeof(loop), "repeat %d\nmul 3\nmul 5\nend\n", ROUNDS / 2);
	snprintf(text, sizeof(text), "def %s\n%s%send\ndef call_%s\ncall %s\nend\n", name, loop,
		 loop, name, name);

	FILE *source = fmemopen(text, strlen(text), "r");

	program.code = code;
	program.address = (uintptr_t)address;
	program.capacity = 4096;
	TRUE(source && program_compile(&program, source, "/workload.calc"));
	fclose(source);
}

/* Returns the address to call. */
static uint64_t load(const char *name, uint8_t *code, const uint8_t *address)
{
	compile(name, code, address);
	OK(profkeep_jit_register_batch(jit, program.functions, program.count, NULL));
	return program.functions[1].address;
}

static void load_and_run(const char *name, uint8_t *code)
{
	program_call(load(name, code, code), 1);
}

static void killed(void)
{
	load_and_run("doomed", new_arena());
	raise(SIGKILL);
}

/* Says that the function's second loop came from "inner", which came with "outer". */
static void inlined(void)
{
	uint8_t *arena = new_arena();

	compile("host", arena, arena);

	struct profkeep_jit_function *host = &program.functions[0];
	const struct profkeep_jit_line *line = host->lines;

	while (line->line < 6)
		line++;

	uint32_t size = host->size - line->offset;
	struct profkeep_jit_inline calls[] = {{line->offset, size, 0, 41, "/host.calc", "outer"},
					      {line->offset, size, 1, 42, "/outer.calc", "inner"}};

	host->inlines = calls;
	host->inline_count = COUNT(calls);
	OK(profkeep_jit_register_batch(jit, program.functions, program.count, NULL));
	program_call(program.functions[1].address, 1);
}

static void forked(void)
{
	uint8_t *arena = new_arena();
	uint64_t inherited = load("inherited", arena, arena);
	pid_t child = fork();

	if (child) {
		if (!arguments[0])
			await_success(child);
		return;
	}
	OK(mprotect(arena, ARENA_BYTES, PROT_READ | PROT_EXEC));
	program_call(inherited, 1);
	load_and_run("fresh", new_arena());
}

static void executed(void)
{
	load_and_run(arguments[0] ? "after" : "before", new_arena());
	if (!arguments[0])
		OK(execl("/proc/self/exe", "workloads", "exec", "again", NULL));
}

static void reused(void)
{
	uint8_t *arena = new_arena();

	load_and_run("older", arena);
	load_and_run("newer", arena);
}

static void moved(void)
{
	uint8_t *arena = new_arena();
	profkeep_jit_handle handle;

	for (int has_frame = 0; has_frame < 2; has_frame++) {
		uint8_t *target = new_arena();

		compile(has_frame ? "framed" : "bare", arena, arena);
		program.functions[0].eh_frame_size *= has_frame;
		OK(profkeep_jit_register(jit, program.functions, &handle));
		memcpy(target, arena, program.size);
		OK(profkeep_jit_move(jit, handle, (uintptr_t)target));
		program_call((uintptr_t)target, 1);
	}
}

static void two_views(void)
{
	int fd = memfd_create("code", MFD_CLOEXEC);

	OK(ftruncate(fd, ARENA_BYTES));

	uint8_t *code = map_arena(PROT_READ | PROT_WRITE, MAP_SHARED, fd);
	uint8_t *view = map_arena(PROT_READ | PROT_EXEC, MAP_SHARED, fd);
	uint64_t entry = load("viewed", code, view);

	/* perf alone would let this hide the names. */
	OK(mprotect(view, ARENA_BYTES, PROT_READ));
	OK(mprotect(view, ARENA_BYTES, PROT_READ | PROT_EXEC));
	program_call(entry, 1);
}

static void remote(void)
{
	uint8_t *arena = new_arena();
	int status;
	pid_t child = fork();

	compile("remote", arena, arena);
	if (!child) {
		raise(SIGSTOP);
		program_call(program.functions[1].address, 1);
		_exit(0);
	}

	struct profkeep_jit_options options = {.struct_size = sizeof(options), .pid = child};

	EXPECT(waitpid(child, &status, WUNTRACED), child);
	OK(munmap(arena, ARENA_BYTES));
	program.functions[0].code = program.functions[1].code = NULL;
	OK(profkeep_jit_open(&options, &jit));
	OK(profkeep_jit_register_batch(jit, program.functions, program.count, NULL));
	OK(kill(child, SIGCONT));
	await_success(child);
}

/* One call each, from high to low: with room for the unwind tables, or with none. */
static void one_by_one(void)
{
	uint8_t *arena = new_arena();

	program.spacing = arguments[0] ? 0 : PROFKEEP_JIT_UNWIND_ROOM(EH_FRAME_BYTES);
	compile("lower", arena, arena);
	OK(profkeep_jit_register(jit, &program.functions[0], NULL));
	OK(profkeep_jit_register(jit, &program.functions[1], NULL));
	program_call(program.functions[1].address, 1);
	if (!arguments[0])
		return;

	struct profkeep_jit_function before = pretend_in_full("before", 0);

	compile("upper", arena + 4096, arena + 4096);
	OK(profkeep_jit_register(jit, &program.functions[0], NULL));
	before.address = program.address - before.size;
	OK(profkeep_jit_register(jit, &before, NULL));
	program_call(program.address, 1);
}

/* For gdb: a batch, of which one function is then moved and the other unregistered. */
static void changing(void)
{
	uint8_t *arena = new_arena();
	profkeep_jit_handle handles[2];

	compile("kept", arena, arena);
	OK(profkeep_jit_register_batch(jit, program.functions, 2, handles));
	memcpy(arena + 4096, arena, program.size);
	OK(profkeep_jit_move(jit, handles[0], (uintptr_t)arena + 4096));
	OK(profkeep_jit_unregister(jit, handles[1]));
	program_call((uintptr_t)arena + 4096, 1);
}

/* Loads the one code section of a relocatable file, and runs the function at its start. */
static void own_object(void)
{
	size_t size;
	uint8_t *object = read_whole(arguments[0], &size), *arena = new_arena();
	Elf64_Ehdr *header = (Elf64_Ehdr *)object;
	Elf64_Shdr *section = (Elf64_Shdr *)(object + header->e_shoff);

	while (!(section->sh_flags & SHF_EXECINSTR))
		section++;
	section->sh_addr = (uintptr_t)memcpy(arena, object + section->sh_offset, section->sh_size);
	OK(profkeep_jit_register_object(jit, object, size, NULL));
	free(object);
	program_call((uintptr_t)arena, ROUNDS);
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{"kill", killed},	{"fork", forked},	{"exec", executed},
		{"reuse", reused},	{"move", moved},	{"memfd", two_views},
		{"remote", remote},	{"single", one_by_one}, {"changing", changing},
		{"object", own_object}, {"inlined", inlined},
	};

	if (argc > 1 && strcmp(argv[1], "remote") != 0)
		jit = open_jit(0);
	return play_scene(scenes, COUNT(scenes), argc, argv);
}
