/* Reads a scenario's steps and hands each to the file that knows it. */
#include "interpreter.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct ledger *ledger;
char **header_words;

void require(bool condition, const char *what)
{
	if (condition)
		return;
	perror(what);
	if (ledger)
		__atomic_add_fetch(&ledger->failed_steps, 1, __ATOMIC_RELAXED);
	_exit(STEP_FAILED);
}

bool is(const char *word, const char *other)
{
	return strcmp(word, other) == 0;
}

const char *path_of(const char *folder, const char *name)
{
	static __thread char path[1024];

	snprintf(path, sizeof(path), "%s/%s/%s", header_words[1], folder, name);
	return path;
}

static struct step read_step(char **words)
{
	struct step step = {.next = words + 1};

	sscanf(*words, "%31[^:]:%63[^:]:%63[^:]:%63s", step.name, step.operands[0],
	       step.operands[1], step.operands[2]);
	if (!*step.next || !is(*step.next, "["))
		return step;
	step.block = ++step.next;
	for (int depth = 1; depth; step.next++)
		depth += is(*step.next, "[") - is(*step.next, "]");
	return step;
}

void run_steps(char **words)
{
	while (*words && !is(*words, "]") && !is(*words, "return")) {
		struct step step = read_step(words);

		if (is(step.name, "die"))
			die(step.operands[0]);
		require(module_step(&step) || thread_step(&step) || process_step(&step) ||
				surroundings_step(&step),
			step.name);
		words = step.next;
	}
}

static void map_ledger(const char *name)
{
	int fd = open(path_of(".", name), O_RDWR);
	void *mapping = mmap(NULL, sizeof(*ledger), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	require(mapping != MAP_FAILED, name);
	ledger = mapping;
	close(fd);
}

int interpret(int count, char **words)
{
	require(count >= HEADER_WORDS, "usage: program FOLDER SLOT LEDGER STEP...");
	header_words = words;
	map_ledger(words[3]);
	modules_start();
	surroundings_start();
	run_steps(words + HEADER_WORDS);
	return 0;
}
