#include "wrapper/cc_line.h"

#include <errno.h>
#include <fcntl.h>
#include <libiberty/libiberty.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "wrapper/compiler.h"

#define MAX_RESPONSE_BYTES (64 << 20)
#define MAX_RESPONSE_DEPTH 16

/*
 * Whether `word` is in `list`, where a space follows each entry. An entry that ends with a star
 * stands for all words that begin so.
 */
static bool is_among(const char *word, const char *list)
{
	for (const char *end; (end = strchr(list, ' ')); list = end + 1) {
		bool is_prefix = end[-1] == '*';
		size_t length = end - list - is_prefix;

		if (!strncmp(word, list, length) && (is_prefix || !word[length]))
			return true;
	}
	return false;
}

static const char OPTIONS_WITH_VALUE[] =
	"-o -x -l -L -I -D -U -B -T -A -F -e -u -z -MF -MT -MQ -MJ -include -include-pch -imacros "
	"-isystem -iquote -idirafter -iprefix -iwithprefix -iwithprefixbefore -isysroot -imultilib "
	"-ivfsoverlay -cxx-isystem -Xlinker -Xassembler -Xpreprocessor -Xclang -Xanalyzer -mllvm "
	"-target -arch -aux-info -dumpbase -dumpbase-ext -dumpdir -specs -wrapper -rpath --param "
	"--sysroot --output --config --serialize-diagnostics -resource-dir -gcc-toolchain ";

static const struct {
	enum cc_stage stage;
	const char *options;
} STAGES[] = {
	{CC_QUERY, "-E -M -MM -### -cc1 -cc1as --version --help* --target-help -print-* --print-* "
		   "-dumpversion -dumpfullversion -dumpmachine -dumpspecs "},
	{CC_ASSEMBLY, "-S -fsyntax-only -emit-llvm -emit-ast --analyze "},
	{CC_PRECOMPILE, "--precompile -fmodule-header* "},
	{CC_COMPILE, "-c "},
};

static const struct {
	enum cc_trait trait;
	const char *options;
} TRAITS[] = {
	{CC_FOREIGN, "-m16 -m32 -mx32 -mabi=ilp32 "},
	{CC_FREESTANDING, "-ffreestanding -mcmodel=kernel "},
	{CC_NO_LIBRARIES, "-nostdlib -nodefaultlibs -nolibc --no-standard-libraries "},
	{CC_NO_START_FILES, "-nostdlib -nostartfiles "},
	{CC_NAMES_LIBC, "-lc "},
	{CC_PARTIAL_LINK, "-r "},
	{CC_SHARED, "-shared "},
	{CC_STRICT, "-Werror* "},
	{CC_GCOV, "--coverage -coverage -fprofile-arcs -ftest-coverage "},
	{CC_LLVM_COVERAGE, "-fcoverage-mapping "},
	{CC_PGO_GENERATE, "-fprofile-generate* -fcs-profile-generate* "},
	{CC_PGO_USE, "-fprofile-use* -fprofile-instr-use* "},
	{CC_NO_PROFILE, "-fno-profile-arcs -fno-test-coverage -fno-profile-instr-generate "
			"-fno-coverage-mapping "},
	{CC_LTO, "-flto -flto=* "},
	{CC_NEEDS_LTO, "-fsanitize=cfi* -fwhole-program* -fvirtual-function-elimination "},
	{CC_OWN_SCRIPT, "-T* "},
	{CC_OWN_TOOLS, "-B* "},
	{CC_NO_FILE, "- /dev/null /dev/stdin /dev/fd/* /proc/self/* "},
};

/* A response file that cannot be read stays as a word, as it does for the compiler. */
static void expand(struct subprocess *out, char *const *words, int depth)
{
	for (; *words; words++) {
		_cleanup_(buffer_deinit) struct buffer text = {0};
		char **inner = NULL;

		if (**words == '@' && depth < MAX_RESPONSE_DEPTH &&
		    file_read(AT_FDCWD, *words + 1, MAX_RESPONSE_BYTES, &text) == 0)
			inner = buildargv((char *)text.data);
		if (inner)
			expand(out, inner, depth + 1);
		else
			subprocess_add(out, "%s", *words);
		freeargv(inner);
	}
}

static bool has_suffix_among(const char *path, const char *suffixes)
{
	const char *dot = strrchr(path, '.');

	return dot && is_among(dot + 1, suffixes);
}

bool cc_is_source_name(const char *path)
{
	return has_suffix_among(path, "c cc cp cpp cxx c++ C CPP i ii cppm ixx ccm cxxm ");
}

/* `language` is that of the latest -x, or NULL. */
static void take_file(struct cc_line *line, const char *path, const char *language)
{
	bool is_header = language ? text_ends_with(language, "-header")
				  : has_suffix_among(path, "h hh hp hpp hxx h++ H HPP tcc ");
	bool is_source = language
				 ? is_among(language, "c c++ c++-module cpp-output c++-cpp-output ")
				 : cc_is_source_name(path);

	/* A Makefile may pass all of a program's prerequisites, its headers among them. */
	if (is_header)
		line->has_header = true;
	else
		buffer_string(is_source ? &line->sources : &line->inputs, path);
}

static void take_linker_option(struct cc_line *line, const char *option)
{
	if (is_among(option, "-r -i -Ur --relocatable "))
		line->traits |= CC_PARTIAL_LINK;
	else if (is_among(option, "-T* --script* "))
		line->traits |= CC_OWN_SCRIPT;
	else if (is_among(option, "--icf* --gdb-index --thread* --color-diagnostics* "))
		line->traits |= CC_NOT_FOR_BFD;
	else if (text_ends_with(option, "/profkeep/llvm.rsp"))
		line->traits |= CC_HAS_LLVM_FLAGS;
	else if (text_starts_with(option, "-l"))
		buffer_string(&line->libraries, option + 2);
	else if (has_suffix_among(option, "a o rlib "))
		buffer_string(&line->inputs, option);
}

static void take_linker_options(struct cc_line *line, const char *list)
{
	_cleanup_free_ char *copy = strdup(list);
	char *rest = copy;

	for (char *option; (option = strsep(&rest, ","));)
		take_linker_option(line, option);
}

/* The value of the option `name`, joined to `word` or in `next`; NULL if `word` is another. */
static const char *value_of(const char *word, const char *next, const char *name)
{
	if (!text_starts_with(word, name))
		return NULL;
	return next ? next : word + strlen(name);
}

/* `next` is the following word if that is the option's value, and otherwise NULL. */
static void take_option(struct cc_line *line, const char *word, const char *next)
{
	const char *value;

	if ((value = value_of(word, next, "-o")) || (value = value_of(word, next, "--output")))
		line->output = value + (!next && word[1] == '-' && *value == '=');
	else if ((value = value_of(word, next, "-l")))
		buffer_string(&line->libraries, value);
	else if ((value = value_of(word, next, "-L")))
		buffer_string(&line->library_folders, value);
	else if ((value = value_of(word, next, "-O")))
		line->optimization = value;
	else if ((value = value_of(word, next, "-fuse-ld=")) ||
		 (value = value_of(word, next, "--ld-path=")))
		line->linker = value;
	else if ((value = value_of(word, next, "-Wl,")) ||
		 (value = value_of(word, next, "-Xlinker")))
		take_linker_options(line, value);
	else if ((value = value_of(word, next, "-target")) ||
		 (value = value_of(word, next, "--target=")))
		line->traits |= compiler_is_native_target(value) ? CC_NATIVE : CC_FOREIGN;
	else if (text_ends_with(next ? next : word, "/profkeep/gcc.specs"))
		line->traits |= CC_HAS_GCC_FLAGS;
	else if (is_among(word, "-g0 -g1 -ggdb0 -ggdb1 -gline-tables-only -gmlt "))
		line->has_debug_info = false;
	else if (is_among(word, "-g -g2 -g3 -ggdb* "))
		line->has_debug_info = true;
}

static void take_flags(struct cc_line *line, const char *word)
{
	for (size_t i = 0; i < ARRAY_SIZE(STAGES); i++)
		if (is_among(word, STAGES[i].options))
			line->stage = MAX(line->stage, STAGES[i].stage);
	for (size_t i = 0; i < ARRAY_SIZE(TRAITS); i++)
		if (is_among(word, TRAITS[i].options))
			line->traits |= TRAITS[i].trait;
}

int cc_line_init(struct cc_line *line, char *const *arguments)
{
	const char *language = NULL;

	*line = (struct cc_line){0};
	expand(&line->expanded, arguments, 0);
	for (size_t i = 0; !line->expanded.failed && i < line->expanded.word_count; i++) {
		const char *word = line->expanded.words[i], *next = NULL;

		if (is_among(word, OPTIONS_WITH_VALUE) && !(next = line->expanded.words[++i]))
			line->stage = CC_QUERY; /* the compiler will complain */
		take_flags(line, word);
		if (*word != '-' || !word[1]) {
			take_file(line, word, language);
		} else if (text_starts_with(word, "-x")) {
			language = value_of(word, next, "-x");
			language = strcmp(language, "none") ? language : NULL;
		} else {
			take_option(line, word, next);
		}
	}
	if (!line->sources.size && !line->inputs.size && !line->libraries.size)
		line->stage = MAX(line->stage, line->has_header ? CC_PRECOMPILE : CC_QUERY);
	if (line->expanded.failed || line->sources.failed || line->inputs.failed ||
	    line->libraries.failed || line->library_folders.failed)
		return -ENOMEM;
	return 0;
}

void cc_line_deinit(struct cc_line *line)
{
	subprocess_deinit(&line->expanded);
	buffer_deinit(&line->sources);
	buffer_deinit(&line->inputs);
	buffer_deinit(&line->libraries);
	buffer_deinit(&line->library_folders);
}
