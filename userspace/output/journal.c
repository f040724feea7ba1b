#include "output/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/text.h"

#define BATCH_BYTES (64 << 10)
#define SMALL_BYTES (8 << 20)
#define PARTIAL_FILE PROCESSES_FILE FILE_PARTIAL_SUFFIX

static int create(int dir_fd, const char *name)
{
	unlinkat(dir_fd, name, 0);

	int fd = openat(dir_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

	return fd < 0 ? -errno : fd;
}

int journal_open(struct journal *journal, bool append)
{
	journal->fd = create(journal->dir_fd, JOURNAL_FILE);
	if (journal->fd < 0 || !append)
		return MIN(journal->fd, 0);

	_cleanup_close_ int earlier =
		openat(journal->dir_fd, PROCESSES_FILE, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (earlier < 0 || fstat(earlier, &status) < 0)
		return errno == ENOENT ? 0 : -errno;
	journal->size = status.st_size;
	return file_send(earlier, journal->fd, journal->size);
}

void journal_deinit(struct journal *journal)
{
	if (journal->fd >= 0)
		unlinkat(journal->dir_fd, JOURNAL_FILE, 0);
	cleanup_close(&journal->fd);
	buffer_deinit(&journal->pending);
}

/* JSON holds only UTF-8, and a report needs a file's name unchanged. */
static bool describe_file(json_object *object, const char *file)
{
	_cleanup_free_ char *text = strdup(file);

	if (!text)
		return false;
	text_make_utf8(text);
	if (!strcmp(text, file))
		return json_set_text(object, "file", file);

	_cleanup_free_ char *encoded = text_percent_encode(file);

	return encoded && json_set_text(object, "file", encoded) &&
	       json_set_bool(object, "encoded", true);
}

static bool describe_death(json_object *line, const struct death_place *place)
{
	if (!place)
		return true;

	json_object *object = json_object_new_object();

	return json_set(line, "killed_at", object) &&
	       (!place->file || (describe_file(object, place->file) &&
				 json_set_u64(object, "line", place->line))) &&
	       (!place->function || json_set_text(object, "function", place->function)) &&
	       (!place->module || json_set_text(object, "module", place->module->name));
}

static bool describe_end(json_object *line, const struct journal *journal,
			 const struct process *process)
{
	int status = process->status;

	if (!process->end_ns)
		return json_set_text(line, "end", "running");
	if (!json_set_u64(line, "end_ns", process->end_ns + journal->epoch_offset_ns))
		return false;
	if (status == STATUS_UNKNOWN)
		return json_set_text(line, "end", "unknown");
	if (WIFEXITED(status))
		return json_set_text(line, "end", "exit") &&
		       json_set_u64(line, "exit_code", WEXITSTATUS(status));

	bool was_out_of_memory = process->out_of_memory && WTERMSIG(status) == SIGKILL;

	return json_set_text(line, "end", was_out_of_memory ? "oom" : "signal") &&
	       json_set_u64(line, "signal", WTERMSIG(status)) &&
	       describe_death(line, death_choice_get(&process->death, WTERMSIG(status)));
}

static bool describe_counts(json_object *line, const struct journal *journal,
			    const struct process *process)
{
	json_object *list = process->hot[0].count ? json_set_array(line, "hot") : NULL;
	bool ok = true;

	for (size_t i = 0; ok && i < PROCESS_HOT_FUNCTIONS && process->hot[i].count; i++) {
		const struct hot_function *hot = &process->hot[i];
		const char *name =
			hot->module->toolchain->function_name(hot->module, hot->function);
		json_object *item = json_object_new_object();

		ok = json_append(list, item) &&
		     json_set_text(item, "function", name ? name : "?") &&
		     json_set_text(item, "module", hot->module->name) &&
		     json_set_u64(item, "count", hot->count);
	}
	if (!ok || !journal->event_count || !process->end_ns)
		return ok;

	json_object *events = json_object_new_object();

	ok = json_set(line, "events", events);
	for (size_t i = 0; ok && i < journal->event_count; i++)
		ok = json_set_u64(events, journal->event_names[i], process->events[i]);
	return ok;
}

static int put_line(struct buffer *out, const struct journal *journal,
		    const struct process *process)
{
	_cleanup_json_ json_object *line = json_object_new_object();
	const struct strings *command = &process->command;
	bool ok = json_set_u64(line, "format", PROCESSES_FORMAT) &&
		  json_set_u64(line, "run", journal->run) &&
		  json_set_u64(line, "id", process->id) &&
		  (!process->parent_id || json_set_u64(line, "parent", process->parent_id)) &&
		  json_set_u64(line, "pid", process->pid) &&
		  (!process->parent_id || json_set_u64(line, "ppid", process->parent_pid));
	json_object *words = ok ? json_set_array(line, "command") : NULL;

	for (size_t at = 0; ok && at < command->size; at += strlen(command->data + at) + 1)
		ok = json_append(words, json_text(command->data + at));
	ok = ok && words && json_set_u64(line, "execs", process->execs) &&
	     (!process->label || json_set_text(line, "label", process->label->name)) &&
	     json_set_u64(line, "start_ns", process->start_ns + journal->epoch_offset_ns) &&
	     describe_end(line, journal, process) &&
	     (!process->cpu_ns || json_set_u64(line, "cpu_ns", process->cpu_ns)) &&
	     (!process->peak_bytes || json_set_u64(line, "peak_bytes", process->peak_bytes)) &&
	     describe_counts(line, journal, process);

	const char *text = ok ? json_to_text(line, false) : NULL;

	if (!text)
		return -ENOMEM;
	buffer_bytes(out, text, strlen(text));
	buffer_bytes(out, "\n", 1);
	return out->failed ? -ENOMEM : 0;
}

static void flush(struct journal *journal)
{
	struct buffer *pending = &journal->pending;

	if (!journal->failure)
		journal->failure = file_write(journal->fd, pending->data, pending->size);
	if (!journal->failure)
		journal->size += pending->size;
	pending->size = 0;
}

void journal_add(struct journal *journal, const struct process *process)
{
	if (!journal->failure)
		journal->failure = put_line(&journal->pending, journal, process);
	if (journal->pending.size >= BATCH_BYTES)
		flush(journal);
}

bool journal_is_cheap(const struct journal *journal)
{
	return journal->size < SMALL_BYTES || journal->size / 5 * 4 > journal->published_size;
}

int journal_publish(struct journal *journal, const struct tree *tree, bool is_last)
{
	_cleanup_(buffer_deinit) struct buffer rest = {0};
	const char *name = is_last ? JOURNAL_FILE : PARTIAL_FILE;

	flush(journal);
	if (journal->failure)
		return journal->failure;

	_cleanup_close_ int fd = is_last ? TAKE_FD(journal->fd) : create(journal->dir_fd, name);
	int r = MIN(fd, 0);

	if (r == 0 && !is_last)
		r = file_send(journal->fd, fd, journal->size);
	for (const struct process *process = tree->by_key; r == 0 && process;
	     process = process->hh.next)
		r = put_line(&rest, journal, process);
	if (r == 0)
		r = file_write(fd, rest.data, rest.size);
	if (r == 0 && renameat(journal->dir_fd, name, journal->dir_fd, PROCESSES_FILE) < 0)
		r = -errno;
	if (r < 0)
		unlinkat(journal->dir_fd, name, 0);
	journal->published_size = journal->size;
	return r;
}
