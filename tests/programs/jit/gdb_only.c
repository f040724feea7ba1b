/*
 * A JIT that knows only gdb. It loads each object file among its arguments at one and the same
 * address, runs the code, and wipes the object. These arguments are orders instead:
 *
 *   fork          leave the remaining arguments to a child
 *   leave         leave them to a new thread, and end this thread
 *   thread FILE   run FILE on another thread
 *   shell SCRIPT  run SCRIPT
 *   wait          print the first byte of gdb's hook for each line of input
 *   probed        wait until a probe has put its breakpoint there (x86-64)
 */
#include <elf.h>
#include <pthread.h>
#include <sched.h>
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

static uint8_t hook_byte(void)
{
	return *(volatile uint8_t *)__jit_debug_register_code;
}

static void await_probe(void)
{
	while (hook_byte() != 0xcc)
		sched_yield();
}

static void show_hook(void)
{
	char line[16];

	while (fgets(line, sizeof(line), stdin)) {
		printf("%02x\n", hook_byte());
		fflush(stdout);
	}
}

static void follow_orders(char **words);

static pthread_t leaving_thread;

static void *take_over(void *words)
{
	OK(pthread_join(leaving_thread, NULL));
	follow_orders(words);
	return NULL;
}

static void leave_to_thread(char **words)
{
	pthread_t thread;

	leaving_thread = pthread_self();
	OK(pthread_create(&thread, NULL, take_over, words));
	pthread_exit(NULL);
}

static void follow_orders(char **words)
{
	for (; *words; words++) {
		pid_t child = 0;

		if (!strcmp(*words, "wait"))
			show_hook();
		else if (!strcmp(*words, "probed"))
			await_probe();
		else if (!strcmp(*words, "fork"))
			child = fork();
		else if (!strcmp(*words, "leave"))
			leave_to_thread(words + 1);
		else if (!strcmp(*words, "thread"))
			run_on_thread(*++words);
		else if (!strcmp(*words, "shell"))
			OK(system(*++words));
		else
			run_object(*words);
		if (child) {
			await_success(child);
			break;
		}
	}
}

int main(int argc, char **argv)
{
	(void)argc;
	arena = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	follow_orders(argv + 1);
	return 0;
}
