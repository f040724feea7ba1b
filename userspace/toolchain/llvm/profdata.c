#include "toolchain/llvm/profdata.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/log.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "toolchain/llvm/profdata_tool.h"
#include "toolchain/llvm/profraw.h"

/* The files that one run of llvm-profdata merges: those of one raw version and one kind. */
struct merge_step {
	const struct profile_file *files; /* all of the files */
	const uint64_t *version_words;	  /* of each file; 0 for one that is left out */
	size_t count;
	uint32_t raw_version;
	bool is_ir;
};

static int read_version_word(const char *path, uint64_t *word, struct error *error)
{
	_cleanup_close_ int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	int r = fd < 0 ? -errno : file_read_at(fd, word, sizeof(*word), sizeof(uint64_t));

	/* A process that is killed before it writes leaves an empty file. */
	if (r == -ENODATA) {
		*word = 0;
		return 0;
	}
	if (r < 0)
		return error_system(error, r, "cannot read %s", path);
	if (LLVM_VERSION(*word) < LLVM_OLDEST_VERSION ||
	    LLVM_VERSION(*word) > LLVM_NEWEST_VERSION) {
		log_message(
			"the merged profile lacks %s, which has the unknown raw profile version %u",
			path, LLVM_VERSION(*word));
		*word = 0;
	}
	return 0;
}

static bool takes_file(const struct merge_step *step, size_t index)
{
	uint64_t word = step->version_words[index];

	return LLVM_VERSION(word) == step->raw_version && !!(word & LLVM_FLAG_IR) == step->is_ir;
}

/*
 * Finds the oldest compiler among the step's files. Later compilers can read what its llvm-profdata
 * writes.
 */
static struct llvm_producer find_producer(const struct merge_step *step)
{
	struct llvm_producer producer = {.raw_version = step->raw_version};
	bool all_rustc = true, any_rustc = false;

	for (size_t i = 0; i < step->count; i++) {
		json_object *entry = step->files[i].entry;

		if (!takes_file(step, i) || !entry)
			continue;

		unsigned major = json_get_u64(entry, "clang_major");
		bool is_rustc = json_get_bool(entry, "rustc");

		if (major && (!producer.clang_major || major < producer.clang_major))
			producer.clang_major = major;
		all_rustc &= is_rustc;
		any_rustc |= is_rustc;
	}
	producer.is_rustc = all_rustc && any_rustc;
	return producer;
}

/* Names the step's files in a list at `list_path`, since thousands would not fit in a command. */
static int add_inputs(const struct merge_step *step, const char *list_path, struct subprocess *job)
{
	_cleanup_(buffer_deinit) struct buffer list = {0};

	subprocess_add(job, "--input-files=%s", list_path);
	for (size_t i = 0; i < step->count; i++) {
		const char *path = step->files[i].path;

		if (!takes_file(step, i))
			continue;
		if (strchr(path, '\n')) {
			subprocess_add(job, "--weighted-input=1,%s", path);
			continue;
		}
		/*
		 * Each line is WEIGHT,PATH. Without the weight, a comma in the path would be
		 * misread.
		 */
		buffer_bytes(&list, "1,", 2);
		buffer_bytes(&list, path, strlen(path));
		buffer_bytes(&list, "\n", 1);
	}
	return list.failed ? -ENOMEM : file_replace(AT_FDCWD, list_path, list.data, list.size);
}

/* Merges the step's files and *merged, if that is not NULL, and sets *merged to the new file. */
static int run_step(const struct merge_step *step, const char *temp_path, char **merged,
		    struct error *error)
{
	_cleanup_free_ char *list = text_format("%s/%u.inputs", temp_path, step->raw_version);
	_cleanup_free_ char *output = text_format("%s/%u.profdata", temp_path, step->raw_version);
	_cleanup_(subprocess_deinit) struct subprocess job = {0};
	_cleanup_free_ char *tool = NULL;

	if (!list || !output)
		return error_no_memory(error);

	int r = llvm_profdata_tool_find(find_producer(step), &tool, error);

	if (r < 0)
		return r;
	subprocess_add(&job, "%s", tool);
	subprocess_add(&job, "merge");
	subprocess_add(&job, "--output=%s", output);
	if (*merged)
		subprocess_add(&job, "--weighted-input=1,%s", *merged);
	r = add_inputs(step, list, &job);
	if (r < 0)
		return error_system(error, r, "cannot write %s", list);
	free(*merged);
	*merged = TAKE_PTR(output);
	return subprocess_run(&job, "merging profiles", error);
}

static bool has_files(const struct merge_step *step)
{
	for (size_t i = 0; i < step->count; i++)
		if (takes_file(step, i))
			return true;
	return false;
}

int llvm_profdata_merge(const struct profile_file *files, size_t count, const char *temp_path,
			struct buffer *out, struct error *error)
{
	_cleanup_free_ uint64_t *words = calloc(count + 1, sizeof(*words));
	struct merge_step step = {.files = files, .version_words = words, .count = count};
	_cleanup_free_ char *merged = NULL;
	bool any_front_end = false;
	int r;

	if (!words)
		return error_no_memory(error);
	for (size_t i = 0; i < count; i++) {
		r = read_version_word(files[i].path, &words[i], error);
		if (r < 0)
			return r;
		if (words[i] & LLVM_FLAG_IR)
			step.is_ir = true;
		else if (words[i])
			any_front_end = true;
	}
	if (step.is_ir && any_front_end)
		log_message(
			"the merged profile has only the modules built with -fprofile-generate, "
			"as their profiles cannot be merged with front-end ones");
	for (step.raw_version = LLVM_OLDEST_VERSION; step.raw_version <= LLVM_NEWEST_VERSION;
	     step.raw_version++) {
		r = has_files(&step) ? run_step(&step, temp_path, &merged, error) : 0;
		if (r < 0)
			return r;
	}
	if (!merged)
		return error_set(error, -ENODATA, "there is no LLVM profile for --profdata");
	r = file_read(AT_FDCWD, merged, LLVM_MAX_PROFILE_BYTES, out);
	return r < 0 ? error_system(error, r, "cannot read %s", merged) : 0;
}
