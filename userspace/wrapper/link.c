#include "wrapper/link.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "wrapper/code_file.h"

/* What the inputs have. */
struct needs {
	unsigned counters;
	unsigned gcc_major, clang_major; /* of the parts with counters */
	bool has_llvm_runtime;		 /* rustc brings its own */
};

static void note_part(void *context, const struct code_part *part)
{
	struct needs *needs = context;

	/* A shared library has its own runtime. */
	if (part->is_linked)
		return;
	needs->counters |= part->counters;
	needs->has_llvm_runtime |= part->is_llvm_runtime;
	if (part->counters && part->gcc_major)
		needs->gcc_major = part->gcc_major;
	if (part->counters && part->clang_major)
		needs->clang_major = part->clang_major;
}

static void read_input(struct needs *needs, const char *path)
{
	const char *name = path_base_name(path);

	/* Rust's standard library is large, and the runtimes name the symbols that they serve. */
	if (text_starts_with(name, "libprofiler_builtins-"))
		needs->has_llvm_runtime = true;
	else if (!strstr(path, "/lib/rustlib/") && !text_starts_with(name, "libprofkeep"))
		code_file_visit(path, note_part, needs);
}

static void read_library(struct needs *needs, const char *folder, const char *name)
{
	_cleanup_free_ char *path = *name == ':' ? text_format("%s/%s", folder, name + 1)
						 : text_format("%s/lib%s.a", folder, name);

	/* The system's libraries have no counters. */
	if (path && !text_starts_with(folder, "/usr/lib") && !text_starts_with(folder, "/lib"))
		read_input(needs, path);
}

static struct needs read_inputs(const struct cc_line *line)
{
	const char *variable = getenv("LIBRARY_PATH");
	_cleanup_free_ char *search_path = variable ? strdup(variable) : NULL;
	char *rest = search_path;
	struct needs needs = {0};

	BUFFER_FOR_EACH_STRING(input, &line->inputs)
		read_input(&needs, input);
	BUFFER_FOR_EACH_STRING(folder, &line->library_folders)
		BUFFER_FOR_EACH_STRING(name, &line->libraries)
			read_library(&needs, folder, name);
	for (const char *folder; (folder = strsep(&rest, ":"));)
		BUFFER_FOR_EACH_STRING(name, &line->libraries)
			read_library(&needs, folder, name);
	return needs;
}

/* The path of the file `name` that comes with `compiler`, to free(); or NULL. */
static char *ask_for_file(const char *compiler, const char *name)
{
	_cleanup_free_ char *program = subprocess_find_program(compiler);
	_cleanup_free_ char *option = text_format("-print-file-name=%s", name);
	_cleanup_free_ char *path = program && option ? compiler_ask(program, option) : NULL;

	return path && *path == '/' ? TAKE_PTR(path) : NULL;
}

/* Whether a component of `path` is this version, as in .../gcc/x86_64-linux-gnu/12/libgcov.a. */
static bool is_of_version(const char *path, unsigned major)
{
	for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
		char *end;

		if (strtoul(slash + 1, &end, 10) == major && (*end == '/' || *end == '.'))
			return true;
	}
	return false;
}

/*
 * Finds the file `name` of that release of `family`, which is "gcc" or "clang", through the
 * compilers that may have built the objects. Returns a path to free(), or NULL.
 */
static char *find_compiler_file(const struct link *link, const char *family, unsigned major,
				const char *name)
{
	_cleanup_free_ char *versioned = text_format("%s-%u", family, major);
	const char *const compilers[] = {link->driver, getenv("CC"), getenv("CXX"),
					 versioned,    family,	     "cc"};

	for (size_t i = 0; i < ARRAY_SIZE(compilers); i++) {
		_cleanup_free_ char *path = compilers[i] ? ask_for_file(compilers[i], name) : NULL;

		if (path && is_of_version(path, major))
			return TAKE_PTR(path);
	}
	return NULL;
}

static void add_clang_runtime(const struct link *link, const struct needs *needs,
			      struct subprocess *flags)
{
	unsigned major = needs->clang_major ? needs->clang_major : link->compiler.major;
	bool is_drivers = link->compiler.family == COMPILER_CLANG && link->compiler.major == major;
	_cleanup_free_ char *path = NULL;
	_cleanup_free_ char *name = NULL;
	struct utsname system;

	/* The flag that asks for the runtime would also give this command's sources counters. */
	bool may_use_flag = !link->line->sources.size || link->counters & COUNTERS_LLVM;

	/* clang would put its runtime behind an explicit -lc. */
	if ((!is_drivers || !may_use_flag || link->line->traits & CC_NO_LIBRARIES) &&
	    uname(&system) == 0) {
		name = text_format("libclang_rt.profile-%s.a", system.machine);
		path = name ? find_compiler_file(link, "clang", major, name) : NULL;
		if (!path)
			path = find_compiler_file(link, "clang", major, "libclang_rt.profile.a");
	}
	if (path)
		subprocess_add(flags, "-Wl,%s", path);
	else if (link->compiler.family == COMPILER_CLANG && link->counters != COUNTERS_CLANG_GCOV)
		subprocess_add(flags, "-fprofile-instr-generate");
}

static void add_llvm(const struct link *link, const struct needs *needs, struct subprocess *flags)
{
	const char *runtime = link->runtime;
	bool has_gcov = needs->counters & COUNTERS_CLANG_GCOV;

	subprocess_add(flags, "-Wl,-u,__llvm_profile_runtime");
	if (has_gcov)
		subprocess_add(flags,
			       "-Wl,-L%s/profkeep,@%s/profkeep/clang-gcov.rsp,"
			       "%s/libprofkeep-clang-gcov.a",
			       runtime, runtime, runtime);
	else if (!(link->line->traits & CC_HAS_LLVM_FLAGS))
		subprocess_add(flags, "-Wl,@%s/profkeep/llvm.rsp,%s/libprofkeep-llvm.a", runtime,
			       runtime);
	if (has_gcov || !needs->has_llvm_runtime)
		add_clang_runtime(link, needs, flags);
}

/* The name of the linker that will run, as -fuse-ld has it; "" if that is not known. */
static const char *linker_of(const struct cc_line *line)
{
	static const char *const names[] = {"mold", "gold", "lld", "bfd"};
	_cleanup_free_ char *ld = line->linker ? NULL : subprocess_find_program("ld");
	_cleanup_free_ char *real = ld ? realpath(ld, NULL) : NULL;
	const char *named = line->linker ? line->linker : real;

	/* -B can put any linker in the place of ld, and so does `mold -run`. */
	if (!line->linker && (line->traits & CC_OWN_TOOLS || getenv("MOLD_PATH")))
		return "";
	for (size_t i = 0; named && i < ARRAY_SIZE(names); i++)
		if (strstr(path_base_name(named), names[i]))
			return names[i];
	return line->linker ? "" : "bfd";
}

/* Gives GCC's counters pages of their own, as runtime/gcov/gcc.specs.in does. */
static void add_gcc_layout(const struct link *link, const char *linker, struct subprocess *flags)
{
	if (!strcmp(linker, "bfd"))
		subprocess_add(flags, "-Wl,-dT,%s/profkeep/gcc.ld", link->runtime);
	else if (!strcmp(linker, "lld") && !(link->line->traits & CC_OWN_SCRIPT))
		subprocess_add(flags, "-Wl,-T,%s/profkeep/gcc.ld", link->runtime);
	else if (!strcmp(linker, "gold"))
		subprocess_add(flags,
			       "-Wl,--section-ordering-file=%s/profkeep/gcc.order,"
			       "--undefined=profkeep_gcov_is_in_bss",
			       link->runtime);
}

static void add_gcc(const struct link *link, const struct needs *needs, const char *linker,
		    struct subprocess *first, struct subprocess *flags)
{
	bool is_drivers = link->compiler.family == COMPILER_GCC &&
			  (!needs->gcc_major || needs->gcc_major == link->compiler.major);
	_cleanup_free_ char *path =
		is_drivers ? NULL : find_compiler_file(link, "gcc", needs->gcc_major, "libgcov.a");

	/* LLVM's runtime has functions of these names too, and the first archive wins. */
	if (needs->counters & COUNTERS_LLVM)
		subprocess_add(first, "-Wl,-u,__gcov_fork,-u,__gcov_dump,-u,__gcov_reset,%s",
			       path ? path : "-lgcov");
	if (link->line->traits & CC_HAS_GCC_FLAGS && !(link->line->traits & CC_NO_LIBRARIES))
		return;
	add_gcc_layout(link, linker, flags);
	subprocess_add(flags, "-Wl,@%s/profkeep/gcc.rsp", link->runtime);
	/* The archives call each other, so each is named twice. */
	for (int i = 0; i < 2; i++)
		subprocess_add(flags, "-Wl,%s/libprofkeep-gcc.a,%s", link->runtime,
			       path ? path : "-lgcov");
}

/* libtool passes -nostdlib, and then names the start files itself. */
static bool lacks_start_files(const struct cc_line *line)
{
	BUFFER_FOR_EACH_STRING(input, &line->inputs)
		if (text_starts_with(path_base_name(input), "crtbegin"))
			return false;
	return line->traits & CC_SHARED && line->traits & CC_NO_START_FILES;
}

/* A library's atexit() and pthread_atfork() need __dso_handle, which these define. */
static void add_start_files(const struct link *link, struct subprocess *flags)
{
	_cleanup_free_ char *begin = ask_for_file(link->driver, "crtbeginS.o");
	_cleanup_free_ char *end = ask_for_file(link->driver, "crtendS.o");

	if (begin && end)
		subprocess_add(flags, "-Wl,%s,%s", begin, end);
}

/* Nothing runs the constructors of such a program, so the link only needs their symbols. */
static void add_placeholders(const struct needs *needs, struct subprocess *flags)
{
	static const char *const gcc[] = {"__gcov_init", "__gcov_exit", "__gcov_merge_add"};

	for (size_t i = 0; needs->counters & COUNTERS_GCC && i < ARRAY_SIZE(gcc); i++)
		subprocess_add(flags, "-Wl,--defsym=%s=0", gcc[i]);
}

bool link_is_freestanding(const struct cc_line *line)
{
	return line->traits & CC_NO_LIBRARIES && !(line->traits & (CC_NAMES_LIBC | CC_SHARED));
}

void link_add_flags(const struct link *link, struct subprocess *first, struct subprocess *flags)
{
	const struct cc_line *line = link->line;
	struct needs needs = read_inputs(line);

	needs.counters |= link->counters;
	if (!needs.counters)
		return;
	if (link_is_freestanding(line)) {
		add_placeholders(&needs, flags);
		return;
	}

	const char *linker = linker_of(line);

	/* mold cannot gather the counters of --coverage. */
	if (needs.counters != COUNTERS_LLVM && !strcmp(linker, "mold") &&
	    !(line->traits & CC_NOT_FOR_BFD)) {
		linker = "bfd";
		subprocess_add(flags, "-fuse-ld=bfd");
	}
	if (needs.counters & (COUNTERS_LLVM | COUNTERS_CLANG_GCOV))
		add_llvm(link, &needs, flags);
	if (needs.counters & COUNTERS_GCC)
		add_gcc(link, &needs, linker, first, flags);
	if (lacks_start_files(line))
		add_start_files(link, flags);
	/* Of several flags that ask for its profile runtime, clang takes all but one for unused. */
	if (link->compiler.family == COMPILER_CLANG)
		subprocess_add(flags, "-Wno-unused-command-line-argument");
}
