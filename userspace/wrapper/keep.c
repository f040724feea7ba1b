#include "wrapper/keep.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/path.h"
#include "base/text.h"
#include "wrapper/variables.h"

#define NOTES_STAMP_OFFSET 8
/* Some file systems round a file's time down to a second. */
#define TIME_SLACK_NS NS_PER_S

struct keep_item {
	enum kept_form form;
	char *file, *source;
	struct keep_item *next;
};

void keep_plan_deinit(struct keep_plan *plan)
{
	struct keep_item *item, *next;

	LL_FOREACH_SAFE(plan->items, item, next) {
		free(item->file);
		free(item->source);
		free(item);
	}
}

void keep_plan_add(struct keep_plan *plan, enum kept_form form, const char *file,
		   const char *source)
{
	struct keep_item *item = getenv(OUTPUT_VARIABLE) ? malloc(sizeof(*item)) : NULL;

	if (!item)
		return;
	*item = (struct keep_item){.form = form, .file = strdup(file), .source = strdup(source)};
	LL_PREPEND(plan->items, item);
}

static bool is_written_since(const char *path, uint64_t since_ns)
{
	struct stat status;

	return path && stat(path, &status) == 0 && clock_to_ns(status.st_mtim) >= since_ns;
}

/*
 * The notes of a program that is compiled in one step are named after the program and the source,
 * unless those have one name. Older compilers name them after the source alone.
 */
static char *find_program_notes(const struct keep_item *item, uint64_t since_ns)
{
	const char *program = strcmp(item->file, "a.out") != 0 ? item->file : "a";
	_cleanup_free_ char *of_source = path_with_suffix(path_base_name(item->source), ".gcno");
	_cleanup_free_ char *of_both = of_source ? text_format("%s-%s", program, of_source) : NULL;

	if (is_written_since(of_both, since_ns))
		return TAKE_PTR(of_both);
	if (is_written_since(of_source, since_ns))
		return TAKE_PTR(of_source);
	return path_with_suffix(item->file, ".gcno");
}

/* A compiler writes over its earlier notes in place, so a link to them would not do. */
static void keep_notes(int dir_fd, const char *notes, const char *name)
{
	_cleanup_close_ int fd = open(notes, O_RDONLY | O_CLOEXEC);
	uint32_t stamp;

	if (file_read_at(fd, &stamp, sizeof(stamp), NOTES_STAMP_OFFSET) < 0 ||
	    file_copy(AT_FDCWD, notes, dir_fd, name) < 0)
		return;

	_cleanup_free_ char *second = kept_name_by_stamp(notes, stamp);

	if (second)
		(void)!linkat(dir_fd, name, dir_fd, second, 0);
}

static void keep_item(int dir_fd, const struct keep_item *item, bool is_link, uint64_t start_ns)
{
	_cleanup_free_ char *file = realpath(item->file, NULL);
	_cleanup_free_ char *source = realpath(item->source, NULL);
	_cleanup_free_ char *name = file && source ? kept_name(item->form, file, source) : NULL;

	if (!name)
		return;
	unlinkat(dir_fd, name, 0);
	if (item->form == KEPT_NOTES) {
		_cleanup_free_ char *notes =
			is_link ? find_program_notes(item, start_ns - TIME_SLACK_NS)
				: path_with_suffix(item->file, ".gcno");

		if (notes)
			keep_notes(dir_fd, notes, name);
		return;
	}
	/* Rust's programs are too large to copy to another file system. */
	if (linkat(AT_FDCWD, file, dir_fd, name, 0) < 0 && !text_ends_with(source, ".rs"))
		file_copy(AT_FDCWD, file, dir_fd, name);
}

void keep_plan_carry_out(const struct keep_plan *plan, uint64_t start_ns)
{
	const char *directory = getenv(OUTPUT_VARIABLE);
	_cleanup_close_ int dir_fd =
		directory ? open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
	const struct keep_item *item;

	if (dir_fd < 0 || !plan->items)
		return;
	mkdirat(dir_fd, KEPT_FOLDER, 0777);
	LL_FOREACH(plan->items, item)
		if (item->file && item->source)
			keep_item(dir_fd, item, plan->is_link, start_ns);
}
