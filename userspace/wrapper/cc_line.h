/* What a command line of gcc or clang asks for. */
#pragma once

#include "base/subprocess.h"

/* How far the compiler goes. An earlier stage wins over a later one. */
enum cc_stage {
	CC_LINK,
	CC_COMPILE,
	CC_PRECOMPILE, /* a header or a C++ module, which must get the flags of its users */
	CC_ASSEMBLY,   /* -S, and other output that is not an object */
	CC_QUERY,      /* -E, -M, --version, -print-* and so on */
};

enum cc_trait {
	CC_FOREIGN = 1 << 0,	   /* for another machine or word size */
	CC_NATIVE = 1 << 1,	   /* it names this machine as its target */
	CC_FREESTANDING = 1 << 2,  /* -ffreestanding */
	CC_NO_LIBRARIES = 1 << 3,  /* -nostdlib and its like */
	CC_NAMES_LIBC = 1 << 4,	   /* -lc */
	CC_PARTIAL_LINK = 1 << 5,  /* -r */
	CC_SHARED = 1 << 6,	   /* -shared */
	CC_STRICT = 1 << 7,	   /* -Werror, or -Werror=... */
	CC_GCOV = 1 << 8,	   /* --coverage */
	CC_LLVM_COVERAGE = 1 << 9, /* -fcoverage-mapping */
	CC_PGO_GENERATE = 1 << 10,
	CC_PGO_USE = 1 << 11,
	CC_NO_PROFILE = 1 << 12, /* it turns coverage off for this file */
	CC_LTO = 1 << 13,
	CC_NEEDS_LTO = 1 << 14,
	CC_OWN_SCRIPT = 1 << 15,     /* -T */
	CC_NOT_FOR_BFD = 1 << 16,    /* it has options that GNU ld lacks */
	CC_HAS_LLVM_FLAGS = 1 << 17, /* those of `profkeep flags`, for clang or rustc */
	CC_HAS_GCC_FLAGS = 1 << 18,
	CC_NO_FILE = 1 << 19, /* a source is standard input or a device */
	CC_NO_START_FILES = 1 << 20,
	CC_OWN_TOOLS = 1 << 21, /* -B */
};

struct cc_line {
	struct subprocess expanded; /* the words, with response files read in */
	enum cc_stage stage;
	unsigned traits;
	const char *output;	  /* NULL without -o */
	const char *optimization; /* what follows the last -O, or NULL */
	const char *linker;	  /* what follows -fuse-ld=, or NULL */
	bool has_debug_info;
	bool has_header;
	/* Words one after the other, each with its NUL. */
	struct buffer sources;			  /* of C and C++ */
	struct buffer inputs;			  /* all other files */
	struct buffer libraries, library_folders; /* what follows each -l and -L */
};

/* `arguments` ends with NULL. 0 or -ENOMEM. */
int cc_line_init(struct cc_line *line, char *const *arguments);
void cc_line_deinit(struct cc_line *line);

/* Whether a file of this name is C or C++ to a compiler. */
bool cc_is_source_name(const char *path);
