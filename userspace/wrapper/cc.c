/* The wrapper of gcc and clang. docs/cover.md gives the reason for each flag. */
#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "wrapper/build_log.h"
#include "wrapper/code_file.h"
#include "wrapper/link.h"
#include "wrapper/tool.h"
#include "wrapper/trial.h"
#include "wrapper/variables.h"
#include "wrapper/wrapper.h"

struct job {
	struct call *call;
	const char *driver;
	struct compiler compiler;
	struct cc_line line;
	struct buffer sources; /* their real paths */
	unsigned counters;     /* the `counter_kinds` that the sources get; 0 for none */
	/* The flags to add. The project's own can override the first, and not the last. */
	struct subprocess first, last, link_flags;
};

static void job_deinit(struct job *job)
{
	cc_line_deinit(&job->line);
	buffer_deinit(&job->sources);
	subprocess_deinit(&job->first);
	subprocess_deinit(&job->last);
	subprocess_deinit(&job->link_flags);
}

/* Appends each word of `flags`. */
static void add(struct subprocess *words, const char *flags)
{
	for (const char *at = flags; *at; at += strspn(at, " ")) {
		int length = strcspn(at, " ");

		subprocess_add(words, "%.*s", length, at);
		at += length;
	}
}

static bool is_trial(const struct job *job)
{
	_cleanup_(buffer_deinit) struct buffer paths = {0};

	paths_add_real(&paths, job->line.output ? job->line.output : "a.out");
	buffer_bytes(&paths, job->sources.data, job->sources.size);
	BUFFER_FOR_EACH_STRING(path, &paths)
		if (trial_has_path(path) || !strcmp(path, "/dev/null"))
			return true;
	return false;
}

static bool is_foreign(const struct job *job)
{
	unsigned traits = job->line.traits;

	return job->compiler.family == COMPILER_UNKNOWN || traits & CC_FOREIGN ||
	       !(job->compiler.is_native || traits & CC_NATIVE);
}

/* The kind of record for sources that get no counters; 0 if they do get them. */
static enum build_kind why_left_alone(const struct job *job)
{
	unsigned traits = job->line.traits;

	if (traits & CC_NO_FILE || trial_is_by_configure())
		return BUILD_OTHER;
	if (job->line.stage == CC_ASSEMBLY)
		return BUILD_TEXT;
	if (job->compiler.family == COMPILER_UNKNOWN)
		return BUILD_UNKNOWN;
	if (is_foreign(job))
		return BUILD_FOREIGN;
	if (traits & CC_FREESTANDING || (link_is_freestanding(&job->line) &&
					 job->line.stage == CC_LINK && !(traits & CC_PARTIAL_LINK)))
		return BUILD_FREESTANDING;
	if (traits & CC_NO_PROFILE ||
	    (traits & CC_PGO_GENERATE && job->compiler.family == COMPILER_CLANG))
		return BUILD_OWN_PROFILE;
	return 0;
}

/* LLVM changed the records of its profiles in releases 18, 19 and 23. One program has one kind. */
static int profile_generation(unsigned llvm)
{
	return (llvm >= 18) + (llvm >= 19) + (llvm >= 23);
}

static unsigned choose_counters(const struct job *job)
{
	const struct wrapper_settings *settings = &job->call->self.settings;
	unsigned traits = job->line.traits;

	if (job->compiler.family == COMPILER_GCC)
		return COUNTERS_GCC;
	if (traits & CC_LLVM_COVERAGE)
		return COUNTERS_LLVM | (traits & CC_GCOV ? COUNTERS_CLANG_GCOV : 0);
	if (traits & CC_GCOV || settings->flags & WRAPPER_CLANG_GCOV)
		return COUNTERS_CLANG_GCOV;
	if (settings->rust_llvm &&
	    profile_generation(settings->rust_llvm) != profile_generation(job->compiler.major))
		return COUNTERS_CLANG_GCOV;
	return COUNTERS_LLVM;
}

static void turn_optimization_off(struct job *job)
{
	/* glibc's headers warn of _FORTIFY_SOURCE without optimization. */
	add(&job->last, "-O0 -U_FORTIFY_SOURCE");
	if (!(job->line.traits & CC_STRICT))
		return;
	/* These warnings come and go with the level of optimization. */
	if (job->compiler.family == COMPILER_CLANG)
		add(&job->last, "-Wno-error=#warnings -Wno-error=frame-larger-than");
	else
		add(&job->last, "-Wno-error=cpp -Wno-error=format-overflow "
				"-Wno-error=format-truncation -Wno-error=maybe-uninitialized "
				"-Wno-error=stringop-overflow -Wno-error=frame-larger-than= "
				"-Wno-error=stack-usage=");
}

static bool goes_through_ccache(const struct job *job)
{
	_cleanup_free_ char *program = realpath(job->driver, NULL);

	if (tool_of(job->call->self.name) == TOOL_LAUNCHER)
		return !strcmp(job->call->self.name, "ccache");
	return program && !strcmp(path_base_name(program), "ccache");
}

static void add_compile_flags(struct job *job)
{
	const struct cc_line *line = &job->line;
	unsigned flags = job->call->self.settings.flags;
	bool is_clang = job->compiler.family == COMPILER_CLANG;

	if (job->counters & COUNTERS_LLVM)
		add(&job->first, "-fprofile-instr-generate -fcoverage-mapping");
	if (job->counters != COUNTERS_LLVM)
		add(&job->last, "--coverage -fdata-sections");
	/* The #line directives of a generated parser cause this, and it is an error by default. */
	if (!is_clang && job->compiler.major >= 12)
		add(&job->last, "-Wno-coverage-invalid-line-number");
	/* ccache 4.7 caches nothing with this flag, unless it is told to pass it on unread. */
	if (!(flags & WRAPPER_NO_ATOMIC) && goes_through_ccache(job))
		add(&job->first, "--ccache-skip");
	if (!(flags & WRAPPER_NO_ATOMIC))
		add(&job->first, "-fprofile-update=atomic");
	/* This marks an object as instrumented even if it gets no counter. */
	add(&job->first, "-frecord-gcc-switches");

	if (!line->has_debug_info)
		add(&job->last, "-g");
	if (line->traits & CC_PGO_USE)
		add(&job->last, is_clang ? "-fno-profile-instr-use" : "-fno-profile-use");
	/* An object for LTO has no machine code, and none of the tables that a report reads. */
	if (line->traits & CC_LTO && !(line->traits & CC_NEEDS_LTO))
		add(&job->last, "-fno-lto");
	if (!(flags & WRAPPER_KEEPS_OPTIMIZATION) && line->optimization &&
	    strcmp(line->optimization, "0") != 0)
		turn_optimization_off(job);
}

/*
 * The counts of an earlier build would make the run incomplete, or make a program complain. GCC
 * removes the file itself, but clang and a hit in ccache do not.
 */
static void remove_old_counts(const char *object)
{
	_cleanup_free_ char *counts = path_with_suffix(object, ".gcda");

	if (counts)
		unlink(counts);
}

static void plan_to_keep(const struct job *job, const char *file, const char *source)
{
	job->call->keep.is_link = job->line.stage == CC_LINK;
	if (job->counters)
		keep_plan_add(&job->call->keep,
			      job->counters & COUNTERS_LLVM ? KEPT_CODE : KEPT_NOTES, file, source);
}

static void record_objects(const struct job *job, enum build_kind kind)
{
	const struct cc_line *line = &job->line;

	BUFFER_FOR_EACH_STRING(name, &line->sources) {
		_cleanup_(buffer_deinit) struct buffer source = {0};
		_cleanup_free_ char *own = path_with_suffix(
			path_base_name(name), line->stage == CC_COMPILE ? ".o" : ".s");
		const char *object = line->output ? line->output : own;

		if (!object)
			return;
		paths_add_real(&source, name);
		if (job->counters & ~COUNTERS_LLVM)
			remove_old_counts(object);
		plan_to_keep(job, object, name);
		build_log_append(
			job->call->self.state,
			(struct build_record){.kind = kind, .file = object, .sources = source});
	}
}

static void record_program(const struct job *job, enum build_kind kind)
{
	const char *program = job->line.output ? job->line.output : "a.out";
	_cleanup_(buffer_deinit) struct buffer inputs = {0};

	/* rustc's own wrapper has recorded what rustc links. */
	BUFFER_FOR_EACH_STRING(input, &job->line.inputs)
		if (text_ends_with(input, ".rcgu.o"))
			return;
	BUFFER_FOR_EACH_STRING(input, &job->line.inputs)
		paths_add_real(&inputs, input);
	BUFFER_FOR_EACH_STRING(source, &job->line.sources) {
		if (job->counters & COUNTERS_CLANG_GCOV)
			remove_old_counts(path_base_name(source));
		plan_to_keep(job, program, source);
	}
	build_log_append(job->call->self.state, (struct build_record){.kind = kind,
								      .file = program,
								      .sources = job->sources,
								      .inputs = inputs});
}

static void plan_compile(struct job *job)
{
	const struct cc_line *line = &job->line;
	enum build_kind why = why_left_alone(job);

	if (!why && (line->sources.size || line->stage == CC_PRECOMPILE)) {
		job->counters = choose_counters(job);
		add_compile_flags(job);
	}
	if (line->stage == CC_LINK)
		record_program(job, why ? why : BUILD_PROGRAM);
	else if (line->stage != CC_PRECOMPILE)
		record_objects(job, why ? why : BUILD_OBJECT);
}

static void plan(struct job *job)
{
	const struct cc_line *line = &job->line;

	BUFFER_FOR_EACH_STRING(source, &line->sources)
		paths_add_real(&job->sources, source);
	if (!is_trial(job) && !is_in_cargo_dependency())
		plan_compile(job);
	/* Even a trial may link a library that has counters. */
	if (line->stage == CC_LINK && !(line->traits & CC_PARTIAL_LINK) && !is_foreign(job))
		link_add_flags(&(struct link){line, job->driver, job->compiler, job->call->runtime,
					      job->counters},
			       &job->first, &job->link_flags);
}

static void add_words(struct subprocess *line, const struct subprocess *words)
{
	line->failed |= words->failed;
	if (words->word_count)
		line_add_all(line, words->words);
}

/*
 * libtool and rustc link with -nostdlib, and name the C library themselves. The runtime has to come
 * before that. Returns the argument that the link's flags go before, or the end of `arguments`.
 */
static char **place_of_link_flags(const struct job *job, char **arguments)
{
	char **libc = NULL;

	for (; *arguments; arguments++)
		if (job->line.traits & CC_NO_LIBRARIES && !strcmp(*arguments, "-lc"))
			libc = arguments;
	return libc ? libc : arguments;
}

void cc_rewrite(struct call *call, const char *compiler)
{
	_cleanup_(job_deinit) struct job job = {.call = call, .driver = compiler};

	call->line.failed |= cc_line_init(&job.line, call->arguments) < 0;
	if (job.line.stage != CC_QUERY) {
		job.compiler = compiler_identify(compiler, call->self.state);
		plan(&job);
	}

	char **place = place_of_link_flags(&job, call->arguments);

	subprocess_add(&call->line, "%s", compiler);
	add_words(&call->line, &job.first);
	for (char **word = call->arguments; word < place; word++)
		subprocess_add(&call->line, "%s", *word);
	add_words(&call->line, &job.link_flags);
	line_add_all(&call->line, place);
	add_words(&call->line, &job.last);
	/* The project's own -lc is missing, or lies in a response file before the runtime. */
	if (job.link_flags.word_count && job.line.traits & CC_NO_LIBRARIES && !*place &&
	    !link_is_freestanding(&job.line))
		subprocess_add(&call->line, "-lc");
}
