/*
 * Describes many functions in one way, and prints the nanoseconds that each took.
 *
 * Usage: jit_records library|plain|write|stdio map|dump CODE_BYTES COUNT PAUSE_NS
 *        jit_records single|batch gdb CODE_BYTES COUNT 0
 */
#include <fcntl.h>
#include <time.h>

#include "runtime/jit/dump_format.h"
#include "tests/programs/jit/expect.h"

#define NAME_BYTES 32
/* A JIT has just made the description that it passes, so a few that stay in cache are reused. */
#define FILE_DESCRIPTIONS 64
#define FIRST_ADDRESS 0x7e0000000000

static struct profkeep_jit_function *functions;
static struct profkeep_jit *jit;
static FILE *stream;
static bool is_map;

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static void with_library(const struct profkeep_jit_function *function)
{
	profkeep_jit_handle handle;

	OK(profkeep_jit_register(jit, function, &handle));
}

/* The peers keep no record of the function, and take no lock but stdio's. */
static size_t format(const struct profkeep_jit_function *function, char *out)
{
	if (is_map)
		return sprintf(out, "%lx %lx %s\n", function->address, function->size,
			       function->name);

	size_t name_size = strlen(function->name) + 1;
	struct jitdump_load load = {1, 1, function->address, function->address, function->size, 1};
	struct jitdump_prefix prefix = {
		JITDUMP_LOAD, sizeof(prefix) + sizeof(load) + name_size + function->size, now_ns()};

	out = mempcpy(mempcpy(out, &prefix, sizeof(prefix)), &load, sizeof(load));
	memcpy(mempcpy(out, function->name, name_size), function->code, function->size);
	return prefix.size;
}

static void with_write(const struct profkeep_jit_function *function)
{
	char record[8192];

	TRUE(write(fileno(stream), record, format(function, record)) > 0);
}

static void with_stdio(const struct profkeep_jit_function *function)
{
	char record[8192];

	TRUE(fwrite(record, format(function, record), 1, stream) && !fflush(stream));
}

static void make_functions(size_t count, size_t size)
{
	static const struct profkeep_jit_line lines[] = {{0, 1, "bench.src"}, {8, 2, NULL}};
	static char code[4096];
	char *names = malloc(count * NAME_BYTES);

	functions = malloc(count * sizeof(*functions));
	TRUE(names && functions && size <= sizeof(code));
	for (size_t i = 0; i < count; i++, names += NAME_BYTES) {
		snprintf(names, NAME_BYTES, "module::function_%06u", (unsigned)i);
		functions[i] = pretend(names, FIRST_ADDRESS + i * size);
		functions[i].code = code;
		functions[i].size = size;
		if (profkeep_jit_flags(jit) & PROFKEEP_JIT_GDB) {
			functions[i].lines = lines;
			functions[i].line_count = COUNT(lines);
		}
	}
}

/* The time between records stands for the JIT's own work, and is not counted. */
static uint64_t pause_for(uint64_t duration_ns)
{
	uint64_t start = now_ns(), now = start;

	while (now - start < duration_ns)
		now = now_ns();
	return now - start;
}

int main(int argc, char **argv)
{
	void (*describe)(const struct profkeep_jit_function *) = with_library;

	EXPECT(argc, 6);

	size_t count = strtoul(argv[4], NULL, 10);
	uint64_t pause_ns = strtoul(argv[5], NULL, 10), paused_ns = 0;

	is_map = !strcmp(argv[2], "map");
	if (!strcmp(argv[1], "write") || !strcmp(argv[1], "stdio")) {
		describe = strcmp(argv[1], "write") ? with_stdio : with_write;
		TRUE(stream = fopen(map_path(), "wxe"));
	} else {
		setenv("PROFKEEP_JIT", argv[2], 1);
		jit = open_jit(strcmp(argv[1], "plain") ? 0 : PROFKEEP_JIT_PLAIN);
	}
	size_t prepared = strcmp(argv[2], "gdb") ? FILE_DESCRIPTIONS : count;

	make_functions(prepared, strtoul(argv[3], NULL, 10));

	bool is_batch = !strcmp(argv[1], "batch");
	uint64_t start = now_ns();

	if (is_batch)
		OK(profkeep_jit_register_batch(jit, functions, count, NULL));
	for (size_t i = 0, next = 0; !is_batch && i < count; i++) {
		functions[next].address = FIRST_ADDRESS + i * functions[next].size;
		describe(&functions[next]);
		next = next + 1 < prepared ? next + 1 : 0;
		if (pause_ns)
			paused_ns += pause_for(pause_ns);
	}
	printf("ns: %.1f\n", (double)(now_ns() - start - paused_ns) / count);
	unlink(map_path());
	return 0;
}
