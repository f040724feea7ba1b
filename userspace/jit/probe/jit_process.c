#include "jit/probe/jit_process.h"

#include <errno.h>

#include "base/cleanup.h"
#include "runtime/jit/gdb_format.h"

/* One hook in one process. A process can have several, such as LLVM's and its own. */
struct hook_probe {
	struct hook_probe *next;
	const struct hook_file *file;
	uint64_t hook_address;
	pid_t tid;		  /* the thread that the probe is tied to; see uprobe_attach() */
	struct uprobe_link *link; /* NULL if it could not be attached */
};

/*
 * One call of the hook. The probe sends pieces of the process's memory first, and then a record
 * that registers the object. The pieces wait here for that last record.
 */
struct hook_call {
	struct hook_call *next;
	uint64_t thread;
	uint64_t time_ns;
	struct memory memory;
};

void jit_context_fail(struct jit_context *context, int code, const char *what, pid_t pid)
{
	if (context->failure_count++ == 0)
		error_system(&context->first_failure, code, "cannot %s process %d", what, pid);
}

struct jit_process *jit_process_create(struct jit_context *context, pid_t pid)
{
	_cleanup_free_ struct jit_process *process = malloc(sizeof(*process));

	if (!process)
		return NULL;
	*process =
		(struct jit_process){.pid = pid, .context = context, .dump.store = context->store};
	jit_process_add_thread(process, pid);
	return process->threads.count ? TAKE_PTR(process) : NULL;
}

static void end_call(struct jit_process *process, struct hook_call *call)
{
	LL_DELETE(process->calls, call);
	memory_deinit(&call->memory);
	free(call);
}

void jit_process_destroy(struct jit_process *process)
{
	while (process->calls)
		end_call(process, process->calls);
	while (process->probes) {
		struct hook_probe *probe = process->probes;

		process->probes = probe->next;
		uprobe_detach(probe->link);
		free(probe);
	}
	object_dump_deinit(&process->dump);
	thread_list_deinit(&process->threads);
	free(process);
}

/*
 * Adds the objects that are in the process's list for gdb, dated `time_ns`.
 *
 * The process is not stopped, so the list may be changing. That does no harm: an object that is
 * added meanwhile also comes from the probe, at its true time, and a freed one is no ELF file.
 */
static void read_list(struct jit_process *process, uint64_t descriptor_address, uint64_t time_ns)
{
	struct gdb_descriptor descriptor;
	struct gdb_entry entry, *checkpoint = NULL;
	uint64_t steps = 0;

	if (!memory_fetch(process->pid, descriptor_address, &descriptor, sizeof(descriptor)))
		return;
	for (struct gdb_entry *at = descriptor.first; at && at != checkpoint; at = entry.next) {
		struct memory memory = {.pid = process->pid};

		if (!memory_fetch(process->pid, (uint64_t)at, &entry, sizeof(entry)))
			return;

		int r = object_dump_register(&process->dump, &memory, (uint64_t)entry.object,
					     entry.size, time_ns);

		memory_deinit(&memory);
		if (r < 0 && r != -EFAULT && r != -ENOEXEC)
			jit_context_fail(process->context, r, "describe an object of",
					 process->pid);
		/* Moving the checkpoint at each power of two catches a list that loops. */
		if (__builtin_popcountll(++steps) == 1)
			checkpoint = at;
	}
}

/*
 * Ties the probe to the oldest thread, and reads the list to catch up on the calls since `time_ns`.
 * If that thread has ended already, the event for its exit is still to come and will call this
 * again.
 */
static void attach(struct jit_process *process, struct hook_probe *probe, uint64_t time_ns)
{
	struct uprobe_link *link;

	probe->tid = process->threads.ids[0];

	int r = uprobe_attach(&process->context->uprobe, process->pid, probe->tid, probe->file,
			      &link);

	if (r < 0) {
		if (r != -ESRCH)
			jit_context_fail(process->context, r, "probe", process->pid);
		return;
	}
	uprobe_detach(probe->link);
	probe->link = link;
	read_list(process, probe->hook_address + probe->file->descriptor_distance, time_ns);
}

void jit_process_probe(struct jit_process *process, const struct hook_file *file,
		       uint64_t hook_address, uint64_t time_ns)
{
	struct hook_probe *probe;

	/* A probe covers every mapping of its file, as when a library is loaded again. */
	LL_FOREACH(process->probes, probe) {
		if (hook_file_is_same(probe->file, file)) {
			probe->hook_address = hook_address;
			return;
		}
	}
	probe = malloc(sizeof(*probe));
	if (!probe) {
		jit_context_fail(process->context, -ENOMEM, "probe", process->pid);
		return;
	}
	/* The probe is kept even if it cannot be attached, for the children to inherit. */
	*probe = (struct hook_probe){.file = file, .hook_address = hook_address};
	LL_PREPEND(process->probes, probe);
	attach(process, probe, time_ns);
}

void jit_process_inherit(struct jit_process *process, const struct jit_process *parent,
			 uint64_t time_ns)
{
	for (const struct hook_probe *probe = parent->probes; probe; probe = probe->next)
		jit_process_probe(process, probe->file, probe->hook_address, time_ns);
}

void jit_process_add_thread(struct jit_process *process, pid_t tid)
{
	if (thread_list_add(&process->threads, tid) < 0)
		jit_context_fail(process->context, -ENOMEM, "follow", process->pid);
}

void jit_process_remove_thread(struct jit_process *process, pid_t tid, uint64_t time_ns)
{
	thread_list_remove(&process->threads, tid);
	if (!process->threads.count)
		return;
	for (struct hook_probe *probe = process->probes; probe; probe = probe->next)
		if (probe->tid == tid)
			attach(process, probe, time_ns);
}

/* The call that this record belongs to, which may be a new one. NULL when out of memory. */
static struct hook_call *find_call(struct jit_process *process, const struct jit_record *record)
{
	struct hook_call *call;

	LL_SEARCH_SCALAR(process->calls, call, thread, record->thread);
	if (call && call->time_ns == record->time_ns)
		return call;
	if (call)
		end_call(process, call); /* its last record was lost */
	call = malloc(sizeof(*call));
	if (!call)
		return NULL;
	*call = (struct hook_call){
		.thread = record->thread,
		.time_ns = record->time_ns,
		.memory.pid = process->pid,
	};
	LL_PREPEND(process->calls, call);
	return call;
}

static void handle_chunk(struct jit_process *process, const struct jit_chunk *chunk)
{
	struct hook_call *call = find_call(process, &chunk->record);

	if (call)
		memory_add(&call->memory, chunk->record.address, chunk->bytes, chunk->record.size);
}

static void handle_registration(struct jit_process *process, const struct jit_record *record)
{
	struct hook_call *call = find_call(process, record);
	int r = -ENOMEM;

	if (call) {
		r = object_dump_register(&process->dump, &call->memory, record->address,
					 record->size, record->time_ns);
		end_call(process, call);
	}
	if (r < 0)
		jit_context_fail(process->context, r, "describe an object of", process->pid);
}

void jit_process_handle_record(struct jit_process *process, const struct jit_record *record)
{
	switch (record->kind) {
	case JIT_RECORD_MEMORY:
		handle_chunk(process, (const struct jit_chunk *)record);
		break;
	case JIT_RECORD_REGISTER:
		handle_registration(process, record);
		break;
	case JIT_RECORD_UNREGISTER:
		object_dump_unregister(&process->dump, record->address);
		break;
	}
}
