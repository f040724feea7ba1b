#include "source/process/description.h"

#include "base/proc.h"
#include "bpf/records.h"

#define MAX_ENVIRONMENT_BYTES (8 << 20)

void description_read(struct tree *tree, struct process *process, const char *const *variables)
{
	_cleanup_(buffer_deinit) struct buffer command = {0}, environment = {0}, kept = {0};

	if (proc_read(process->pid, "cmdline", MAX_COMMAND_BYTES, &command) < 0 || !command.size)
		return;
	proc_read(process->pid, "environ", MAX_ENVIRONMENT_BYTES, &environment);
	for (; *variables; variables++) {
		const char *value =
			proc_variable((char *)environment.data, environment.size, *variables);
		size_t prefix = strlen(*variables) + 1;

		if (value)
			buffer_bytes(&kept, value - prefix, prefix + strlen(value) + 1);
	}
	tree->failed |= kept.failed || environment.failed;
	tree_describe(tree, process, (struct strings){(char *)command.data, command.size},
		      (struct strings){(char *)kept.data, kept.size});
}
