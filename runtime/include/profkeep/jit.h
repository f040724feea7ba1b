/*
 * Describes generated code to perf and gdb. Link with `pkg-config --libs profkeep-jit`.
 *
 * Open a session, and register each function before it runs. The session writes to the outputs that
 * are switched on: a perf map (names only), a jitdump (names, code, lines and unwind tables, for
 * `perf inject`), and gdb's list of generated code.
 *
 * Calls may come from any thread, but not from a signal handler. They preserve errno, and those
 * that return an int give 0 or a negative errno. A call copies what it is given before it returns.
 */
#ifndef PROFKEEP_JIT_H
#define PROFKEEP_JIT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* The flags. The quoted words set them too, in the environment variable PROFKEEP_JIT. */
#define PROFKEEP_JIT_MAP 1u   /* "map": /tmp/perf-PID.map */
#define PROFKEEP_JIT_DUMP 2u  /* "dump": DIRECTORY/profkeep-jit-XXXXXX/jit-PID.dump */
#define PROFKEEP_JIT_GDB 4u   /* "gdb": the GDB JIT interface */
#define PROFKEEP_JIT_PLAIN 8u /* "plain": write() each record; no mapping, no padding */

/* Anything larger is refused with -E2BIG. */
#define PROFKEEP_JIT_MAX_TEXT_BYTES (1u << 20) /* a function's or a file's name */
#define PROFKEEP_JIT_MAX_CODE_BYTES (1u << 30) /* a function, with its lines and .eh_frame */
#define PROFKEEP_JIT_MAX_INLINE_DEPTH 256      /* inlined calls within one another */

/*
 * Structures that start with `struct_size` may grow in later releases. Zero the structure, and then
 * set `struct_size` to its sizeof. An older library gives -ENOTSUP if a field that it does not know
 * is set.
 */
struct profkeep_jit_options {
	size_t struct_size;
	uint32_t flags;
	/* The process that runs the code; 0 for the caller. gdb works only for the caller. */
	int32_t pid;
	/*
	 * Where the jitdump goes. NULL for the first that works of $PROFKEEP_JIT_DIR, /tmp,
	 * /var/tmp and /dev/shm.
	 */
	const char *directory;
};

/* The source line of the code from `offset` up to the next entry's offset. */
struct profkeep_jit_line {
	uint32_t offset; /* from the function's address; never below the previous entry's */
	uint32_t line;
	const char *file; /* NULL for the previous entry's */
};

/*
 * A call that the compiler replaced by the callee's code. A callee in several pieces has an entry
 * for each. List them by address, each followed by the calls that were inlined into it, which
 * must lie within it.
 */
struct profkeep_jit_inline {
	uint32_t offset; /* of the callee's code, from the function's address */
	uint32_t size;
	uint32_t depth; /* 0 if the function itself makes the call, 1 if such a callee does... */
	uint32_t call_line;
	const char *call_file;
	const char *name; /* of the callee */
};

struct profkeep_jit_function {
	size_t struct_size;
	const char *name;
	uint64_t address; /* where it runs */
	uint64_t size;
	/* The rest is optional. */
	const void *code; /* where its bytes can be read, if not at `address` */
	const struct profkeep_jit_line *lines;
	size_t line_count;
	/*
	 * Unwind information in the format of .eh_frame. Give either one CIE and one FDE, whose
	 * address and length are ignored; or a whole section at its load address, from which the
	 * FDE that starts at `address` is used.
	 */
	const void *eh_frame;
	size_t eh_frame_size;
	uint64_t time_ns; /* CLOCK_MONOTONIC when the code appeared, if that was before this call */
	/* These need `lines`, which give the innermost callee's line for each address. */
	const struct profkeep_jit_inline *inlines;
	size_t inline_count;
};

/* With `perf inject`, stacks need this many bytes after a function's code to hold no other. */
#define PROFKEEP_JIT_UNWIND_ROOM(eh_frame_size) ((eh_frame_size) + 64)

struct profkeep_jit;
/* Names one registration, and is never 0. A handle that has been unregistered gives -ENOENT. */
typedef uint64_t profkeep_jit_handle;

/* Opens a session. `options` may be NULL, which leaves the choice of outputs to the environment. */
int profkeep_jit_open(const struct profkeep_jit_options *options, struct profkeep_jit **jit);
/* Unregisters what is left, and frees the session. The files stay, for perf. Accepts NULL. */
void profkeep_jit_close(struct profkeep_jit *jit);

/* The flags in force, so that a JIT can skip making what nothing will read. */
uint32_t profkeep_jit_flags(const struct profkeep_jit *jit);
/* Copies the jitdump's path. -ENOENT if there is no jitdump, -ERANGE if `size` is too small. */
int profkeep_jit_dump_path(struct profkeep_jit *jit, char *path, size_t size);

/* Registers a function. Call once the code is in place and before it runs. `handle` may be NULL. */
int profkeep_jit_register(struct profkeep_jit *jit, const struct profkeep_jit_function *function,
			  profkeep_jit_handle *handle);
/*
 * Registers all of the functions or none. Under gdb this is far faster than a call for each.
 * `handles` may be NULL.
 */
int profkeep_jit_register_batch(struct profkeep_jit *jit,
				const struct profkeep_jit_function *functions, size_t count,
				profkeep_jit_handle *handles);
/*
 * Registers a 64-bit ELF object: gdb gets all of it, and perf gets its function symbols. Its
 * sections must have their load addresses in sh_addr. -ENOEXEC if it is not a 64-bit ELF object,
 * -EBADMSG if it is damaged.
 */
int profkeep_jit_register_object(struct profkeep_jit *jit, const void *object, size_t size,
				 profkeep_jit_handle *handle);

/* Says that a function now runs at `address`. -ENOTSUP for the handle of an object. */
int profkeep_jit_move(struct profkeep_jit *jit, profkeep_jit_handle handle, uint64_t address);
/* Says that a function or an object is gone. After a failure the handle is still registered. */
int profkeep_jit_unregister(struct profkeep_jit *jit, profkeep_jit_handle handle);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
