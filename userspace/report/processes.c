#include "report/processes.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/file.h"
#include "base/path.h"
#include "base/progress.h"
#include "base/text.h"
#include "report/demangle.h"

#define FILE_NAME "processes.jsonl"
#define MAX_FILE_BYTES (16ULL << 30)

static void figures_deinit(struct figures *figures)
{
	for (size_t i = 0; i < figures->count; i++)
		free(figures->items[i].name);
	free(figures->items);
}

static void death_deinit(struct recorded_death *death)
{
	free(death->text);
	free(death->file);
	free(death->function);
	free(death->module);
}

void processes_deinit(struct processes *processes)
{
	for (size_t i = 0; i < processes->count; i++) {
		free(processes->items[i].command);
		free(processes->items[i].program);
		free(processes->items[i].label);
		death_deinit(&processes->items[i].death);
		figures_deinit(&processes->items[i].hot);
		figures_deinit(&processes->items[i].events);
	}
	free(processes->items);
	buffer_deinit(&processes->text);
}

static char *printable_copy(const char *text)
{
	char *copy = strdup(text ? text : "");

	if (copy)
		text_make_printable(copy);
	return copy;
}

static bool add_figure(struct figures *figures, const char *name, uint64_t count)
{
	if (ARRAY_RESERVE(figures->items, figures->capacity, figures->count + 1) < 0)
		return false;
	figures->items[figures->count] = (struct figure){printable_copy(name ? name : "?"), count};
	return figures->items[figures->count++].name;
}

static bool read_figures(struct process_record *process, json_object *json)
{
	json_object *events = json_get(json, "events", json_type_object);
	bool ok = true;

	JSON_FOR_EACH(hot, json, "hot")
		ok = ok && add_figure(&process->hot, json_get_text(hot, "function"),
				      json_get_u64(hot, "count"));
	if (!events)
		return ok;
	json_object_object_foreach(events, name, count)
		ok = ok && add_figure(&process->events, name, json_object_get_uint64(count));
	return ok;
}

static bool read_command(struct process_record *process, json_object *json)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};
	const char *program = json_object_get_string(json_get_item(json, "command", 0));

	JSON_FOR_EACH(word, json, "command") {
		_cleanup_free_ char *quoted = text_shell_quote(json_object_get_string(word));

		if (!quoted)
			return false;
		buffer_bytes(&text, " ", text.size != 0);
		buffer_bytes(&text, quoted, strlen(quoted));
	}
	if (!buffer_zeros(&text, 1))
		return false;
	process->command = printable_copy(text.size > 1 ? (char *)text.data : "?");
	process->program = printable_copy(program ? basename(program) : "?");
	return process->command && process->program;
}

static void read_ending(struct process_record *process, json_object *json)
{
	const char *end = json_get_text(json, "end");
	uint64_t code = json_get_u64(json, "exit_code"), number = json_get_u64(json, "signal");
	const char *name = number < NSIG ? sigabbrev_np(number) : NULL;
	char *text = process->ending;
	size_t size = sizeof(process->ending);

	if (!end)
		end = "unknown";
	if (!strcmp(end, "exit")) {
		process->outcome = code ? OUTCOME_FAILURE : OUTCOME_SUCCESS;
		snprintf(text, size, "exit %" PRIu64, code);
	} else if (!strcmp(end, "signal")) {
		process->outcome = OUTCOME_KILLED;
		if (name)
			snprintf(text, size, "SIG%s", name);
		else
			snprintf(text, size, "signal %" PRIu64, number);
	} else if (!strcmp(end, "oom")) {
		process->outcome = OUTCOME_OOM;
		snprintf(text, size, "OOM killer");
	} else if (!strcmp(end, "running")) {
		process->outcome = OUTCOME_RUNNING;
		snprintf(text, size, "running");
	} else {
		process->outcome = OUTCOME_SUCCESS;
		snprintf(text, size, "unknown");
	}
}

/* The path from the working directory to a file under it, or else `path` itself. */
static const char *shorten(const char *path)
{
	_cleanup_free_ char *here = getcwd(NULL, 0);

	if (here && text_starts_with(path, here) && path[strlen(here)] == '/')
		return path + strlen(here) + 1;
	return path;
}

static char *describe_death(const struct recorded_death *death)
{
	if (!*death->file)
		return strdup(death->function);

	_cleanup_free_ char *path = path_join(NULL, death->file);
	char *text = path ? text_format("%s:%" PRIu64 "%s%s", shorten(path), death->line,
					*death->function ? " in " : "", death->function)
			  : NULL;

	if (text)
		text_make_printable(text);
	return text;
}

static bool read_death(struct recorded_death *death, json_object *json)
{
	json_object *place = json_get(json, "killed_at", json_type_object);
	const char *file = json_get_text(place, "file");
	const char *function = json_get_text(place, "function");

	if (!file && !function)
		return true;
	death->file = strdup(file ? file : "");
	death->function = demangle(function ? function : "", false);
	death->module = printable_copy(json_get_text(place, "module"));
	death->line = json_get_u64(place, "line");
	if (!death->file || !death->function || !death->module)
		return false;
	if (json_get(place, "encoded", json_type_boolean))
		text_percent_decode(death->file);
	text_make_printable(death->function);
	death->text = describe_death(death);
	return death->text;
}

static int add_line(struct processes *processes, const struct run_dir *dir, const char *line,
		    struct error *error)
{
	_cleanup_json_ json_object *json = json_tokener_parse(line);

	if (!json)
		return error_set(error, -EBADMSG,
				 "%s/" FILE_NAME " is damaged: line %zu is not JSON", dir->name,
				 processes->count + 1);

	int r = run_dir_check_format(dir, FILE_NAME, json, error);

	if (r < 0)
		return r;
	if (ARRAY_RESERVE(processes->items, processes->capacity, processes->count + 1) < 0)
		return error_no_memory(error);

	struct process_record *process = &processes->items[processes->count++];
	bool has_parent = json_get(json, "parent", json_type_int);

	*process = (struct process_record){
		.run = json_get_u64(json, "run"),
		.id = json_get_u64(json, "id"),
		.parent_id = has_parent ? json_get_u64(json, "parent") : UINT64_MAX,
		.pid = json_get_u64(json, "pid"),
		.line = line,
		.label = printable_copy(json_get_text(json, "label")),
		.start_ns = json_get_u64(json, "start_ns"),
		.end_ns = json_get_u64(json, "end_ns"),
		.cpu_ns = json_get_u64(json, "cpu_ns"),
		.peak_bytes = json_get_u64(json, "peak_bytes"),
	};
	if (!process->end_ns)
		process->end_ns = json_get_u64(dir->json, "updated_ns");
	process->end_ns = MAX(process->end_ns, process->start_ns);
	read_ending(process, json);
	if (!process->label || !read_command(process, json) || !read_figures(process, json) ||
	    !read_death(&process->death, json))
		return error_no_memory(error);
	return 0;
}

static int read_lines(struct processes *processes, const struct run_dir *dir, struct error *error)
{
	_cleanup_(progress_end) struct progress progress = progress_continue();
	char *start = (char *)processes->text.data, *line = start;

	for (char *end; (end = strchr(line, '\n')); line = end + 1) {
		*end = 0;
		progress_show_share(&progress, "reading processes", line - start,
				    processes->text.size);

		int r = add_line(processes, dir, line, error);

		if (r < 0)
			return r;
	}
	/* An agent that has not finished may be in the middle of a line. */
	if (run_dir_flag(dir, "finished") &&
	    (*line || processes->count < json_get_u64(dir->json, "processes")))
		return error_set(error, -EBADMSG,
				 "%s/" FILE_NAME
				 " is half-written or half-copied: it has %zu of %" PRIu64
				 " processes",
				 dir->name, processes->count, json_get_u64(dir->json, "processes"));
	return 0;
}

static int compare_ids(const void *left, const void *right)
{
	const struct process_record *a = left, *b = right;

	return a->run != b->run ? COMPARE(a->run, b->run) : COMPARE(a->id, b->id);
}

/* Makes the times start from 0, and takes out the pauses between appended runs. */
static void close_gaps(struct processes *processes)
{
	struct process_record *end = processes->items + processes->count;

	for (struct process_record *first = processes->items, *next; first < end; first = next) {
		uint64_t start_ns = UINT64_MAX, end_ns = 0;

		for (next = first; next < end && next->run == first->run; next++) {
			start_ns = MIN(start_ns, next->start_ns);
			end_ns = MAX(end_ns, next->end_ns);
		}
		for (struct process_record *process = first; process < next; process++) {
			process->start_ns += processes->span_ns - start_ns;
			process->end_ns += processes->span_ns - start_ns;
		}
		processes->span_ns += end_ns - start_ns;
	}
}

/*
 * Links each process to its parent. A process whose parent is not in the file is a root. Returns
 * how many processes can be reached from the roots, which is fewer than all if a damaged file has a
 * cycle. `queue` is scratch space for a pointer to each process.
 */
static size_t link_parents(struct processes *processes, struct process_record **queue)
{
	size_t reached = 0;

	for (size_t i = processes->count; i--;) {
		struct process_record *process = &processes->items[i];
		struct process_record key = {.run = process->run, .id = process->parent_id};
		struct process_record *parent =
			bsearch(&key, processes->items, processes->count, sizeof(key), compare_ids);
		struct process_record **first =
			parent ? &parent->first_child : &processes->first_root;

		process->next_sibling = *first;
		*first = process;
		if (!parent)
			queue[reached++] = process;
	}
	for (size_t i = 0; i < reached; i++)
		for (struct process_record *child = queue[i]->first_child; child;
		     child = child->next_sibling)
			queue[reached++] = child;
	return reached;
}

int processes_init(struct processes *processes, const struct run_dir *dir, struct error *error)
{
	int r = file_read(dir->fd, FILE_NAME, MAX_FILE_BYTES, &processes->text);

	if (r < 0)
		return error_system(error, r, "cannot read %s/" FILE_NAME, dir->name);
	r = read_lines(processes, dir, error);
	if (r < 0 || !processes->count)
		return r;

	_cleanup_free_ struct process_record **queue = calloc(processes->count, sizeof(*queue));

	if (!queue)
		return error_no_memory(error);
	qsort(processes->items, processes->count, sizeof(*processes->items), compare_ids);
	close_gaps(processes);
	if (link_parents(processes, queue) < processes->count)
		return error_set(error, -EBADMSG,
				 "%s/" FILE_NAME " is damaged: a process is its own ancestor",
				 dir->name);
	return 0;
}
