/*
 * Wrappers for the calls that end a program without running its destructors, so that the stack can
 * be copied first, and for vfork(); see stack.h. They are weak, as those of process_wrap.c are.
 */
#include <stdarg.h>

#include "counters/stack.h"

#define WEAK __attribute__((weak))

/* How many arguments of execl() and its kin can be passed on as they came. */
#define LIST_WORDS 16
#define FOUR(words, at) (words)[at], (words)[(at) + 1], (words)[(at) + 2], (words)[(at) + 3]
#define LIST(words) FOUR(words, 0), FOUR(words, 4), FOUR(words, 8), FOUR(words, 12)

/* The link flags ask for this symbol, which makes the linker take this file from the archive. */
const char profkeep_end_anchor;

#define WRAP_EXIT(name)                                                                            \
	void __real_##name(int status);                                                            \
	WEAK void __wrap_##name(int status)                                                        \
	{                                                                                          \
		profkeep_stack_before_end(0);                                                      \
		__real_##name(status);                                                             \
	}

WRAP_EXIT(_exit)
WRAP_EXIT(_Exit)
WRAP_EXIT(quick_exit)

/* A vfork() child would overwrite a wrapper's frame, so this one jumps to the real function. */
__asm__(".pushsection .text\n"
	".balign 16\n"
	".weak __wrap_vfork\n"
	".hidden __wrap_vfork\n"
	".type __wrap_vfork, %function\n"
	"__wrap_vfork:\n"
	".cfi_startproc\n"
#ifdef __aarch64__
	"hint 34\n" /* bti c */
	"str x30, [sp, -16]!\n"
	".cfi_adjust_cfa_offset 16\n"
	".cfi_offset x30, -16\n"
	"bl profkeep_stack_note_guest\n"
	"ldr x30, [sp], 16\n"
	".cfi_adjust_cfa_offset -16\n"
	".cfi_restore x30\n"
	"b __real_vfork\n"
#else
	"endbr64\n"
	"push %rax\n"
	".cfi_adjust_cfa_offset 8\n"
	"call profkeep_stack_note_guest\n"
	"pop %rax\n"
	".cfi_adjust_cfa_offset -8\n"
	"jmp __real_vfork@PLT\n"
#endif
	".cfi_endproc\n"
	".size __wrap_vfork, . - __wrap_vfork\n"
	".popsection");

/* Gives the result of `call`, which returns only if the exec has failed. */
#define TRY_EXEC(call)                                                                             \
	({                                                                                         \
		profkeep_stack_before_end(SLOT_AT_EXEC);                                           \
		int result_ = (call);                                                              \
		profkeep_stack_after_failed_exec();                                                \
		result_;                                                                           \
	})

#define WRAP_EXEC(name, parameters, arguments)                                                     \
	int __real_##name parameters;                                                              \
	WEAK int __wrap_##name parameters                                                          \
	{                                                                                          \
		return TRY_EXEC(__real_##name arguments);                                          \
	}

typedef const char *const strings[];

WRAP_EXEC(execv, (const char *path, strings words), (path, words))
WRAP_EXEC(execvp, (const char *name, strings words), (name, words))
WRAP_EXEC(execve, (const char *path, strings words, strings variables), (path, words, variables))
WRAP_EXEC(execvpe, (const char *name, strings words, strings variables), (name, words, variables))
WRAP_EXEC(fexecve, (int fd, strings words, strings variables), (fd, words, variables))

int __real_execl(const char *path, const char *first, ...);
int __real_execlp(const char *name, const char *first, ...);
int __real_execle(const char *path, const char *first, ...);

enum list_call {
	EXECL,
	EXECLP,
	EXECLE,
};

/*
 * C cannot pass on a variable list. A short one is padded and goes to the same function, which the
 * program may have replaced. A long one goes to the function that takes an array.
 */
static int exec_list(enum list_call call, const char *path, const char *first, va_list rest)
{
	size_t count = call == EXECLE ? 2 : 1; /* with the NULL, and the environment after it */
	va_list copy;

	va_copy(copy, rest);
	for (const char *word = first; word; word = va_arg(copy, const char *))
		count++;
	va_end(copy);

	size_t size = count < LIST_WORDS ? LIST_WORDS : count;
	const char *words[size];

	words[0] = first;
	for (size_t i = 1; i < size; i++)
		words[i] = i < count ? va_arg(rest, const char *) : NULL;
	if (call == EXECL)
		return size == LIST_WORDS ? __real_execl(path, LIST(words))
					  : __real_execv(path, words);
	if (call == EXECLP)
		return size == LIST_WORDS ? __real_execlp(path, LIST(words))
					  : __real_execvp(path, words);
	if (size == LIST_WORDS)
		return __real_execle(path, LIST(words));
	return __real_execve(path, words, (const char *const *)words[count - 1]);
}

#define WRAP_EXEC_LIST(name, call)                                                                 \
	WEAK int __wrap_##name(const char *path, const char *first, ...)                           \
	{                                                                                          \
		va_list rest;                                                                      \
                                                                                                   \
		va_start(rest, first);                                                             \
		int result = TRY_EXEC(exec_list(call, path, first, rest));                         \
		va_end(rest);                                                                      \
		return result;                                                                     \
	}

WRAP_EXEC_LIST(execl, EXECL)
WRAP_EXEC_LIST(execlp, EXECLP)
WRAP_EXEC_LIST(execle, EXECLE)
