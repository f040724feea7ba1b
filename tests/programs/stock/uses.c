/* Forks and executes, and uses the stock runtime in the one way that a macro chooses. */
#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

#ifdef __clang__
#define RESET __llvm_profile_reset_counters
#define DUMP __llvm_profile_dump
int __llvm_profile_merge_from_buffer(const char *profile, unsigned long long size);
char *__llvm_profile_begin_counters(void);
int DUMP(void);
#else
#define RESET __gcov_reset
#define DUMP __gcov_dump
void DUMP(void);
#endif
void RESET(void);

#define QUOTE(text) #text
#define NAME_OF(function) QUOTE(function)

#ifdef IN_TABLE
void (*table[])(void) = {NULL, RESET};
#endif
void (*volatile hook)(void);

static void handler(void)
{
	hook = NULL;
}

#ifdef LIKE_EXEC_WRAPPER
__attribute__((no_profile_instrument_function))
#endif
__attribute__((noinline)) void
use(int count, char **words)
{
	(void)count;
	(void)words;
	(void)handler;
#if defined(BY_CALL)
	RESET(); /* a tail call, when optimised */
#elif defined(BY_ADDRESS)
	hook = RESET;
#elif defined(IN_TABLE)
	table[count]();
#elif defined(BY_NAME)
	hook = (void (*)(void))dlsym(NULL, NAME_OF(RESET));
#elif defined(LIKE_EXEC_WRAPPER)
	DUMP();
	count = access(words[0], F_OK);
	RESET();
	words[count] = NULL;
#elif defined(BY_MERGE)
	__llvm_profile_merge_from_buffer(words[0], count);
#elif defined(BY_HAND)
	memset(__llvm_profile_begin_counters(), 0, count);
#elif defined(ONLY_DUMP)
	DUMP();
#elif defined(CHILD_HANDLER)
	pthread_atfork(NULL, NULL, handler);
#elif defined(PARENT_HANDLER)
	pthread_atfork(handler, handler, NULL);
#endif
}

int main(int count, char **words)
{
#ifndef NO_WRAPPERS
	if (count == 2 && fork() == 0)
		execv(words[1], words + 1);
	if (count == 3)
		execlp(words[1], words[1], words[2], NULL);
	if (count == 4)
		execle(words[1], words[1], NULL, words + 2);
#endif
	use(count, words);
	return 0;
}
