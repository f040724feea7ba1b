#include "source/process/unlinked.h"

#include <signal.h>
#include <sys/wait.h>

#include "source/process/stock_modules.h"

const struct cause cause_unlinked = {
	.id = "unlinked",
	.is_loss = true,
	.fix = "run profkeep with sudo, where 'profkeep doctor' passes, or link with 'profkeep "
	       "flags' (its --help has each compiler's option)",
};
static const struct cause killed_by_sandbox = {
	.id = "killed-by-sandbox",
	.is_loss = false,
	.fix = "if it died while writing its profile, linking it with 'profkeep flags' cures "
	       "that: the runtime makes no system call at exit",
};

void unlinked_explain_death(struct collection *collection, struct process *process)
{
	if (!process->unlinked_module || !process_was_killed(process) ||
	    WTERMSIG(process->status) != SIGSYS)
		return;
	findings_add(collection_blame(collection, process), &killed_by_sandbox,
		     TAKE_PTR(process->unlinked_module),
		     "it died of SIGSYS, as a program does when its seccomp filter forbids the "
		     "calls with which the compiler's runtime writes a profile");
}

struct gathering {
	struct collection *collection;
	json_object *files;
	bool any;
};

static void note_stock_file(void *context, const char *name)
{
	struct gathering *gathering = context;
	struct findings *findings = collection_blame(gathering->collection, NULL);

	gathering->any = true;
	if (!name) {
		findings_add(findings, &cause_unlinked, NULL,
			     "an instrumented program did not use the runtime; it wrote nothing");
		return;
	}
	json_append(gathering->files, json_text(name));
	findings_add(findings, &cause_unlinked, NULL,
		     "an instrumented program did not use the runtime; what it wrote at clean "
		     "exits is kept in %s",
		     name);
}

bool unlinked_gather(struct collection *collection, int dir_fd, unsigned run, json_object *files)
{
	struct gathering gathering = {.collection = collection, .files = files};

	for (size_t i = 0; toolchains[i]; i++)
		if (toolchains[i]->stock_runtime->gather)
			toolchains[i]->stock_runtime->gather(dir_fd, run, note_stock_file,
							     &gathering);
	stock_modules_track(&collection->catalog, dir_fd, files);
	return gathering.any;
}
