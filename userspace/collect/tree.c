#include "collect/tree.h"

#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/proc.h"
#include "bpf/records.h"
#include "harness/cargo.h"
#include "runtime/counters/protocol.h"

bool strings_copy(struct strings *copy, struct strings strings)
{
	char *data = strings.size ? malloc(strings.size) : NULL;

	if (data) {
		memcpy(data, strings.data, strings.size);
		data[strings.size - 1] = '\0';
	}
	free(copy->data);
	*copy = (struct strings){data, data ? strings.size : 0};
	return data || !strings.size;
}

static void process_destroy(struct process *process)
{
	label_release(process->label);
	mount_history_deinit(&process->mounts);
	mounts_release(process->next_mounts);
	free(process->command.data);
	free(process->variables.data);
	free(process);
}

void tree_deinit(struct tree *tree)
{
	while (tree->by_key)
		tree_remove(tree, tree->by_key);
}

uint64_t tree_make_key(struct tree *tree)
{
	return FIRST_AGENT_ID + tree->own_keys++;
}

/* The table by pid holds the first process with each pid, which links to the later processes. */
static bool index_pid(struct tree *tree, struct process *process)
{
	HASH_ADD(by_pid, tree->by_pid, pid, sizeof(process->pid), process);
	return process->by_pid.tbl;
}

struct process *tree_fork(struct tree *tree, uint64_t key, int pid, const struct process *parent,
			  uint64_t time_ns)
{
	struct process *process = calloc(1, sizeof(*process));

	if (process) {
		process->key = key;
		HASH_ADD(hh, tree->by_key, key, sizeof(key), process);
	}
	if (!process || HASH_ADD_FAILED(process)) {
		free(process);
		tree->failed = true;
		return NULL;
	}
	process->id = ++tree->started;
	process->pid = pid;
	process->start_ns = time_ns;
	process->status = STATUS_UNKNOWN;
	process->earlier = tree_find_pid(tree, pid, UINT64_MAX);
	if (process->earlier)
		process->earlier->later = process;
	else
		tree->failed |= !index_pid(tree, process);
	tree->alive++;
	if (parent) {
		process->parent_id = parent->id;
		process->parent_pid = parent->pid;
		process->label = label_hold(parent->label);
		mount_history_add(&process->mounts, mount_history_at(&parent->mounts, time_ns), 0);
		process->mounts.is_from_region = parent->mounts.is_from_region;
		tree->failed |= !strings_copy(&process->command, parent->command) ||
				!strings_copy(&process->variables, parent->variables);
	}
	return process;
}

struct label *tree_label_of(const struct tree *tree, struct strings variables)
{
	const char *name = proc_variable(variables.data, variables.size, PROTOCOL_LABEL_VARIABLE);

	if (!name || !*name)
		name = proc_variable(variables.data, variables.size, tree->label_variable);
	if ((name && *name) || !tree->labels_tests)
		return label_get(tree->labels, name);
	name = proc_variable(variables.data, variables.size, PROTOCOL_TEST_VARIABLE);
	if (name && *name)
		return label_get(tree->labels, name);

	_cleanup_free_ char *test = cargo_test_of_variables(variables.data, variables.size);

	return label_get(tree->labels, test);
}

/* The label of a process that is one of Cargo's test programs, held; or NULL. */
static struct label *label_of_command(const struct tree *tree, const struct process *process)
{
	_cleanup_free_ char *test =
		cargo_test_of_command(process->command.data, process->command.size,
				      process->variables.data, process->variables.size);

	return label_get(tree->labels, test);
}

void tree_describe(struct tree *tree, struct process *process, struct strings command,
		   struct strings variables)
{
	tree->failed |= !strings_copy(&process->command, command) ||
			!strings_copy(&process->variables, variables);

	struct label *label = tree_label_of(tree, process->variables);

	if (!label && !process->label && tree->labels_tests)
		label = label_of_command(tree, process);
	if (label) {
		label_release(process->label);
		process->label = label;
	}
}

void tree_end(struct tree *tree, struct process *process, int status, uint64_t time_ns)
{
	if (process->status == STATUS_UNKNOWN) {
		process->status = status;
		tree->killed += process_was_killed(process);
	}
	if (process->end_ns)
		return;
	process->end_ns = MAX(time_ns, process->start_ns + 1);
	tree->alive--;
	DL_APPEND(tree->ended, process);
}

void tree_remove(struct tree *tree, struct process *process)
{
	if (process->end_ns)
		DL_DELETE(tree->ended, process);
	HASH_DEL(tree->by_key, process);
	if (process->later)
		process->later->earlier = process->earlier;
	if (process->earlier) {
		process->earlier->later = process->later;
	} else {
		if (tree->by_pid && process->by_pid.tbl)
			HASH_DELETE(by_pid, tree->by_pid, process);
		if (process->later)
			tree->failed |= !index_pid(tree, process->later);
	}
	process_destroy(process);
}

struct process *tree_find(const struct tree *tree, uint64_t key)
{
	struct process *process;

	HASH_FIND(hh, tree->by_key, &key, sizeof(key), process);
	return process;
}

struct process *tree_find_pid(const struct tree *tree, int pid, uint64_t time_ns)
{
	struct process *process;

	HASH_FIND(by_pid, tree->by_pid, &pid, sizeof(pid), process);
	while (process && process->later && process->later->start_ns <= time_ns)
		process = process->later;
	return process;
}

const char *process_name(const struct process *process)
{
	const char *program = process->command.data ? process->command.data : "?";
	const char *slash = strrchr(program, '/');

	return slash ? slash + 1 : program;
}

struct findings *process_blame(struct findings *findings, const struct process *process)
{
	findings_blame(findings, process ? process->pid : 0, process ? process_name(process) : "");
	return findings;
}

bool process_was_killed(const struct process *process)
{
	return process->status != STATUS_UNKNOWN && WIFSIGNALED(process->status);
}

void process_note_counts(struct process *process, struct module *module,
			 const struct counts *counts)
{
	struct hot_function *hot = process->hot;

	for (const struct count *count = counts->items; count < counts->items + counts->count;
	     count++) {
		if (count->value <= hot[PROCESS_HOT_FUNCTIONS - 1].count)
			continue;

		size_t function = module->toolchain->function_of(module, count->index), at = 0;

		while (at < PROCESS_HOT_FUNCTIONS - 1 &&
		       (hot[at].module != module || hot[at].function != function))
			at++;
		if (count->value <= hot[at].count)
			continue;
		for (; at && hot[at - 1].count < count->value; at--)
			hot[at] = hot[at - 1];
		hot[at] = (struct hot_function){module, function, count->value};
	}
}
