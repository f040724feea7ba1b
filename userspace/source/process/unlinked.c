#include "source/process/unlinked.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

const struct cause cause_unlinked = {
	"unlinked", true,
	"run profkeep with sudo, where 'profkeep doctor' passes, or link with 'profkeep flags'"};
static const struct cause killed_by_sandbox = {
	"killed-by-sandbox", false,
	"if it died while writing its profile, linking it with 'profkeep flags' cures that: the "
	"runtime makes no system call at exit"};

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

bool unlinked_gather(struct collection *collection, int dir_fd, unsigned run, json_object *files)
{
	struct dirent **entries = NULL;
	int count = scandirat(dir_fd, UNLINKED_DIRECTORY, &entries, NULL, alphasort);
	bool any = false;

	for (int i = 0; i < count; free(entries[i++])) {
		const char *signature = entries[i]->d_name;
		char folder[NAME_MAX + 16], from[NAME_MAX + 32], to[NAME_MAX + 32];

		if (*signature == '.')
			continue;
		any = true;
		snprintf(folder, sizeof(folder), UNLINKED_DIRECTORY "/%s", signature);
		snprintf(from, sizeof(from), "%s/" UNLINKED_FILE, folder);
		snprintf(to, sizeof(to), "stock-%u-%s.profraw", run, signature);

		bool is_kept = renameat(dir_fd, from, dir_fd, to) == 0;

		if (is_kept)
			json_append(files, json_text(to));
		findings_add(collection_blame(collection, NULL), &cause_unlinked, NULL,
			     "an instrumented program did not use the runtime; %s%s",
			     is_kept ? "what it wrote at clean exits is kept in "
				     : "it wrote nothing",
			     is_kept ? to : "");
		unlinkat(dir_fd, folder, AT_REMOVEDIR);
	}
	free(entries);
	unlinkat(dir_fd, UNLINKED_DIRECTORY, AT_REMOVEDIR);
	return any;
}
