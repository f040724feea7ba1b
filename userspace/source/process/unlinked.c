#include "source/process/unlinked.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/proc.h"
#include "base/text.h"

#define MAX_PROCESSES_PER_CHECK 256

static const struct cause unlinked = {
	"unlinked", true,
	"run profkeep with sudo, where 'profkeep doctor' passes, or link with 'profkeep flags'"};

/* Takes over `fd`, an O_PATH descriptor or an error. */
static void check(struct collection *collection, int fd, int pid, const char *name)
{
	_cleanup_(findings_deinit) struct findings ignored = {0};
	struct catalog trial = {.findings = &ignored, .binaries = collection->catalog.sighted};
	size_t known = HASH_COUNT(trial.binaries);
	_cleanup_free_ char *path = NULL;
	/* Apart from the run's catalog: a module there would get a profile, of zeros. */
	struct binary *binary = fd < 0 ? NULL : catalog_read_path(&trial, fd);

	if (binary && HASH_COUNT(trial.binaries) > known && trial.accounts &&
	    !binary->has_runtime) {
		path = catalog_path_of(fd);
		findings_blame(&collection->findings, pid, name);
		findings_add(&collection->findings, &unlinked, path,
			     "it is instrumented but not linked with the runtime, so only what it "
			     "writes itself at a clean exit is kept");
	}
	if (binary)
		memset(binary->accounts, 0, sizeof(binary->accounts));
	collection->catalog.sighted = TAKE_PTR(trial.binaries);
	catalog_deinit(&trial);
	cleanup_close(&fd);
}

void unlinked_check_program(struct collection *collection, const char *path)
{
	check(collection, open(path, O_PATH | O_CLOEXEC), 0, "");
}

void unlinked_check_running(struct collection *collection)
{
	_cleanup_free_ struct proc_stat *list = NULL;
	size_t count = 0;

	proc_descendants(getpid(), &list, &count);
	for (size_t i = 0; i < MIN(count, MAX_PROCESSES_PER_CHECK); i++)
		check(collection, proc_open(list[i].pid, "exe", O_PATH), list[i].pid, list[i].name);
}

void unlinked_gather(struct collection *collection, int dir_fd, unsigned run, json_object *files)
{
	struct dirent **entries = NULL;
	int count = scandirat(dir_fd, UNLINKED_DIRECTORY, &entries, NULL, alphasort);

	for (int i = 0; i < count; free(entries[i++])) {
		const char *signature = entries[i]->d_name;
		char folder[NAME_MAX + 16], from[NAME_MAX + 32], to[NAME_MAX + 32];

		if (*signature == '.')
			continue;
		snprintf(folder, sizeof(folder), UNLINKED_DIRECTORY "/%s", signature);
		snprintf(from, sizeof(from), "%s/" UNLINKED_FILE, folder);
		snprintf(to, sizeof(to), "stock-%u-%s.profraw", run, signature);

		bool is_kept = renameat(dir_fd, from, dir_fd, to) == 0;

		if (is_kept)
			json_append(files, json_text(to));
		findings_add(collection_blame(collection, NULL), &unlinked, NULL,
			     "an instrumented program did not use the runtime; %s%s",
			     is_kept ? "what it wrote at clean exits is kept in "
				     : "it wrote nothing",
			     is_kept ? to : "");
		unlinkat(dir_fd, folder, AT_REMOVEDIR);
	}
	free(entries);
	unlinkat(dir_fd, UNLINKED_DIRECTORY, AT_REMOVEDIR);
}
