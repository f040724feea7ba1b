#include "report/export/export.h"

#include <sys/stat.h>

#include "base/log.h"
#include "base/outfile.h"
#include "report/export/cobertura.h"
#include "report/export/lcov.h"
#include "report/export/markdown.h"
#include "report/export/sonar.h"
#include "report/project_root.h"

#define GITLAB_MAX_BYTES (10 << 20)

const char *export_path(const struct export_input *input, const char *path)
{
	const char *relative = project_root_relative(input->options->root, path);

	return relative ? relative : path;
}

/* A service drops such sources without a word, and shows no coverage if the root is wrong. */
static void warn_of_outsiders(const struct export_input *input)
{
	const char *root = input->options->root, *first = NULL;
	unsigned count = 0;

	for (const struct coverage_file *file = input->coverage->files; file; file = file->hh.next)
		if (!project_root_relative(root, file->path) && !count++)
			first = file->path;
	if (count)
		log_message("%u of %u sources, such as %s, are outside the root %s and keep their "
			    "whole paths; see --root, --path-map and --exclude",
			    count, HASH_COUNT(input->coverage->files), first, root);
}

/* Nor does GitLab say that it has dropped a file for its size. */
static void warn_if_too_large(const char *cobertura)
{
	struct stat status;

	if (getenv("GITLAB_CI") && stat(cobertura, &status) == 0 &&
	    status.st_size > GITLAB_MAX_BYTES)
		log_message("%s is over GitLab's limit of 10 MiB; write several with --include",
			    cobertura);
}

int export_write_all(const struct export_input *input, struct error *error)
{
	const struct report_options *options = input->options;
	const struct {
		const char *path;
		bool (*print)(const void *input, FILE *out);
	} files[] = {
		{options->lcov, lcov_write},
		{options->cobertura, cobertura_write},
		{options->sonar, sonar_write},
		{options->markdown, markdown_write},
	};

	if (options->cobertura || options->sonar || (options->lcov && options->lcov_is_relative))
		warn_of_outsiders(input);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		if (!files[i].path)
			continue;

		int r = outfile_print(files[i].path, files[i].print, input, error);

		if (r < 0)
			return r;
	}
	if (options->cobertura)
		warn_if_too_large(options->cobertura);
	return 0;
}
