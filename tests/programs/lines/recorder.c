/*
 * main() and the recorder of the generated programs.
 *
 *   program INDEX SEED ENDING POSITION COMPANY    runs one program, and logs to INDEX.log
 *   program rehearse SEED...                      rehearses all, and logs to INDEX.rehearsal
 *
 * A program ends in the way ENDING at the first call that makes its log POSITION entries long.
 * COMPANY is what its children and threads do: "none" (it has no children), "finish" or "any".
 *
 * Only one process or thread of a program runs at a time. Each is an actor, with a log and a random
 * sequence of its own, so a parent's path does not depend on what becomes of its children.
 * tests/lines/ledger.py reads the logs.
 */
#include "recorder.h"

#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof(*(array)))
/* Single-stepping passes through these functions, and never ends in one. */
#define STEPPED_OVER __attribute__((section("stepped_over")))

enum {
	MAX_LOGS = 128,
	LOG_ENTRIES = 8191,
	/* Beyond this length of a log, every condition is false, and so every loop ends. */
	BUDGET = 120,
	MAX_DEPTH = 3,
	REHEARSALS = 6,
	TRAP_FLAG = 0x100,
	BROKEN = 99,
};

enum ending {
	FINISH,
	KILL,
	SEGV,
	ABORT,
	EXIT,
	QUICK_EXIT,
	EXEC,
	OWN_CALL,
	FAULT,
	OTHER_EXITS,
	OTHER_KILLS,
	IN_THREAD,
	LIVE,
	INSTRUCTION,
	HANDLER,
	PARK,
};

static const char *const ending_names[] = {
	"finish",      "kill",	    "segv",	"abort",       "exit",
	"_exit",       "exec",	    "own-call", "fault",       "other-exits",
	"other-kills", "in-thread", "live",	"instruction", "handler",
};

struct log {
	uint16_t has_finished;
	uint16_t slots[LOG_ENTRIES];
};

struct ledger {
	uint16_t log_count;
	struct log logs[MAX_LOGS];
};

struct actor {
	struct log *log;
	uint64_t random;
	enum ending ending;
	long position;
	int forks_left;
	int threads_left;
	bool is_vfork_child;
};

/* All that an actor puts aside while another runs in the same memory. */
struct context {
	struct actor actor;
	volatile unsigned short *cursor;
	volatile int *target;
	unsigned dice;
};

struct thread {
	int (*function)(int);
	int depth;
	bool is_parked;
	sem_t has_stopped;
};

extern int (*const programs[])(int);
extern const char stepped_over_start[] __asm__("__start_stepped_over");
extern const char stepped_over_end[] __asm__("__stop_stepped_over");

volatile unsigned short *cursor;
volatile int *target;
unsigned dice;

static struct ledger *ledger;
static struct actor self;
static struct context parent;
static struct thread *own_thread;
static bool others_finish;
static bool is_vforking;
static volatile int harmless;
static volatile int instructions_left = -1;

STEPPED_OVER static unsigned draw(unsigned count)
{
	self.random = self.random * 6364136223846793005U + 1442695040888963407U;
	return (self.random >> 33) % count;
}

static struct context save(void)
{
	return (struct context){self, cursor, target, dice};
}

static void restore(const struct context *context)
{
	self = context->actor;
	cursor = context->cursor;
	target = context->target;
	dice = context->dice;
}

static void begin_actor(uint64_t seed, int forks, int threads)
{
	if (ledger->log_count == MAX_LOGS)
		errx(BROKEN, "too many logs");
	self = (struct actor){.log = &ledger->logs[ledger->log_count++],
			      .random = seed * 0x9e3779b97f4a7c15U + 1,
			      .forks_left = forks,
			      .threads_left = threads};
	cursor = self.log->slots;
	target = &harmless;
	dice = draw(256);
}

/* The draws are the same whether or not they are used, to keep the rehearsal's path. */
static void draw_ending(const enum ending *endings, unsigned count)
{
	enum ending ending = endings[draw(count)];

	self.position = 1 + draw(1 + draw(40));
	self.ending = others_finish ? FINISH : ending;
}

static _Noreturn void park(void)
{
	for (;;)
		pause();
}

static void *end_from_other_thread(void *unused)
{
	(void)unused;
	if (self.ending == OTHER_KILLS)
		kill(getpid(), SIGKILL);
	exit(0);
}

void exec_in_library(void)
{
	execl("/bin/true", "true", NULL);
	err(BROKEN, "exec");
}

static void await_snapshot(void)
{
	char byte;

	dprintf(STDOUT_FILENO, "%d\n", getpid());
	if (read(STDIN_FILENO, &byte, 1) != 0)
		errx(BROKEN, "expected the end of the input");
}

#ifdef __x86_64__
static void on_trap(int number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	bool is_in_recorder = registers[REG_RIP] >= (greg_t)stepped_over_start &&
			      registers[REG_RIP] < (greg_t)stepped_over_end;

	(void)number;
	(void)info;
	registers[REG_EFL] |= TRAP_FLAG;
	if (is_in_recorder || instructions_left-- > 0)
		return;
	if (self.ending == HANDLER)
		_exit(0);
	/* SIGTERM is blocked here, so it arrives once the program's registers are back. */
	registers[REG_EFL] &= ~TRAP_FLAG;
	kill(getpid(), SIGTERM);
}

STEPPED_OVER static void start_stepping(void)
{
	struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO};

	sigaddset(&action.sa_mask, SIGTERM);
	sigaction(SIGTRAP, &action, NULL);
	instructions_left = (int)(self.random >> 40) % 24;
	__asm__ volatile("int3" ::: "memory");
}
#else
static void start_stepping(void)
{
	kill(getpid(), SIGKILL);
}
#endif

/* A child or thread must not inherit the single-stepping. */
STEPPED_OVER static void end_if_stepping(void)
{
	if (instructions_left >= 0)
		kill(getpid(), SIGKILL);
}

STEPPED_OVER static void end(void)
{
	pthread_t thread;

	self.position = LOG_ENTRIES;
	switch (self.ending) {
	case KILL:
		kill(getpid(), SIGKILL);
		park();
	case SEGV:
		target = NULL;
		*target = 1; // NOLINT(clang-analyzer-core.NullDereference)
		park();
	case ABORT:
		abort();
	case EXIT:
		exit(0);
	case QUICK_EXIT:
		_exit(0);
	case EXEC:
		exec_in_library();
		park();
	case FAULT:
		target = NULL;
		break;
	case OTHER_EXITS:
	case OTHER_KILLS:
		if (pthread_create(&thread, NULL, end_from_other_thread, NULL))
			errx(BROKEN, "no thread");
		park();
	case LIVE:
		await_snapshot();
		break;
	case INSTRUCTION:
	case HANDLER:
		start_stepping();
		break;
	case PARK:
		own_thread->is_parked = true;
		sem_post(&own_thread->has_stopped);
		park();
	default:
		break;
	}
}

STEPPED_OVER static long log_length(void)
{
	return cursor - self.log->slots;
}

STEPPED_OVER void step(int slot)
{
	if (log_length() > LOG_ENTRIES - BUDGET)
		errx(BROKEN, "the log is full");
	*cursor++ = slot;
	dice = draw(256);
	if (log_length() >= self.position && self.ending != OWN_CALL && self.ending != IN_THREAD)
		end();
}

STEPPED_OVER int value(int slot, int result)
{
	step(slot);
	return result;
}

STEPPED_OVER int pick(int slot, int count)
{
	int choice;

	step(slot);
	choice = (int)draw(count);
	*cursor++ = slot + 1 + choice;
	return choice;
}

STEPPED_OVER static bool decide(int slot, bool outcome)
{
	*cursor++ = outcome ? slot + 1 : slot + 2;
	return outcome;
}

STEPPED_OVER bool coin(int slot, int ignored)
{
	(void)ignored;
	step(slot);
	return decide(slot, draw(100) < 55 && log_length() < BUDGET);
}

STEPPED_OVER bool may_recurse(int slot, int depth)
{
	step(slot);
	return decide(slot, depth < MAX_DEPTH && draw(100) < 70 && log_length() < BUDGET);
}

STEPPED_OVER bool must_end(int slot)
{
	step(slot);
	return decide(slot, self.ending == OWN_CALL && log_length() >= self.position);
}

STEPPED_OVER static bool may_have_child(int slot, bool is_vfork)
{
	step(slot);
	if (!self.forks_left)
		return decide(slot, false);
	end_if_stepping();
	self.forks_left--;
	is_vforking = is_vfork;
	return decide(slot, true);
}

STEPPED_OVER bool may_fork(int slot)
{
	return may_have_child(slot, false);
}

STEPPED_OVER bool may_vfork(int slot)
{
	return may_have_child(slot, true);
}

static void begin_child(void)
{
	static const enum ending after_vfork[] = {FINISH, FINISH, KILL, QUICK_EXIT, EXEC, FAULT};
	static const enum ending after_fork[] = {FINISH,   FINISH, KILL,       SEGV,
						 ABORT,	   EXIT,   QUICK_EXIT, EXEC,
						 OWN_CALL, FAULT,  OTHER_KILLS};

	if (is_vforking) {
		parent = save();
		begin_actor(self.random, 0, 0);
		self.is_vfork_child = true;
		draw_ending(after_vfork, COUNT(after_vfork));
	} else {
		begin_actor(self.random, self.forks_left, 0);
		draw_ending(after_fork, COUNT(after_fork));
	}
}

STEPPED_OVER bool is_child(int slot, int pid)
{
	int status = 0;

	end_if_stepping();
	if (pid == 0)
		begin_child();
	if (pid > 0 && waitpid(pid, &status, 0) != pid)
		err(BROKEN, "waitpid");
	if (WIFEXITED(status) && WEXITSTATUS(status) == BROKEN)
		_exit(BROKEN);
	if (pid > 0 && self.is_vfork_child)
		restore(&parent);
	step(slot);
	return decide(slot, pid == 0);
}

int fork_in_library(void)
{
	volatile int pid = fork();

	return pid;
}

STEPPED_OVER int combine(int first, int second, int third)
{
	return first ^ second ^ third;
}

static void *run_thread(void *argument)
{
	struct thread *thread = argument;
	pid_t pid = getpid();

	thread->function(thread->depth);
	self.log->has_finished = true;
	if (getpid() != pid)
		exit(0);
	sem_post(&thread->has_stopped);
	return NULL;
}

STEPPED_OVER void in_thread(int slot, int (*function)(int), int depth)
{
	static const enum ending of_thread[] = {FINISH, PARK};
	static const enum ending of_process[] = {KILL, SEGV, ABORT, EXIT, QUICK_EXIT, EXEC, FAULT};
	struct thread thread = {.function = function, .depth = depth};
	struct context creator;
	pthread_t handle;
	bool ends_process;

	step(slot);
	if (!self.threads_left)
		return;
	end_if_stepping();
	self.threads_left--;
	ends_process = self.ending == IN_THREAD && log_length() >= self.position;
	creator = save();
	begin_actor(self.random, self.forks_left > 0, 0);
	draw_ending(of_thread, COUNT(of_thread));
	if (ends_process) {
		self.ending = of_process[draw(COUNT(of_process))];
		self.position = 1 + self.position % 4;
	}

	own_thread = &thread;
	sem_init(&thread.has_stopped, 0, 0);
	if (pthread_create(&handle, NULL, run_thread, &thread))
		errx(BROKEN, "no thread");
	sem_wait(&thread.has_stopped);
	if (!thread.is_parked)
		pthread_join(handle, NULL);
	own_thread = NULL;
	restore(&creator);
}

static void open_ledger(long index, const char *suffix)
{
	char name[64];
	int fd;

	snprintf(name, sizeof(name), "%ld.%s", index, suffix);
	fd = open(name, O_RDWR | O_CREAT | O_TRUNC, 0644);
	if (fd < 0 || ftruncate(fd, sizeof(*ledger)))
		err(BROKEN, "%s", name);
	ledger = mmap(NULL, sizeof(*ledger), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ledger == MAP_FAILED)
		err(BROKEN, "mmap");
	/* The file is sparse, and reading ahead would fill pages with its holes. */
	madvise(ledger, sizeof(*ledger), MADV_RANDOM);
	close(fd);
}

static void perform(long index)
{
	programs[index](0);
	end_if_stepping();
	self.log->has_finished = true;
}

/* The first log of each program has the path of its seed. The others try more of its lines. */
static void rehearse(char **seeds)
{
	others_finish = true;
	for (long index = 0; seeds[index]; index++) {
		open_ledger(index, "rehearsal");
		for (int round = 0; round < REHEARSALS; round++) {
			begin_actor(strtoull(seeds[index], NULL, 10) + round, 2, 2);
			perform(index);
		}
		munmap(ledger, sizeof(*ledger));
	}
}

static enum ending ending_named(const char *name)
{
	for (unsigned ending = 0; ending < COUNT(ending_names); ending++) {
		if (!strcmp(name, ending_names[ending]))
			return ending;
	}
	errx(BROKEN, "no ending is named %s", name);
}

int main(int argc, char **argv)
{
	long index;

	if (argc > 1 && !strcmp(argv[1], "rehearse")) {
		rehearse(argv + 2);
		return 0;
	}
	if (argc != 6)
		errx(BROKEN, "usage: program INDEX SEED ENDING POSITION COMPANY");
	index = strtol(argv[1], NULL, 10);
	open_ledger(index, "log");
	begin_actor(strtoull(argv[2], NULL, 10), strcmp(argv[5], "none") ? 2 : 0, 2);
	self.ending = ending_named(argv[3]);
	self.position = strtol(argv[4], NULL, 10);
	others_finish = strcmp(argv[5], "any") != 0;
	perform(index);
	return 0;
}
