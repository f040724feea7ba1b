#include "source/kernel/live_stacks.h"

#include <elf.h>
#include <errno.h>

#include "base/file.h"
#include "source/stack/mapped_code.h"

/* A thread is often on a CPU only for a moment, so it is waited for a little. */
#define MAX_WAITS 3
#define WAIT_US 300

#define BLOCK_BYTES 4096

/* A process's memory, of which the latest block is kept. */
struct memory {
	int fd;
	bool has_block;
	uint64_t address;
	uint8_t block[BLOCK_BYTES];
};

/* What the threads of one address space are unwound with. */
struct unwinding {
	struct mapped_code code;
	struct memory memory;
	struct proc_maps maps;
	struct code_place *modules;
	struct walk *walks; /* one for each thread that was listed before */
	size_t walk_count;
};

static void unwinding_deinit(struct unwinding *unwinding)
{
	for (size_t i = 0; i < unwinding->walk_count; i++)
		walk_deinit(&unwinding->walks[i]);
	free(unwinding->walks);
	free(unwinding->modules);
	proc_maps_deinit(&unwinding->maps);
}

void live_stacks_deinit(struct live_stacks *live)
{
	live_threads_deinit(&live->before);
	open_calls_deinit(&live->calls);
}

void live_stacks_doubt(struct live_stacks *live, enum unverified_reason reason)
{
	if (!TAKE(live->is_unverified, true))
		live->reason = reason;
}

int live_stacks_begin(struct live_stacks *live, const struct kernel *kernel, uint64_t space)
{
	for (int waits = 0;; waits++) {
		int r = live_threads_list(&kernel->tracer.tables, space, &live->before);

		if (r < 0 || waits == MAX_WAITS || live_threads_are_still(&live->before))
			return r;
		usleep(WAIT_US);
	}
}

static bool read_memory(void *context, uint64_t address, void *out, size_t size)
{
	struct memory *memory = context;
	uint64_t start = ALIGN_DOWN(address, BLOCK_BYTES);

	if (address - start + size > BLOCK_BYTES)
		return file_read_at(memory->fd, out, size, address) == 0;
	if (!memory->has_block || memory->address != start) {
		memory->address = start;
		memory->has_block =
			file_read_at(memory->fd, memory->block, BLOCK_BYTES, start) == 0;
	}
	if (memory->has_block)
		memcpy(out, memory->block + (address - start), size);
	return memory->has_block;
}

/* As system_call_bytes() in bpf/syscall.h. */
static size_t system_call_bytes(struct memory *memory, const struct registers *registers)
{
	size_t size = registers->machine == EM_AARCH64 ? 4 : 2;
	uint32_t code = 0;

	if (!read_memory(memory, registers->pc - size, &code, size))
		return 0;
	if (registers->machine == EM_AARCH64)
		return code == 0xd4000001 ? size : 0;	    /* svc 0 */
	return code == 0x050f || code == 0x80cd ? size : 0; /* syscall, or int 0x80 */
}

/* The end of the mapping that holds all of a thread's frames; or 0. */
static uint64_t find_top(const struct unwinding *unwinding, const struct thread_state *thread,
			 const struct registers *registers)
{
	uint64_t pointer = registers->values[registers_sp_number(registers->machine)];
	const struct proc_map *map = proc_maps_find(&unwinding->maps, pointer);

	if (!map || map->end - pointer > MAX_STACK_COPY_BYTES ||
	    thread->flags & THREAD_IS_ON_SIGNAL_STACK)
		return 0;
	return map->end;
}

static int unwind_thread(struct unwinding *unwinding, const struct thread_state *thread,
			 struct walk *walk)
{
	struct thread_stack stack = {.read = read_memory, .context = &unwinding->memory};

	registers_from_kernel(&stack.registers, (const uint64_t *)thread->registers);
	/* A system call that is under way has not finished, though the pc has moved past it. */
	if (thread->flags & THREAD_IS_IN_SYSTEM_CALL)
		stack.registers.pc -= system_call_bytes(&unwinding->memory, &stack.registers);
	return mapped_code_walk(&unwinding->code, &stack,
				find_top(unwinding, thread, &stack.registers), walk);
}

/* Leaves every walk missing if the process cannot be read. 0 or -ENOMEM. */
static int unwind_threads(struct unwinding *unwinding, struct kernel *kernel,
			  const struct capture_set *set, const struct live_threads *threads)
{
	unwinding->modules = calloc(set->count + 1, sizeof(*unwinding->modules));
	unwinding->walks = calloc(threads->count + 1, sizeof(*unwinding->walks));
	if (!unwinding->modules || !unwinding->walks)
		return -ENOMEM;
	unwinding->walk_count = threads->count;
	if (unwinding->memory.fd < 0 || !set->process)
		return 0;

	int pid = proc_live_thread(set->process->pid);
	int r = proc_maps_read(pid, &unwinding->maps);

	if (r < 0)
		return r == -ENOMEM ? r : 0;
	for (size_t i = 0; i < set->count; i++)
		unwinding->modules[i] =
			(struct code_place){.binary = (struct binary *)set->captures[i].binary,
					    .bias = set->captures[i].bias};
	unwinding->code = (struct mapped_code){.unwinder = &kernel->known_files.code.unwinder,
					       .catalog = &kernel->collection->catalog,
					       .pid = pid,
					       .maps = &unwinding->maps,
					       .modules = unwinding->modules,
					       .module_count = set->count};
	for (size_t i = 0; r == 0 && i < threads->count; i++)
		if (!(threads->items[i].flags & (THREAD_IS_RUNNING | THREAD_IS_WORKER)))
			r = unwind_thread(unwinding, &threads->items[i], &unwinding->walks[i]);
	return r;
}

/* Adds the calls of a thread that has not run. */
static int add_thread(struct live_stacks *live, const struct kernel *kernel,
		      const struct capture_set *set, const struct thread_state *thread,
		      const struct walk *walk)
{
	enum unverified_reason start_reason = UNVERIFIED_NO_ROOM;
	const struct walk *start = NULL;

	if (thread->flags & THREAD_IS_FIRST && set->process)
		start = stacks_find_start(&kernel->stacks, set->record.space, set->process->key,
					  &start_reason);
	/* A live stack is read to any depth, so only a failed read cuts it short. */
	if (walk->end == WALK_MISSING || walk->end == WALK_CUT_SHORT)
		live_stacks_doubt(live, UNVERIFIED_UNREADABLE);
	else if (walk->end != WALK_WHOLE)
		live_stacks_doubt(live, UNVERIFIED_NO_UNWIND_INFO);
	else if (!walks_are_whole(start, walk))
		live_stacks_doubt(live, start_reason);
	return walk_add_calls(start, walk, &live->calls);
}

int live_stacks_finish(struct live_stacks *live, struct kernel *kernel,
		       const struct capture_set *set, int memory_fd)
{
	_cleanup_(unwinding_deinit) struct unwinding unwinding = {.memory.fd = memory_fd};
	_cleanup_(live_threads_deinit) struct live_threads after = {0};
	int r = unwind_threads(&unwinding, kernel, set, &live->before);

	if (r == 0)
		r = live_threads_list(&kernel->tracer.tables, set->record.space, &after);
	if (r == 0)
		r = stacks_add_ended(&kernel->stacks, set->record.space, &live->calls);
	if (live->before.has_others)
		live_stacks_doubt(live, UNVERIFIED_RUNNING);
	if (set->record.flags & SNAPSHOT_LACKS_STACK)
		live_stacks_doubt(live, UNVERIFIED_NO_ROOM);
	for (size_t i = 0; r == 0 && i < live->before.count; i++) {
		const struct thread_state *thread = &live->before.items[i];

		if (thread->flags & THREAD_IS_WORKER)
			continue;
		if (live_threads_has_run(&after, thread)) {
			live_stacks_doubt(live, UNVERIFIED_RUNNING);
			live->was_disturbed = live_threads_are_still(&live->before);
		} else {
			r = add_thread(live, kernel, set, thread, &unwinding.walks[i]);
		}
	}
	return r;
}
