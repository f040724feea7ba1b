/*
 * The wrappers of rustc and rustdoc.
 *
 * Flags that a wrapper adds are unknown to Cargo, so they leave RUSTFLAGS and .cargo/config.toml in
 * force. But Cargo must not take a plain artifact for an instrumented one, or the reverse. It keeps
 * those of different compilers apart, so the wrapper adds a line to rustc's version.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "wrapper/build_log.h"
#include "wrapper/compiler.h"
#include "wrapper/tool.h"
#include "wrapper/trial.h"
#include "wrapper/variables.h"
#include "wrapper/wrapper.h"

/* What a command line of rustc or rustdoc asks for. A string is NULL if it is not given. */
struct crate {
	struct subprocess expanded; /* the words, with response files read in */
	const char *source, *name, *output, *folder, *suffix, *emit, *target, *linker;
	struct buffer types;	/* each value of --crate-type, behind a comma */
	struct buffer features; /* those values of --cfg, as one string */
	struct buffer inputs;	/* as struct build_record has them */
	bool is_test, is_query, has_debug_info;
};

static void crate_deinit(struct crate *crate)
{
	subprocess_deinit(&crate->expanded);
	buffer_deinit(&crate->types);
	buffer_deinit(&crate->features);
	buffer_deinit(&crate->inputs);
}

/* The value of the option `name` if `word` is that option; or NULL. */
static const char *value_of(char *const *word, const char *name)
{
	if (!text_starts_with(*word, name))
		return NULL;

	const char *rest = *word + strlen(name);

	if (!*rest)
		return word[1];
	if (name[1] != '-')
		return rest;
	return *rest == '=' ? rest + 1 : NULL;
}

static void take_codegen_option(struct crate *crate, const char *option)
{
	const char *value = strchrnul(option, '=');

	value += *value == '=';
	if (text_starts_with(option, "extra-filename="))
		crate->suffix = value;
	else if (text_starts_with(option, "linker="))
		crate->linker = value;
	else if (text_starts_with(option, "debuginfo="))
		crate->has_debug_info = strcmp(value, "0") != 0 && strcmp(value, "none") != 0;
}

static void take_word(struct crate *crate, char *const *word)
{
	const struct {
		const char *name, **value;
	} texts[] = {
		{"--crate-name", &crate->name}, {"-o", &crate->output},
		{"--out-dir", &crate->folder},	{"--emit", &crate->emit},
		{"--target", &crate->target},
	};
	const char *value;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if ((value = value_of(word, texts[i].name)))
			*texts[i].value = value;
	if ((value = value_of(word, "-C")) || (value = value_of(word, "--codegen")))
		take_codegen_option(crate, value);
	if ((value = value_of(word, "--crate-type"))) {
		buffer_bytes(&crate->types, ",", 1);
		buffer_bytes(&crate->types, value, strlen(value));
	}
	if ((value = value_of(word, "--cfg")) && text_starts_with(value, "feature="))
		buffer_bytes(&crate->features, value, strlen(value));
	if ((value = value_of(word, "--extern")) && strchr(value, '='))
		paths_add_real(&crate->inputs, strchr(value, '=') + 1);
	if (**word != '-' && text_ends_with(*word, ".rs"))
		crate->source = *word;
	crate->is_test |= !strcmp(*word, "--test");
	crate->is_query |= text_starts_with(*word, "--print");
	crate->has_debug_info |= !strcmp(*word, "-g");
}

/* A response file of rustc has one word on each line. */
static void expand(struct subprocess *out, const char *word)
{
	FILE *file = *word == '@' ? fopen(word + 1, "re") : NULL;
	_cleanup_free_ char *line = NULL;
	size_t capacity = 0;

	if (!file) {
		subprocess_add(out, "%s", word);
		return;
	}
	while (getline(&line, &capacity, file) > 0)
		subprocess_add(out, "%.*s", (int)strcspn(line, "\r\n"), line);
	fclose(file);
}

static void crate_init(struct crate *crate, struct call *call)
{
	for (char **word = call->arguments; *word; word++)
		expand(&crate->expanded, *word);
	for (size_t i = 0; !crate->expanded.failed && i < crate->expanded.word_count; i++)
		take_word(crate, &crate->expanded.words[i]);
	buffer_bytes(&crate->types, ",", 2);
	buffer_zeros(&crate->features, 1);
	/* The objects of the package's build script are there. */
	if (getenv("OUT_DIR"))
		paths_add_real(&crate->inputs, getenv("OUT_DIR"));
	call->line.failed |=
		crate->expanded.failed || crate->types.failed || crate->features.failed;
}

/* `type` has a comma on each side. */
static bool has_type(const struct crate *crate, const char *type)
{
	return !crate->types.failed && strstr((char *)crate->types.data, type);
}

static bool is_native(const struct crate *crate)
{
	return !crate->target || compiler_is_native_target(crate->target);
}

static bool makes_code(const struct crate *crate)
{
	if (!crate->source || crate->is_query)
		return false;
	return !crate->emit || strstr(crate->emit, "link") || strstr(crate->emit, "obj");
}

/* Code that only the build runs is not what is tested, nor is a tool that `cargo install` builds.
 */
static bool is_for_the_build(const struct crate *crate)
{
	_cleanup_free_ char *source = realpath(crate->source, NULL);

	return is_in_cargo_build_script() ||
	       (crate->name && text_starts_with(crate->name, "build_script_")) ||
	       (source && (trial_has_path(source) || strstr(source, "/registry/src/")));
}

static void record_file(struct call *call, const struct crate *crate, enum build_kind kind,
			const char *file)
{
	_cleanup_(buffer_deinit) struct buffer source = {0};
	const char *package = getenv("CARGO_PKG_NAME");
	_cleanup_free_ char *variant =
		package ? text_format("%s %s", package, (char *)crate->features.data) : NULL;

	paths_add_real(&source, crate->source);
	if (file && is_native(crate))
		keep_plan_add(&call->keep, KEPT_CODE, file, crate->source);
	if (file)
		build_log_append(call->self.state,
				 (struct build_record){
					 .kind = is_native(crate) ? kind : BUILD_FOREIGN,
					 .file = file,
					 .variant = variant,
					 .sources = source,
					 .inputs = crate->inputs,
				 });
}

/* Records the file that rustc names after the crate, if it is a library with this suffix. */
static void record_named(struct call *call, const struct crate *crate, enum build_kind kind,
			 const char *suffix)
{
	const char *base = path_base_name(crate->source);
	_cleanup_free_ char *name =
		crate->name ? strdup(crate->name) : strndup(base, strlen(base) - strlen(".rs"));

	for (char *dash; name && *suffix && (dash = strchr(name, '-'));)
		*dash = '_';

	_cleanup_free_ char *file =
		name ? text_format("%s/%s%s%s%s", crate->folder ? crate->folder : ".",
				   *suffix ? "lib" : "", name, crate->suffix ? crate->suffix : "",
				   suffix)
		     : NULL;

	record_file(call, crate, kind, file);
}

static void record(struct call *call, const struct crate *crate)
{
	const char *emitted = crate->emit ? strstr(crate->emit, "link=") : NULL;
	enum build_kind kind = BUILD_RUST_PROGRAM;
	const char *suffix = "";

	/* Of several libraries from one source, the first holds all that the others do. */
	if (crate->is_test)
		kind = BUILD_RUST_TEST;
	else if (has_type(crate, ",lib,") || has_type(crate, ",rlib,"))
		suffix = ".rlib";
	else if (has_type(crate, ",staticlib,"))
		suffix = ".a";
	else if (has_type(crate, "dylib,") || has_type(crate, ",proc-macro,"))
		suffix = ".so";
	if (*suffix)
		kind = BUILD_RUST_LIBRARY;

	if (emitted) {
		const char *start = emitted + strlen("link=");
		_cleanup_free_ char *file = strndup(start, strcspn(start, ","));

		record_file(call, crate, kind, file);
	} else if (crate->output) {
		record_file(call, crate, kind, crate->output);
	} else {
		record_named(call, crate, kind, suffix);
	}
}

/* The wrapper of the linker adds what the crate's C code needs, so it must not be passed by. */
static void wrap_linker(struct call *call, const struct crate *crate)
{
	const char *linker = crate->linker ? crate->linker : "cc";
	const struct wrapper_maker maker = {call->self.state, call->runtime, call->self.settings};
	_cleanup_free_ char *found = subprocess_find_program(linker);
	_cleanup_free_ char *real = wrapper_find_real(linker);
	_cleanup_free_ char *wrapper = NULL;
	struct error error;

	if (found && real && tool_of(linker) == TOOL_CC && !wrapper_is_at(found) &&
	    wrapper_make(&maker, path_base_name(linker), real, &wrapper, &error) == 0)
		subprocess_add(&call->line, "-Clinker=%s", wrapper);
}

static void add_flags(struct call *call, const struct crate *crate)
{
	const char *runtime = call->runtime;

	subprocess_add(&call->line, "-Cinstrument-coverage");
	if (!crate->has_debug_info) {
		subprocess_add(&call->line, "-Cdebuginfo=1");
		subprocess_add(&call->line, "-Cstrip=none");
	}
	/* Only a C compiler has a wrapper, which would add these. */
	if (crate->linker && tool_of(crate->linker) != TOOL_CC)
		subprocess_add(&call->line,
			       "-Clink-arg=-Wl,@%s/profkeep/llvm.rsp,%s/libprofkeep-llvm.a,"
			       "@%s/profkeep/rust.rsp",
			       runtime, runtime, runtime);
}

/* Prints the version with a line of ours, and exits. Returns if rustc fails, to let it say why. */
static void print_marked_version(const struct call *call, const char *compiler)
{
	_cleanup_free_ char *program = subprocess_find_program(compiler);
	_cleanup_free_ char *version = program ? compiler_ask(program, "-vV") : NULL;

	if (!version)
		return;
	printf("%s\nprofkeep: %s\n", version, call->runtime);
	exit(fflush(stdout) != 0);
}

void rustc_rewrite(struct call *call, const char *compiler, bool is_for_cargo)
{
	_cleanup_(crate_deinit) struct crate crate = {0};
	char **arguments = call->arguments;

	if (is_for_cargo && *arguments && !strcmp(*arguments, "-vV") && !arguments[1])
		print_marked_version(call, compiler);
	subprocess_add(&call->line, "%s", compiler);
	line_add_all(&call->line, arguments);
	/* Cargo can call the rustc on PATH, for any package, or behind its own wrapper. */
	if (!is_for_cargo && getenv("CARGO") && getenv("CARGO_CRATE_NAME"))
		return;
	crate_init(&crate, call);
	if (call->line.failed || !makes_code(&crate))
		return;
	if (is_native(&crate))
		wrap_linker(call, &crate);
	if (is_for_the_build(&crate))
		return;
	if (is_native(&crate))
		add_flags(call, &crate);
	record(call, &crate);
	if (is_for_cargo && has_type(&crate, ",proc-macro,") && !crate.is_test && crate.folder &&
	    crate.name)
		call->macro_list = text_format("%s/%s%s.d", crate.folder, crate.name,
					       crate.suffix ? crate.suffix : "");
}

/*
 * A procedural macro runs inside rustc, so it has counts only in a run that compiles its users.
 * This line tells Cargo that the macro depends on a variable which each `cover` changes. Cargo then
 * builds it again, and its users too.
 */
void rustc_finish(const struct call *call)
{
	const char *run = getenv(RUN_VARIABLE);
	_cleanup_close_ int fd =
		call->macro_list ? open(call->macro_list, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;

	if (fd >= 0)
		dprintf(fd, "\n# env-dep:" RUN_VARIABLE "%s%s\n", run ? "=" : "", run ? run : "");
}

/* A generic or inline function is compiled into the doctest that calls it. */
void rustdoc_rewrite(struct call *call, const char *rustdoc)
{
	_cleanup_(crate_deinit) struct crate crate = {0};

	subprocess_add(&call->line, "%s", rustdoc);
	line_add_all(&call->line, call->arguments);
	crate_init(&crate, call);
	if (!crate.is_test || !is_native(&crate))
		return;
	wrap_linker(call, &crate);
	add_flags(call, &crate);
}
