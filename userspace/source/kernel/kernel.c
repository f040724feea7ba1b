#include "source/kernel/kernel.h"

#include "source/kernel/mount_records.h"
#include "source/kernel/newcomers.h"

#define SUM_WAIT_US 1000

static const struct cause lost_track = {
	.id = "lost-track",
	.is_loss = true,
	.fix = "free kernel memory, or run fewer processes at once; docs/trust.md has the limits",
};
static const struct cause hook_skipped = {
	.id = "hook-skipped",
	.is_loss = true,
	.fix = "see what 'sudo profkeep doctor' says of preemption; or link the programs with "
	       "'profkeep flags', and use --no-bpf",
};

int kernel_init(struct kernel *kernel, struct collection *collection,
		const struct tracer_options *options, struct error *error)
{
	kernel->collection = collection;
	memcpy(kernel->variables, options->variables, sizeof(options->variables));
	kernel->known_files =
		(struct known_files){.tracer = &kernel->tracer, .collection = collection};
	spaces_init(&kernel->spaces, collection);
	kernel->stacks =
		(struct stacks){.collection = collection, .index = &kernel->known_files.code};
	kernel->assembly = (struct assembly){.known_files = &kernel->known_files,
					     .spaces = &kernel->spaces,
					     .stacks = &kernel->stacks};
	kernel->salvage =
		(struct salvage){.collection = collection, .refused = &kernel->known_files.refused};

	int r = tracer_init(&kernel->tracer, options, error);

	if (r == 0)
		r = ring_create(kernel->tracer.ring_fd, &kernel->tracer.backlog, &kernel->ring,
				error);
	if (r < 0) {
		stacks_deinit(&kernel->stacks);
		tracer_deinit(&kernel->tracer);
		kernel->tracer.copies_counters = false;
	}
	return r;
}

void kernel_deinit(struct kernel *kernel)
{
	if (kernel->ring)
		ring_destroy(TAKE_PTR(kernel->ring));
	stacks_deinit(&kernel->stacks);
	tracer_deinit(&kernel->tracer);
	assembly_deinit(&kernel->assembly);
	salvage_deinit(&kernel->salvage);
	spaces_deinit(&kernel->spaces);
	known_files_deinit(&kernel->known_files);
	*kernel = (struct kernel){0};
}

static void handle_exec(struct tree *tree, const struct exec_record *record)
{
	struct process *process = tree_find(tree, record->head.process);
	char *text = (char *)record->text;

	if (!process)
		return;
	process->execs += record->is_exec;
	mount_records_finish(process, record);
	tree_describe(tree, process, (struct strings){text, record->command_bytes},
		      (struct strings){text + record->command_bytes,
				       record->text_bytes - record->command_bytes});
}

static void handle_exit(struct tree *tree, const struct exit_record *record)
{
	struct process *process = tree_find(tree, record->head.process);

	if (!process)
		return;
	process->cpu_ns = record->cpu_ns;
	process->peak_bytes = record->peak_pages * getpagesize();
	process->out_of_memory = record->out_of_memory;
	tree_end(tree, process, record->status, record->head.time_ns);
}

static void handle_snapshot(struct kernel *kernel, const struct snapshot_record *record)
{
	if (record->moment <= MOMENT_EXEC)
		salvage_end_space(&kernel->salvage, record->space);
	assembly_finish(&kernel->assembly, record);
}

static void handle_record(void *context, const void *record, size_t size)
{
	struct kernel *kernel = context;
	struct tree *tree = &kernel->collection->tree;
	const struct new_process_record *fork = record;

	switch (*(const uint32_t *)record) {
	case RECORD_FORK:
		tree_fork(tree, fork->head.process, fork->head.pid, tree_find(tree, fork->parent),
			  fork->head.time_ns);
		break;
	case RECORD_EXEC:
		return handle_exec(tree, record);
	case RECORD_EXIT:
		return handle_exit(tree, record);
	case RECORD_MOUNT:
		return mount_records_add(tree, record);
	case RECORD_NEWCOMER:
		return newcomers_handle(kernel, record);
	case RECORD_FILE:
		return known_files_answer(&kernel->known_files, record);
	case RECORD_FILE_CHUNK:
		return file_copies_add(&kernel->known_files.copies, record);
	case RECORD_FILE_END:
		return known_files_end_copy(&kernel->known_files, record);
	case RECORD_SHARING:
		return known_files_note_sharing(&kernel->known_files, record);
	case RECORD_WRITTEN:
		return spaces_add_written(&kernel->spaces, record);
	case RECORD_SIGNAL:
		return spaces_note_signal(&kernel->spaces, record);
	case RECORD_MAPPING:
		return assembly_begin_mapping(&kernel->assembly, record);
	case RECORD_CHUNK:
		return assembly_add_chunk(&kernel->assembly, record);
	case RECORD_RUN:
		return assembly_add_run(&kernel->assembly, record);
	case RECORD_MIRROR:
		return assembly_inherit_mirror(&kernel->assembly, record);
	case RECORD_SERIES:
		return assembly_add_series(&kernel->assembly, record);
	case RECORD_SNAPSHOT:
		return handle_snapshot(kernel, record);
	case RECORD_STACK:
		return stacks_handle(&kernel->stacks, record);
	case RECORD_REGISTERS:
	case RECORD_AREA:
	case RECORD_STACK_MEMORY:
		return stack_copies_add(&kernel->stacks.copies, record, size);
	case RECORD_SALVAGE:
		return salvage_handle(&kernel->salvage, record);
	}
}

bool kernel_drain(struct kernel *kernel)
{
	if (!kernel->ring)
		return false;

	bool any = ring_drain(kernel->ring, handle_record, kernel);

	reserve_fill(&kernel->known_files.reserve, &kernel->tracer.backlog);
	return any;
}

void kernel_forget_old_files(struct kernel *kernel)
{
	plain_files_trim(&kernel->known_files.plain, &kernel->tracer, &kernel->stacks);
}

bool kernel_has_dropped(const struct kernel *kernel)
{
	struct drops drops = tracer_drops(&kernel->tracer);

	return drops.records || drops.state || tracer_misses(&kernel->tracer) ||
	       ring_has_stalled(kernel->ring);
}

void kernel_commit_sums(struct kernel *kernel)
{
	struct sums *sums = &kernel->spaces.sums;
	uint32_t round, joined = tracer_end_round(&kernel->tracer, &round);

	if (!joined)
		return;
	/* A hook cannot sleep, so each ends soon. One whose last record was dropped never comes. */
	while (!sums_are_ready(sums, round, joined) && !kernel_has_dropped(kernel))
		if (!kernel_drain(kernel))
			usleep(SUM_WAIT_US);
	sums_commit(sums, &kernel->tracer.tables, round);
}

static const char *why_skipped(const struct tracer *tracer)
{
	if (*tracer->why_preemptible.text)
		return tracer->why_preemptible.text;
	if (tracer->uses_perf)
		return "another program was preempted while it used a BPF map";
	return "the hook was preempted; a preempt= among the boot options may be one that this "
	       "kernel ignores";
}

void kernel_report_drops(const struct kernel *kernel, struct findings *findings)
{
	struct drops drops = tracer_drops(&kernel->tracer);
	unsigned long long misses = tracer_misses(&kernel->tracer);

	if (drops.records)
		findings_add(findings, &cause_ring_full, NULL,
			     "the BPF ring and its backlog had no room for %llu records",
			     drops.records);
	if (tracer_has_sums(&kernel->tracer))
		findings_add(findings, &cause_ring_full, NULL,
			     "processes ended while this output was gathered, and their counters "
			     "are still being added up");
	if (ring_has_stalled(kernel->ring))
		findings_add(findings, &cause_out_of_memory, NULL,
			     "cannot read all of the BPF ring");
	if (drops.state)
		findings_add(findings, &lost_track, NULL,
			     "BPF lost track of a process or a library %llu times", drops.state);
	if (misses)
		findings_add(findings, &hook_skipped, NULL,
			     "the kernel skipped a BPF hook %llu times, because %s", misses,
			     why_skipped(&kernel->tracer));
}
