#include "merge/logs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "collect/label_file.h"
#include "output/journal.h"

#define STOCK_PREFIX "stock-"
#define LABEL_STEP_BYTES (64 << 10)

int logs_init(struct logs *logs, int dir_fd, const struct module_index *index, struct error *error)
{
	*logs = (struct logs){
		.dir_fd = dir_fd, .index = index, .stock_files = json_object_new_array()};
	if (!logs->stock_files)
		return error_no_memory(error);
	logs->processes = file_open_stream(dir_fd, PROCESSES_FILE, true);
	return logs->processes ? 0 : error_system(error, -errno, "cannot write " PROCESSES_FILE);
}

void logs_deinit(struct logs *logs)
{
	fclose_p(&logs->processes);
	fclose_p(&logs->labels);
	json_object_put(logs->stock_files);
}

static int add_process(struct logs *logs, const struct shard *shard, const struct run_dir *dir,
		       const char *line, struct error *error)
{
	_cleanup_json_ json_object *process = json_tokener_parse(line);
	uint64_t run = shard_renumber(shard, json_get_u64(process, "run"));

	if (!run)
		return error_set(error, -EBADMSG,
				 "%s/" PROCESSES_FILE
				 " is damaged: a line is no process of its runs",
				 dir->name);

	int r = run_dir_check_format(dir, PROCESSES_FILE, process, error);

	if (r < 0)
		return r;

	/* Readers end a running process at the directory's last update, which is about to change.
	 */
	bool ok = json_set_u64(process, "run", run) &&
		  (json_get_u64(process, "end_ns") ||
		   json_set_u64(process, "end_ns", json_get_u64(dir->json, "updated_ns")));
	const char *text = ok ? json_to_text(process, false) : NULL;

	if (!text)
		return error_no_memory(error);
	fprintf(logs->processes, "%s\n", text);
	logs->process_count++;
	return 0;
}

static int add_processes(struct logs *logs, const struct shard *shard, const struct run_dir *dir,
			 struct error *error)
{
	_cleanup_(fclose_p) FILE *file = file_open_stream(dir->fd, PROCESSES_FILE, false);
	_cleanup_free_ char *line = NULL;
	uint64_t earlier_count = logs->process_count;
	/* An agent that was killed may not have written the file, or all of it. */
	bool is_finished = run_dir_flag(dir, "finished");
	size_t capacity = 0;
	ssize_t length = 0;

	if (!file && errno == ENOENT && !is_finished)
		return 0;
	while (file && (length = getline(&line, &capacity, file)) > 0 && line[length - 1] == '\n') {
		int r = add_process(logs, shard, dir, line, error);

		if (r < 0)
			return r;
	}
	if (!file || !feof(file))
		return error_system(error, -errno, "cannot read %s/" PROCESSES_FILE, dir->name);
	if (is_finished && (length > 0 || logs->process_count - earlier_count <
						  json_get_u64(dir->json, "processes")))
		return error_set(error, -EBADMSG,
				 "%s/" PROCESSES_FILE " is half-written or half-copied", dir->name);
	return 0;
}

static void put_labels(struct logs *logs, const void *bytes, size_t size)
{
	fwrite(bytes, 1, size, logs->labels);
	logs->labels_bytes += size;
}

static int start_labels(struct logs *logs, struct error *error)
{
	_cleanup_(buffer_deinit) struct buffer header = {0};

	labels_put_header(&header);
	if (header.failed)
		return error_no_memory(error);
	logs->labels = file_open_stream(logs->dir_fd, LABELS_FILE, true);
	if (!logs->labels)
		return error_system(error, -errno, "cannot write " LABELS_FILE);
	put_labels(logs, header.data, header.size);
	return 0;
}

/*
 * Steps over the sound records at the start of `piece`, and returns their size. `bytes` is the
 * cursor's data, in which each record gets the id that its module has in the result.
 */
static size_t adopt_records(const struct logs *logs, struct cursor piece, uint8_t *bytes)
{
	size_t start = piece.offset, end = start;
	struct label_record record;
	struct count count;
	struct error ignored;

	while (cursor_left(&piece) && labels_take_record(&piece, &record, &ignored) == 0) {
		while (labels_next_count(&record, &count))
			continue;
		if (record.counts.failed)
			break;
		memmove(bytes + (record.module_id - bytes),
			module_index_result_id(logs->index, record.module_id), MODULE_ID_BYTES);
		end = piece.offset;
	}
	return end - start;
}

/* Reads the file in pieces, each from the start of a record. A piece grows to hold a long record.
 */
static int copy_labels(struct logs *logs, int fd, uint64_t size, const char *name,
		       struct error *error)
{
	_cleanup_(buffer_deinit) struct buffer piece = {0};
	uint64_t step = LABEL_STEP_BYTES;

	for (uint64_t at = 0; at < size;) {
		piece.size = 0;
		if (!buffer_extend(&piece, MIN(step, size - at)))
			return error_no_memory(error);

		struct cursor records = cursor_make(name, piece.data, piece.size);
		int r = file_read_at(fd, piece.data, piece.size, at);

		if (r < 0)
			return error_system(error, r, "cannot read %s", name);
		r = at ? 0 : labels_take_header(&records, error);
		if (r < 0)
			return r;

		size_t whole = adopt_records(logs, records, piece.data);
		size_t done = records.offset + whole;

		if (!done && at + piece.size == size)
			return error_set(error, -EBADMSG, "%s is damaged at byte %" PRIu64, name,
					 at);
		put_labels(logs, piece.data + records.offset, whole);
		at += done;
		step *= done ? 1 : 2;
	}
	return 0;
}

static int add_labels(struct logs *logs, const struct run_dir *dir, struct error *error)
{
	uint64_t size = json_get_u64(dir->json, "labels_bytes");

	if (!size)
		return 0;

	_cleanup_free_ char *name = text_format("%s/" LABELS_FILE, dir->name);
	_cleanup_close_ int fd = openat(dir->fd, LABELS_FILE, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (!name)
		return error_no_memory(error);
	if (fd < 0 || fstat(fd, &status) < 0)
		return error_system(error, -errno, "cannot read %s", name);
	if ((uint64_t)status.st_size < size)
		return error_set(
			error, -EBADMSG,
			"%s is half-written or half-copied: it is shorter than run.json says",
			name);

	int r = logs->labels ? 0 : start_labels(logs, error);

	return r < 0 ? r : copy_labels(logs, fd, size, name, error);
}

/* Its name begins with the number of its run, which keeps it apart from those of other runs. */
static int add_stock_file(struct logs *logs, const struct shard *shard, const struct run_dir *dir,
			  const char *name, struct error *error)
{
	char *rest = NULL;
	uint64_t run = 0;

	if (text_starts_with(name, STOCK_PREFIX) && !strchr(name, '/'))
		run = shard_renumber(shard, strtoull(name + strlen(STOCK_PREFIX), &rest, 10));
	if (!run)
		return error_set(error, -EBADMSG,
				 "%s/run.json is damaged: %s is no stock file of its runs",
				 dir->name, name);

	_cleanup_free_ char *new_name = text_format(STOCK_PREFIX "%" PRIu64 "%s", run, rest);

	if (!new_name || !json_append(logs->stock_files, json_text(new_name)))
		return error_no_memory(error);

	int r = file_copy(dir->fd, name, logs->dir_fd, new_name);

	return r < 0 ? error_system(error, r, "cannot copy %s/%s", dir->name, name) : 0;
}

int logs_add(struct logs *logs, const struct shard *shard, const struct run_dir *dir,
	     struct error *error)
{
	int r = add_processes(logs, shard, dir, error);

	if (r == 0)
		r = add_labels(logs, dir, error);
	for (size_t i = 0; r == 0 && i < json_get_length(dir->json, "stock_files"); i++)
		r = add_stock_file(
			logs, shard, dir,
			json_object_get_string(json_get_item(dir->json, "stock_files", i)), error);
	return r;
}

int logs_finish(struct logs *logs, struct error *error)
{
	int r = file_close_stream(TAKE_PTR(logs->processes));

	if (r < 0)
		return error_system(error, r, "cannot write " PROCESSES_FILE);
	r = logs->labels ? file_close_stream(TAKE_PTR(logs->labels)) : 0;
	return r < 0 ? error_system(error, r, "cannot write " LABELS_FILE) : 0;
}
