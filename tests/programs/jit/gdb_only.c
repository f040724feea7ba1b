/*
 * A JIT that knows only gdb. Loads each object file that it is given at one and the same address,
 * runs it, and wipes it. An argument of "fork" leaves the rest to a child; "thread" runs the next
 * file on another thread; "wait" prints the hook's first byte for each line of input.
 */
#include <elf.h>
#include <pthread.h>
#include <sys/mman.h>

#include "expect.h"
#include "runtime/jit/gdb_format.h"

struct gdb_descriptor __jit_debug_descriptor = {.version = 1};

__attribute__((noinline)) void __jit_debug_register_code(void)
{
	__asm__ volatile("" ::: "memory");
}

static void notify(enum gdb_action action, struct gdb_entry *entry)
{
	__jit_debug_descriptor.action = action;
	__jit_debug_descriptor.relevant = entry;
	__jit_debug_descriptor.first = action == GDB_REGISTER ? entry : NULL;
	__jit_debug_register_code();
	__jit_debug_descriptor.relevant = NULL;
}

static uint8_t *arena;

static void *run_object(void *path)
{
	size_t size;
	uint8_t *object = read_whole(path, &size);
	struct gdb_entry entry = {.object = object, .size = size};
	Elf64_Shdr *section = (Elf64_Shdr *)(object + ((Elf64_Ehdr *)object)->e_shoff);

	while (!(section->sh_flags & SHF_EXECINSTR))
		section++;
	OK(mprotect(arena, 4096, PROT_READ | PROT_WRITE));
	section->sh_addr = (uintptr_t)memcpy(arena, object + section->sh_offset, section->sh_size);
	notify(GDB_REGISTER, &entry);
	OK(mprotect(arena, 4096, PROT_READ | PROT_EXEC));
	((unsigned long (*)(unsigned long))arena)(50000000);
	notify(GDB_UNREGISTER, &entry);
	explicit_bzero(object, size);
	free(object);
	return NULL;
}

static void run_on_thread(char *path)
{
	pthread_t thread;

	OK(pthread_create(&thread, NULL, run_object, path));
	OK(pthread_join(thread, NULL));
}

static void show_hook(void)
{
	char line[16];

	while (fgets(line, sizeof(line), stdin)) {
		printf("%02x\n", *(volatile uint8_t *)__jit_debug_register_code);
		fflush(stdout);
	}
}

int main(int argc, char **argv)
{
	arena = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (int i = 1; i < argc; i++) {
		pid_t child = 0;

		if (!strcmp(argv[i], "wait"))
			show_hook();
		else if (!strcmp(argv[i], "fork"))
			child = fork();
		else if (!strcmp(argv[i], "thread"))
			run_on_thread(argv[++i]);
		else
			run_object(argv[i]);
		if (child) {
			await_success(child);
			break;
		}
	}
	return 0;
}
