/* Compiles and runs a program. PROFKEEP_JIT, or `profkeep perf`, chooses the library's outputs. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "compiler.h"

#define ARENA_BYTES 65536

int main(int argc, char **argv)
{
	static struct program program;
	struct profkeep_jit *jit = NULL;
	char path[PATH_MAX];

	if (argc != 2) {
		fputs("usage: calc PROGRAM.calc\n", stderr);
		return 2;
	}

	FILE *source = realpath(argv[1], path) ? fopen(path, "re") : NULL;

	if (!source) {
		perror(argv[1]);
		return 1;
	}
	program.code =
		mmap(NULL, ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	program.address = (uintptr_t)program.code;
	program.capacity = ARENA_BYTES;
	if (program.code != MAP_FAILED && !program_compile(&program, source, path))
		return 1;
	if (program.code == MAP_FAILED ||
	    mprotect(program.code, ARENA_BYTES, PROT_READ | PROT_EXEC) < 0) {
		perror("cannot map code");
		return 1;
	}
	fclose(source);

	int r = profkeep_jit_open(NULL, &jit);

	if (!r)
		r = profkeep_jit_register_batch(jit, program.functions, program.count, NULL);
	/* The program runs all the same. */
	if (r < 0)
		fprintf(stderr, "cannot describe the code: %s\n", strerror(-r));
	program_call(program.functions[program.count - 1].address, 1);
	profkeep_jit_close(jit);
	return 0;
}
