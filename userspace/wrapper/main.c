/* The entry point of the wrapper; see wrapper.h. */
#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "wrapper/build_log.h"
#include "wrapper/tool.h"
#include "wrapper/variables.h"
#include "wrapper/waiting.h"
#include "wrapper/wrapper.h"

/* The status that a shell gives for a command that it cannot find. */
#define EXIT_NO_TOOL 127

/*
 * For a tool that runs behind this wrapper. It may look for the compiler on PATH in its turn, as
 * ccache's links do, and must not find a wrapper again.
 */
static void step_aside(struct call *call)
{
	const char *path = getenv("PATH"), *disabled = getenv(CCACHE_DISABLE_VARIABLE);
	_cleanup_free_ char *rest = path ? wrapper_remove_from_path(path, NULL) : NULL;

	if (path && (!rest || setenv("PATH", rest, 1) < 0))
		call->line.failed = true;
	if (disabled && !strcmp(disabled, CCACHE_DISABLE_VALUE))
		unsetenv(CCACHE_DISABLE_VARIABLE);
	/* Line tables name the compiler's directory, so another checkout's must not be served. */
	unsetenv("CCACHE_NOHASHDIR");
	setenv("CCACHE_HASHDIR", "1", 1);
}

/*
 * Whether a ccache has called this wrapper to compute its key. That happens where the build knows
 * both by their paths, and runs without profkeep's variables. When the preprocessor fails, ccache
 * stores nothing and runs the compiler as it is.
 */
static bool is_asked_by_ccache(const struct call *call)
{
	char link[32];
	char **word = call->arguments;

	while (*word && strcmp(*word, "-E") != 0)
		word++;
	if (!*word || getenv(CCACHE_DISABLE_VARIABLE))
		return false;
	snprintf(link, sizeof(link), "/proc/%d/exe", getppid());

	_cleanup_free_ char *parent = file_read_link(link);

	return parent && !strcmp(path_base_name(parent), "ccache");
}

/* `ccache gcc ...` becomes the real ccache, and the real gcc with the added flags. */
static void rewrite_launcher(struct call *call)
{
	subprocess_add(&call->line, "%s", call->self.real);
	/* ccache takes settings as KEY=VALUE. */
	for (; *call->arguments && strchr(*call->arguments, '='); call->arguments++)
		subprocess_add(&call->line, "%s", *call->arguments);

	const char *word = *call->arguments;
	_cleanup_free_ char *compiler =
		word && tool_of(word) == TOOL_CC ? wrapper_find_real(word) : NULL;

	if (compiler || !word || *word == '-')
		step_aside(call);
	if (compiler) {
		call->arguments++;
		cc_rewrite(call, compiler);
	} else {
		line_add_all(&call->line, call->arguments);
	}
}

/* Cargo gives rustc as the first argument. The real tool, if any, is the user's own wrapper. */
static void rewrite_for_cargo(struct call *call)
{
	const char *rustc = *call->arguments++;
	_cleanup_free_ char *real = wrapper_find_real(rustc);

	if (call->self.real)
		subprocess_add(&call->line, "%s", call->self.real);
	rustc_rewrite(call, real ? real : rustc, true);
}

/* Fills in `call->line`. Returns false if the real tool is not to run. */
static bool rewrite(struct call *call)
{
	enum tool tool = tool_of(call->self.name);

	if (tool == TOOL_CARGO ? !*call->arguments : !call->self.real) {
		log_message("the wrapper %s has no compiler to call", call->self.name);
		return false;
	}
	if (tool == TOOL_CARGO) {
		rewrite_for_cargo(call);
	} else if (tool == TOOL_RUSTC) {
		rustc_rewrite(call, call->self.real, false);
	} else if (tool == TOOL_RUSTDOC) {
		rustdoc_rewrite(call, call->self.real);
	} else if (tool == TOOL_LAUNCHER) {
		rewrite_launcher(call);
	} else if (is_asked_by_ccache(call)) {
		return false;
	} else {
		step_aside(call);
		cc_rewrite(call, call->self.real);
	}
	return true;
}

static void call_deinit(struct call *call)
{
	wrapper_deinit(&call->self);
	subprocess_deinit(&call->line);
	keep_plan_deinit(&call->keep);
	free(call->macro_list);
}

int main(int argc, char **argv)
{
	/* argv[0] lacks the folder if the wrapper was found on PATH. */
	const char *path = (const char *)getauxval(AT_EXECFN);
	_cleanup_free_ char *program = realpath(path, NULL);
	_cleanup_(call_deinit) struct call call = {.arguments = argv + (argc > 0)};

	if (!program || wrapper_init(&call.self, path) < 0) {
		log_message("%s works only through the links that 'profkeep cover' and 'profkeep "
			    "env' make for it",
			    path);
		return EXIT_NO_TOOL;
	}
	call.runtime = dirname(dirname(program));
	if (!rewrite(&call))
		return EXIT_NO_TOOL;

	uint64_t start_ns = build_log_now_ns();

	if ((call.keep.items || call.macro_list) && waiting_for_tool()) {
		keep_plan_carry_out(&call.keep, start_ns);
		rustc_finish(&call);
		return 0;
	}
	errno = ENOMEM;
	if (!call.line.failed)
		execvp(call.line.words[0], call.line.words);
	log_message("the wrapper %s cannot run %s: %s", path,
		    call.line.failed ? "its compiler" : call.line.words[0], strerror(errno));
	return EXIT_NO_TOOL;
}
