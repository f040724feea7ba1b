#include "jit/flame/flame.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/outfile.h"
#include "base/path.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "jit/files/perf_data.h"
#include "jit/flame/picture.h"
#include "jit/flame/script_reader.h"
#include "jit/flame/stacks.h"

static bool is_same_file(const char *path, const char *other)
{
	struct stat a, b;

	return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

static bool is_recording(const char *path)
{
	_cleanup_(perf_data_deinit) struct perf_data data = {0};
	struct error ignored;

	return perf_data_init(&data, path, &ignored) == 0;
}

/* The path of `name` in the directory that holds `path`, to free(); or NULL. */
static char *path_beside(const char *path, const char *name)
{
	return text_format("%.*s%s", (int)(path_base_name(path) - path), path, name);
}

int flame_check_output(const char *recording, const char *output, struct error *error)
{
	_cleanup_free_ char *partial = text_format("%s" FILE_PARTIAL_SUFFIX, output);
	_cleanup_free_ char *output_directory = path_beside(output, ".");
	_cleanup_free_ char *directory = path_beside(recording, ".");
	struct stat status;

	if (!partial || !output_directory || !directory)
		return error_no_memory(error);
	if (!*output || !strcmp(output, "-"))
		return error_set(error, -EINVAL, "the flame graph needs a name, such as flame.svg");
	if (lstat(output, &status) == 0 && !S_ISREG(status.st_mode))
		return error_set(error, -EINVAL,
				 "%s is not a regular file; give the flame graph another name",
				 output);
	if (is_recording(output) || (is_same_file(directory, output_directory) &&
				     !strcmp(path_base_name(recording), path_base_name(output))))
		return error_set(error, -EINVAL,
				 "%s is a recording; give the flame graph another name", output);

	/* This is the file that file_replace() will begin with. */
	int r = file_create(AT_FDCWD, partial, "", 0);

	if (r == 0)
		unlink(partial);
	return r < 0 && r != -EEXIST ? error_system(error, r, "cannot write %s", output) : 0;
}

/* Starts `perf script`. Returns the end of a pipe from which to read its output, or an errno. */
static int start_script(struct subprocess *perf, const char *recording, struct error *error)
{
	_cleanup_free_ char *path = subprocess_find_program("perf");
	int ends[2];

	if (!path)
		return error_set(error, -ENOENT, "perf is not on PATH; install it");
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_system(error, -errno, "cannot start perf");

	_cleanup_close_ int own_end = ends[0], perf_end = ends[1];

	subprocess_add(perf, "%s", path);
	subprocess_add(perf, "script");
	subprocess_add(perf, "--input=%s%s", *recording == '-' ? "./" : "", recording);
	subprocess_add(perf, "--fields=" SCRIPT_FIELDS);
	subprocess_add(perf, "--ns");
	subprocess_add(perf, "--no-inline");
	perf->output_fd = perf_end;
	/* A setting in ~/.perfconfig, call-graph.order, would turn the stacks upside down. */
	setenv("PERF_CONFIG", "/dev/null", 1);
	signal(SIGCHLD, SIG_DFL); /* if it was ignored, no status would be kept */

	int r = subprocess_start(perf, error);

	return r < 0 ? r : TAKE_FD(own_end);
}

static int read_stacks(const char *recording, struct call_tree *tree, struct error *error)
{
	_cleanup_(code_files_deinit) struct code_files files = {0};
	_cleanup_(subprocess_deinit) struct subprocess perf = {0};
	/* A recording that comes with the kernel's symbols, as in a pack, is a directory. */
	_cleanup_free_ char *records =
		text_format(file_exists_in(recording, "data") ? "%s/data" : "%s", recording);
	int r = records ? code_files_read(&files, records, error) : error_no_memory(error);

	if (r < 0)
		return r;

	_cleanup_close_ int fd = start_script(&perf, recording, error);

	if (fd < 0)
		return fd;

	_cleanup_(fclose_p) FILE *script = fdopen(fd, "r");

	if (!script)
		return error_no_memory(error);
	TAKE_FD(fd);
	r = stacks_count(script, &files, tree, error);
	if (r < 0 && !feof(script))
		return r;

	/* If perf has crashed, that says more than its last, broken line. */
	int ending = subprocess_finish(&perf, error);

	return ending < 0 ? ending : r;
}

static bool print_picture(const void *picture, FILE *out)
{
	picture_print(picture, out);
	return true;
}

int flame_draw(const char *recording, const char *output, struct error *error)
{
	_cleanup_(call_tree_deinit) struct call_tree tree = {0};
	_cleanup_(boxes_deinit) struct boxes boxes = {0};
	const char *suffix = strrchr(output, '.');
	struct picture picture = {
		.title = path_base_name(recording),
		.boxes = &boxes,
		.is_html = suffix && (!strcasecmp(suffix, ".html") || !strcasecmp(suffix, ".htm")),
	};
	int r = read_stacks(recording, &tree, error);

	if (r < 0)
		return r;
	if (boxes_choose(&boxes, &tree) < 0)
		return error_no_memory(error);
	r = outfile_print(output, print_picture, &picture, error);
	if (r < 0)
		return r;
	if (boxes.count)
		log_message("the flame graph is %s; open it in a browser", output);
	else
		log_message("%s has no samples, so the flame graph %s is empty", recording, output);
	return 0;
}
