#include "cover/setup.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/installation.h"
#include "base/path.h"
#include "base/text.h"
#include "cover/cargo_config.h"
#include "cover/state.h"
#include "cover/walk.h"
#include "wrapper/compiler.h"
#include "wrapper/tool.h"
#include "wrapper/variables.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"
#define RUST_SEARCH_DEPTH 4

/* The variables and arguments that name a compiler. Rust's cc crate reads those with a target. */
#define COMPILER_SETTING                                                                           \
	"@(?(HOST_|TARGET_)@(CC|CXX)?(_*)|LD|CCLD|RUSTC|?(-D)CMAKE_@(C|CXX)_COMPILER?(:*))=*"

struct tools {
	struct wrapped_tool *items;
	size_t count, capacity;
};

static void tools_deinit(struct tools *tools)
{
	for (size_t i = 0; i < tools->count; i++) {
		free(tools->items[i].name);
		free(tools->items[i].real);
	}
	free(tools->items);
}

/* Adds the tool that the command `name` means, unless the name is taken. 0 or -ENOMEM. */
static int add_tool(struct tools *tools, const char *name)
{
	for (size_t i = 0; i < tools->count; i++)
		if (!strcmp(tools->items[i].name, name))
			return 0;

	_cleanup_free_ char *real = wrapper_find_real(name);
	_cleanup_free_ char *copy = strdup(name);

	if (!real)
		return 0;
	if (!copy || ARRAY_RESERVE(tools->items, tools->capacity, tools->count + 1) < 0)
		return -ENOMEM;
	tools->items[tools->count++] = (struct wrapped_tool){TAKE_PTR(copy), TAKE_PTR(real)};
	return 0;
}

/* Only a tool that is installed gets a wrapper, since builds look on PATH for what there is. */
static int list_tools(struct tools *tools, const char *path)
{
	_cleanup_free_ char *copy = strdup(path);
	char *rest = copy;

	for (const char *folder; (folder = strsep(&rest, ":"));) {
		_cleanup_(closedir_p) DIR *listing = opendir(folder);

		for (const struct dirent *entry; listing && (entry = readdir(listing));)
			if (tool_of(entry->d_name) != TOOL_NONE &&
			    add_tool(tools, entry->d_name) < 0)
				return -ENOMEM;
	}
	return copy ? 0 : -ENOMEM;
}

void setup_add_variable(struct setup *setup, const char *name, const char *value)
{
	buffer_bytes(&setup->variables, name, strlen(name));
	buffer_bytes(&setup->variables, "=", 1);
	buffer_string(&setup->variables, value);
}

static int wrap_path(struct setup *setup, struct error *error)
{
	const char *present = getenv("PATH");
	_cleanup_free_ char *rest =
		wrapper_remove_from_path(present ? present : DEFAULT_PATH, NULL);
	_cleanup_(tools_deinit) struct tools tools = {0};

	/* Tools are then found as they were before any earlier set-up. */
	if (!rest || setenv("PATH", rest, 1) < 0 || list_tools(&tools, rest) < 0)
		return error_no_memory(error);

	int r = wrapper_set_make(&setup->maker, tools.items, tools.count, &setup->bin, error);

	if (r < 0)
		return r;

	_cleanup_free_ char *path = text_format("%s:%s", setup->bin, rest);

	if (!path)
		return error_no_memory(error);
	setup_add_variable(setup, "PATH", path);
	return 0;
}

/* Appends `word`, or a wrapper for it if it is the path of a tool. PATH takes care of a name. */
static int wrap_word(const struct setup *setup, const char *word, struct buffer *out,
		     struct error *error)
{
	bool is_tool = strchr(word, '/') && *word != '-' && tool_of(word) != TOOL_NONE;
	_cleanup_free_ char *real = is_tool ? wrapper_find_real(word) : NULL;
	_cleanup_free_ char *wrapper = NULL;

	if (real) {
		int r = wrapper_make(&setup->maker, path_base_name(word), real, &wrapper, error);

		if (r < 0)
			return r;
		word = wrapper;
	}
	buffer_bytes(out, word, strlen(word));
	return 0;
}

/* Appends "NAME=value" with its NUL, where the value is a command such as "ccache /usr/bin/gcc". */
static int wrap_setting(const struct setup *setup, const char *setting, struct buffer *out,
			struct error *error)
{
	const char *at = strchr(setting, '=') + 1;

	buffer_bytes(out, setting, at - setting);
	while (*at) {
		size_t length = strcspn(at, " \t;"), gap = strspn(at + length, " \t;");
		_cleanup_free_ char *word = strndup(at, length);
		int r = word ? wrap_word(setup, word, out, error) : error_no_memory(error);

		if (r < 0)
			return r;
		buffer_bytes(out, at + length, gap);
		at += length + gap;
	}
	buffer_zeros(out, 1);
	return 0;
}

static bool names_compiler_by_path(const char *setting)
{
	return strchr(setting, '/') && fnmatch(COMPILER_SETTING, setting, FNM_EXTMATCH) == 0;
}

/* Points `variable` at a wrapper `name` for the program that it names now, or else `fallback`. */
static int wrap_variable(struct setup *setup, const char *variable, const char *name,
			 const char *fallback, struct error *error)
{
	const char *own = getenv(variable);
	const char *word = own && *own ? own : fallback;
	_cleanup_free_ char *real = word && *word ? wrapper_find_real(word) : NULL;
	_cleanup_free_ char *wrapper = NULL;

	if (!real && tool_of(name) != TOOL_CARGO)
		return 0;

	int r = wrapper_make(&setup->maker, name, real, &wrapper, error);

	if (r == 0)
		setup_add_variable(setup, variable, wrapper);
	return r;
}

static int wrap_variables(struct setup *setup, struct error *error)
{
	int r = wrap_variable(setup, CARGO_WRAPPER_VARIABLE, TOOL_CARGO_NAME,
			      getenv("CARGO_BUILD_" CARGO_WRAPPER_VARIABLE), error);

	if (r == 0)
		r = wrap_variable(setup, "RUSTDOC", "rustdoc", "rustdoc", error);
	for (char **entry = environ; r == 0 && *entry; entry++)
		if (names_compiler_by_path(*entry))
			r = wrap_setting(setup, *entry, &setup->variables, error);

	const char *disabled = getenv(CCACHE_DISABLE_VARIABLE);

	if (!disabled || !strcmp(disabled, CCACHE_DISABLE_VALUE))
		setup_add_variable(setup, CCACHE_DISABLE_VARIABLE, CCACHE_DISABLE_VALUE);
	return r;
}

static int stop_at_rust(void *context _unused_, const char *path)
{
	return text_ends_with(path, ".rs") ? -EEXIST : 0;
}

/* The major version of rustc's LLVM, if the project has Rust; or 0. */
static unsigned find_rust_llvm(const char *project)
{
	static const char label[] = "LLVM version: ";
	const char *chosen = getenv("RUSTC");
	_cleanup_free_ char *rustc = wrapper_find_real(chosen ? chosen : "rustc");

	if (!rustc || walk_project(project, RUST_SEARCH_DEPTH, stop_at_rust, NULL) != -EEXIST)
		return 0;

	_cleanup_free_ char *version = compiler_ask(rustc, "-vV");
	const char *found = version ? strstr(version, label) : NULL;

	return found ? strtoul(found + strlen(label), NULL, 10) : 0;
}

int setup_find_runtime(char **runtime, struct error *error)
{
	_cleanup_free_ char *prefix = installation_find_prefix("lib/" WRAPPER_PROGRAM);

	if (!prefix)
		return error_set(error, -ENOENT,
				 "cannot find lib/" WRAPPER_PROGRAM " beside this command; run it "
				 "from the build tree, or after 'make install'");
	if (strchr(prefix, ','))
		return error_set(error, -EINVAL,
				 "a compiler would split the path %s; install profkeep under one "
				 "without commas",
				 prefix);
	*runtime = text_format("%s/lib", prefix);
	return *runtime ? 0 : error_no_memory(error);
}

int setup_init(struct setup *setup, unsigned wrapper_flags, const char *project,
	       struct error *error)
{
	*setup = (struct setup){0};

	int r = setup_find_runtime(&setup->runtime, error);

	if (r == 0)
		r = state_find(&setup->state, error);
	if (r < 0)
		return r;
	setup->maker = (struct wrapper_maker){
		setup->state, setup->runtime, {wrapper_flags, find_rust_llvm(project)}};
	cargo_config_warn(project);
	r = wrap_path(setup, error);
	if (r == 0)
		r = wrap_variables(setup, error);
	return r == 0 && setup->variables.failed ? error_no_memory(error) : r;
}

void setup_deinit(struct setup *setup)
{
	free(setup->state);
	free(setup->runtime);
	free(setup->bin);
	buffer_deinit(&setup->variables);
	subprocess_deinit(&setup->command);
}

int setup_wrap_command(struct setup *setup, char *const *command, struct error *error)
{
	for (char *const *word = command; *word; word++) {
		_cleanup_(buffer_deinit) struct buffer wrapped = {0};
		int r = 0;

		if (names_compiler_by_path(*word))
			r = wrap_setting(setup, *word, &wrapped, error);
		else if (word == command)
			r = wrap_word(setup, *word, &wrapped, error);
		else
			buffer_string(&wrapped, *word);
		if (r < 0)
			return r;
		if (!buffer_zeros(&wrapped, 1))
			return error_no_memory(error);
		subprocess_add(&setup->command, "%s", (char *)wrapped.data);
	}
	return setup->command.failed ? error_no_memory(error) : 0;
}

unsigned setup_present_flags(void)
{
	const char *path = getenv("PATH");
	struct wrapper_settings settings = {0};

	free(wrapper_remove_from_path(path ? path : "", &settings));
	return settings.flags;
}
