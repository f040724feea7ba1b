#include "counters/gate.h"

#include <pthread.h>

#include "counters/content.h"
#include "counters/lock.h"
#include "counters/sys.h"

#define ENTRY_BYTES 16
#define MAX_DRAIN_PAUSES 2000

/*
 * glibc's pthread_atfork() passes the calling library to this function, and dlclose() then removes
 * that library's handlers. Passing NULL as `library` registers handlers for good.
 */
__attribute__((weak, visibility("default"))) int __register_atfork(void (*before)(void),
								   void (*in_parent)(void),
								   void (*in_child)(void),
								   void *library);

/* The addresses that the gate's code uses. They follow the code in the gate's mapping. */
struct gate_links {
	int *users;
	const struct fork_handlers **host;
};

/*
 * Three entries, ENTRY_BYTES apart, one for each of the handlers. Each does this:
 *
 *	++*links.users;  if (*links.host) (*links.host)->handler();  --*links.users;
 *
 * The layout of its frame is part of the protocol; see PROTOCOL_GATE_NAME.
 */
extern __attribute__((visibility("hidden"))) const char profkeep_gate_code[], profkeep_gate_end[];
__asm__(".pushsection .rodata\n"
	".balign 16\n"
	".globl profkeep_gate_code, profkeep_gate_end\n"
	".hidden profkeep_gate_code, profkeep_gate_end\n"
	"profkeep_gate_code:\n"
#ifdef __aarch64__
	".irp handler, 0, 8, 16\n"
	"mov x0, \\handler\n"
	"b 1f\n"
	"nop\n"
	"nop\n"
	".endr\n"
	"1: stp x19, x30, [sp, -16]!\n"
	"ldr x19, 5f\n"
	"2: ldaxr w1, [x19]\n"
	"add w1, w1, 1\n"
	"stlxr w2, w1, [x19]\n"
	"cbnz w2, 2b\n"
	"ldr x1, 5f + 8\n"
	"ldar x1, [x1]\n"
	"cbz x1, 3f\n"
	"ldr x1, [x1, x0]\n"
	"blr x1\n"
	"3: ldaxr w1, [x19]\n"
	"sub w1, w1, 1\n"
	"stlxr w2, w1, [x19]\n"
	"cbnz w2, 3b\n"
	"ldp x19, x30, [sp], 16\n"
#else
	".irp handler, 0, 8, 16\n"
	"endbr64\n"
	"mov $\\handler, %eax\n"
	"jmp 1f\n"
	".balign 16\n"
	".endr\n"
	"1: push %rbx\n"
	"mov 5f(%rip), %rbx\n"
	"lock incl (%rbx)\n"
	"mov 5f + 8(%rip), %rdx\n"
	"mov (%rdx), %rdx\n"
	"test %rdx, %rdx\n"
	"jz 3f\n"
	"call *(%rdx, %rax)\n"
	"3: lock decl (%rbx)\n"
	"pop %rbx\n"
#endif
	"ret\n"
	".balign 8\n"
	"5:\n"
	"profkeep_gate_end:\n"
	".popsection");

/*
 * Maps a copy of the gate, and sets `entries` to its entry points. The copy is written through a
 * memfd, so that no memory is ever both writable and executable.
 */
static int map_gate(struct hub *hub, struct fork_handlers *entries)
{
	struct gate_links links = {&hub->threads->gate_users, &hub->host};
	size_t code_bytes = (uintptr_t)profkeep_gate_end - (uintptr_t)profkeep_gate_code;
	size_t size = code_bytes + sizeof(links);
	_cleanup_close_ int fd = profkeep_content_memfd(PROTOCOL_GATE_NAME, size);

	if (fd < 0)
		return fd;

	int r = sys_write_at(fd, profkeep_gate_code, code_bytes, 0);

	if (r == 0)
		r = sys_write_at(fd, &links, sizeof(links), code_bytes);
	if (r < 0)
		return r;

	long address = sys(mmap, NULL, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);

	if (address < 0)
		return address;
	entries->before = (void (*)(void))address;
	entries->in_parent = (void (*)(void))(address + ENTRY_BYTES);
	entries->in_child = (void (*)(void))(address + 2L * ENTRY_BYTES);
	return 0;
}

static int register_handlers(const struct fork_handlers *handlers)
{
	int saved_errno = errno, failure;

	if (__register_atfork)
		failure = __register_atfork(handlers->before, handlers->in_parent,
					    handlers->in_child, NULL);
	else
		failure = pthread_atfork(handlers->before, handlers->in_parent, handlers->in_child);
	errno = saved_errno;
	return failure ? -ENOMEM : 0;
}

int profkeep_gate_install(struct hub *hub, const struct fork_handlers *handlers, bool is_permanent)
{
	struct fork_handlers entries = *handlers;
	int r = 0;

	if (__atomic_exchange_n(&hub->watches_forks, true, __ATOMIC_RELAXED))
		return 0;
	/* Without __register_atfork() the libc is musl, which never unloads a library. */
	if (!is_permanent && __register_atfork)
		r = map_gate(hub, &entries);
	if (r == 0)
		r = register_handlers(&entries);
	if (r < 0)
		__atomic_store_n(&hub->watches_forks, false, __ATOMIC_RELAXED);
	return r;
}

/*
 * The wait is limited because a thread may never leave the gate: a signal handler that interrupts
 * the thread there can call exit() or longjmp(). Each round also waits for the hub's lock, so the
 * time that a fork handler works under that lock does not count against the limit.
 */
void profkeep_gate_drain(struct hub *hub)
{
	const struct timespec pause = {.tv_nsec = 1000000};
	int *users = &hub->threads->gate_users;

	for (int i = 0; i < MAX_DRAIN_PAUSES; i++) {
		int count = __atomic_load_n(users, __ATOMIC_SEQ_CST);

		if (count <= 0)
			return;
		/* The one way to sleep that a sandbox with threads is sure to allow. */
		sys(futex, users, FUTEX_WAIT_PRIVATE, count, &pause);

		struct hub_hold hold = profkeep_hub_lock();

		profkeep_hub_unlock(&hold);
	}
}
