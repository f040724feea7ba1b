/* Uses the JIT library in one way or another, and prints "map PATH" for each perf map it makes. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "scene.h"

static void tell_map(void)
{
	printf("map %s\n", map_path());
}

static void records(void)
{
	struct profkeep_jit *jit = open_jit(FILES | PROFKEEP_JIT_GDB);
	struct profkeep_jit_function batch[] = {pretend_in_full("high", 0x30020),
						pretend_in_full("low", 0x30000)};
	static char name[100001], code[700000];
	struct profkeep_jit_function large = pretend(memset(name, 'n', 100000), 0x100000);
	profkeep_jit_handle first, second, handles[2];

	errno = EDOM;
	OK(add(jit, "first", 0x10000, &first));
	OK(add(jit, "a\n1 1 forged", 0x11000, NULL));
	OK(add(jit, "f", 0x12000, NULL));
	OK(profkeep_jit_move(jit, first, 0x20000));
	OK(profkeep_jit_register_batch(jit, batch, COUNT(batch), handles));
	OK(profkeep_jit_move(jit, handles[0], 0x40000));
	large.code = memset(code, 0xcc, sizeof(code));
	large.size = sizeof(code);
	OK(profkeep_jit_register(jit, &large, NULL));
	OK(profkeep_jit_unregister(jit, first));
	OK(add(jit, "first", 0x20000, &second));
	EXPECT(profkeep_jit_unregister(jit, first), -ENOENT);
	EXPECT(profkeep_jit_move(jit, first, 0x50000), -ENOENT);
	OK(profkeep_jit_unregister(jit, second));
	profkeep_jit_close(jit);
	EXPECT(errno, EDOM);
}

static void misuse(void)
{
	struct profkeep_jit *jit = open_jit(FILES | PROFKEEP_JIT_GDB), *other = NULL;
	struct profkeep_jit_line backwards[] = {{4, 1, "f"}, {0, 2, "f"}}, no_file = {0, 1, NULL};
	struct profkeep_jit_function good = pretend("good", 0x1000), bad[9];
	static char long_name[PROFKEEP_JIT_MAX_TEXT_BYTES + 2];
	const int wanted[COUNT(bad)] = {EINVAL, EINVAL, EINVAL,	 EINVAL, EINVAL,
					EINVAL, E2BIG,	EBADMSG, E2BIG};
	struct {
		struct profkeep_jit_function known;
		uint64_t newer;
	} future = {good, 1};

	for (size_t i = 0; i < COUNT(bad); i++)
		bad[i] = pretend_in_full("bad", 0x2000);
	bad[0].struct_size = 0;
	bad[1].name = NULL;
	bad[2].size = 0;
	bad[3].address = UINT64_MAX;
	bad[4].lines = backwards;
	bad[4].line_count = COUNT(backwards);
	bad[5].lines = &no_file;
	bad[5].line_count = 1;
	bad[6].size = PROFKEEP_JIT_MAX_CODE_BYTES + 1;
	bad[7].eh_frame_size--;
	bad[8].name = memset(long_name, 'x', sizeof(long_name) - 1);
	for (size_t i = 0; i < COUNT(bad); i++) {
		struct profkeep_jit_function both[] = {good, bad[i]};

		EXPECT(profkeep_jit_register(jit, &bad[i], NULL), -wanted[i]);
		EXPECT(profkeep_jit_register_batch(jit, both, 2, NULL), -wanted[i]);
	}
	future.known.struct_size = sizeof(future);
	EXPECT(profkeep_jit_register(jit, &future.known, NULL), -ENOTSUP);
	future.newer = 0;
	OK(profkeep_jit_register(jit, &future.known, NULL));
	EXPECT(profkeep_jit_register(NULL, &good, NULL), -EINVAL);
	EXPECT(profkeep_jit_register(jit, NULL, NULL), -EINVAL);
	EXPECT(profkeep_jit_register_object(jit, long_name, 100, NULL), -ENOEXEC);
	EXPECT(profkeep_jit_unregister(jit, 0), -ENOENT);
	EXPECT(profkeep_jit_unregister(jit, UINT64_MAX), -ENOENT);
	EXPECT(profkeep_jit_dump_path(jit, long_name, 4), -ERANGE);
	EXPECT(try_open(1 << 20, NULL, &other), -ENOTSUP);
	EXPECT(try_open(PROFKEEP_JIT_DUMP, "missing", &other), -ENOENT);
	TRUE(!other);
}

static void refuse_inlines(struct profkeep_jit *jit, const struct profkeep_jit_inline *calls,
			   size_t count, int error)
{
	struct profkeep_jit_function function = pretend_in_full("bad", 0x2000);

	function.inlines = calls;
	function.inline_count = count;
	EXPECT(profkeep_jit_register(jit, &function, NULL), -error);
}

static void inlines(void)
{
	/* Each may not follow the first call of pretend_with_inlines(), from offset 4 to 16. */
	static const struct profkeep_jit_inline bad[] = {
		{16, 4, 0, 1, "f", "past the end"},
		{16, UINT32_MAX, 0, 1, "f", "wraps around"},
		{15, 2, 0, 1, "f", "overlaps"},
		{0, 2, 0, 1, "f", "out of order"},
		{3, 2, 1, 1, "f", "before its caller"},
		{15, 2, 1, 1, "f", "after its caller"},
		{4, 2, 2, 1, "f", "has no caller"},
		{16, 0, 0, 1, "f", "empty"},
		{16, 1, 0, UINT32_MAX, "f", "negative line"},
		{16, 1, 0, 1, NULL, "no file"},
		{16, 1, 0, 1, "f", ""},
		{16, 1, 0, 1, "f", NULL},
	};
	static struct profkeep_jit_inline deep[PROFKEEP_JIT_MAX_INLINE_DEPTH + 1];
	struct profkeep_jit *jit = open_jit(FILES | PROFKEEP_JIT_GDB);
	struct profkeep_jit_function function = pretend_with_inlines("good", 0x1000);
	profkeep_jit_handle handle;

	for (size_t i = 0; i < COUNT(bad); i++)
		refuse_inlines(jit, (struct profkeep_jit_inline[]){function.inlines[0], bad[i]}, 2,
			       EINVAL);
	refuse_inlines(jit, NULL, 1, EINVAL);
	for (size_t i = 0; i < COUNT(deep); i++)
		deep[i] = (struct profkeep_jit_inline){0, 1, i, 1, "f", "deep"};
	refuse_inlines(jit, deep, COUNT(deep), E2BIG);
	OK(profkeep_jit_register(jit, &function, &handle));
	OK(profkeep_jit_move(jit, handle, 0x3000));

	/* A caller that was built before there were inlines has other data where they would be. */
	function.name = "old";
	function.struct_size = offsetof(struct profkeep_jit_function, inlines);
	EXPECT(function.struct_size, 80);
	OK(profkeep_jit_register(jit, &function, NULL));
	function.struct_size = sizeof(function);
	function.line_count = 0;
	EXPECT(profkeep_jit_register(jit, &function, NULL), -EINVAL);
}

static void environment(void)
{
	struct profkeep_jit *jit;

	OK(profkeep_jit_open(NULL, &jit));
	OK(add(jit, "function", 0x1000, NULL));
	printf("flags %u\n", profkeep_jit_flags(jit));
}

static void object(void)
{
	struct profkeep_jit *jit = open_jit(PROFKEEP_JIT_MAP | PROFKEEP_JIT_GDB);
	profkeep_jit_handle handle;
	size_t size;
	void *content = read_whole(arguments[0], &size);

	EXPECT(profkeep_jit_register_object(jit, content, size - 1, NULL), -EBADMSG);
	OK(profkeep_jit_register_object(jit, content, size, &handle));
	free(content);
	EXPECT(profkeep_jit_move(jit, handle, 0x1000), -ENOTSUP);
	OK(profkeep_jit_unregister(jit, handle));
}

static void family(void)
{
	struct profkeep_jit *jit = open_jit(FILES);
	struct profkeep_jit_function inherited = pretend_with_inlines("inherited", 0x1000);
	profkeep_jit_handle freed, moved;

	OK(profkeep_jit_register(jit, &inherited, NULL));
	OK(add(jit, "freed", 0x2000, &freed));
	OK(add(jit, "moved", 0x3000, &moved));
	OK(profkeep_jit_unregister(jit, freed));
	OK(profkeep_jit_move(jit, moved, 0x4000));

	pid_t child =
		strcmp(arguments[0], "clone") ? fork() : syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

	if (!child) {
		tell_map();
		OK(add(jit, "child", 0x5000, NULL));
		OK(profkeep_jit_move(jit, moved, 0x6000));
		profkeep_jit_close(jit);
		_exit(0);
	}
	await_success(child);
	OK(add(jit, "parent", 0x7000, NULL));
}

/* Registers a function with the first argument for a name, and executes the rest, if any. */
static void relay(void)
{
	OK(add(open_jit(FILES), arguments[0], arguments[1] ? 0x1000 : 0x2000, NULL));
	if (arguments[1])
		OK(execv(arguments[1], arguments + 1));
}

/* Takes turns with a second user, and with a runtime that opens the map with this mode midway. */
static void company(void)
{
	struct profkeep_jit *one = open_jit(FILES), *two = open_jit(FILES);
	FILE *theirs = NULL;

	for (unsigned i = 0; i < 3000; i++) {
		uint64_t address = 0x100000 + i * 0x100;

		OK(add(one, "one", address, NULL));
		OK(add(two, "two", address + 0x20, NULL));
		if (i == 1000)
			TRUE(theirs = fopen(map_path(), arguments[0]));
		if (theirs) {
			fprintf(theirs, "%lx 10 theirs\n", (unsigned long)address + 0x40);
			OK(fflush(theirs));
		}
	}
}

static void open_files(void)
{
	struct profkeep_jit *jit = NULL;
	int r = try_open(FILES, arguments[0], &jit);

	if (r == 0)
		r = add(jit, "function", 0x1000, NULL);
	printf("result %d\n", r);
}

/* Makes the map a link of some kind to "victim", or a FIFO, or an earlier process's file. */
static void planted(void)
{
	unlink(map_path());
	if (!strcmp(arguments[0], "symlink")) {
		OK(symlink(arguments[1], map_path()));
	} else if (!strcmp(arguments[0], "link")) {
		OK(link(arguments[1], map_path()));
	} else if (!strcmp(arguments[0], "fifo")) {
		OK(mkfifo(map_path(), 0600));
	} else {
		OK(rename(arguments[1], map_path()));
	}
	arguments += 2;
	open_files();
}

/* Goes on until there is no room, and a while after. */
static void fill(void)
{
	struct profkeep_jit *jit = open_jit(0);
	struct rlimit limit = {50001, 50001};
	unsigned count = 0;
	int r;

	if (arguments[0])
		OK(setrlimit(RLIMIT_FSIZE, &limit));
	while (!(r = add(jit, "some_function", 0x100000 + count * 0x20, NULL)))
		count++;
	for (int i = 0; i < 10; i++)
		TRUE(add(jit, "some_function", 0x1000, NULL) < 0);
	printf("result %d\ncount %u\n", r, count);
}

/* As a daemon does, and then opens files that get the same numbers. */
static void lose_descriptors(void)
{
	struct profkeep_jit *jit = open_jit(FILES);

	for (int fd = 3; fd < 32; fd++) {
		close(fd);
		EXPECT(open("victim", O_RDWR), fd);
	}
	for (unsigned i = 0; i < 1000; i++)
		OK(add(jit, "function", 0x1000 + i * 0x20, NULL));
	profkeep_jit_close(jit);
	for (int fd = 3; fd < 32; fd++)
		OK(close(fd));
}

/* Keeps the number of calls that have returned in a file, until it is killed. */
static void endless(void)
{
	struct profkeep_jit *jit = open_jit(FILES);
	int fd = open(arguments[0], O_WRONLY);

	puts("ready");
	for (uint64_t count = 1; count < 20000; count++) {
		struct profkeep_jit_function function =
			pretend_in_full("a_function_with_quite_a_long_name", count << 12);

		OK(profkeep_jit_register(jit, &function, NULL));
		EXPECT(pwrite(fd, &count, sizeof(count), 0), sizeof(count));
	}
	pause();
}

static void *churn(void *jit)
{
	for (unsigned i = 0; i < 200; i++) {
		struct profkeep_jit_function batch[] = {
			pretend_in_full("shared", 0x1000 + i % 4 * 32), pretend("shared", 0x2000)};
		profkeep_jit_handle handles[2];

		OK(profkeep_jit_register_batch(jit, batch, 2, handles));
		OK(profkeep_jit_move(jit, handles[1], 0x1000));
		OK(profkeep_jit_unregister(jit, handles[0]));
		OK(profkeep_jit_unregister(jit, handles[1]));
		EXPECT(profkeep_jit_unregister(jit, handles[0]), -ENOENT);
	}
	return NULL;
}

static void threads(void)
{
	struct profkeep_jit *jits[] = {open_jit(FILES | PROFKEEP_JIT_GDB),
				       open_jit(FILES | PROFKEEP_JIT_GDB)};
	pthread_t workers[8];

	for (size_t i = 0; i < COUNT(workers); i++)
		OK(pthread_create(&workers[i], NULL, churn, jits[i % 2]));
	for (int forks = arguments[0] ? 5 : 0; forks; forks--) {
		pid_t child = fork();

		if (!child) {
			tell_map();
			_exit(add(jits[0], "child", 0x9000, NULL) < 0);
		}
		await_success(child);
	}
	for (size_t i = 0; i < COUNT(workers); i++)
		OK(pthread_join(workers[i], NULL));
	profkeep_jit_close(jits[0]);
	profkeep_jit_close(jits[1]);
}

static void *register_while_cancelled(void *jit)
{
	pthread_cancel(pthread_self());
	OK(add(jit, "cancelled", 0x1000, NULL));
	pthread_testcancel();
	return NULL;
}

static void cancel(void)
{
	struct profkeep_jit *jit = open_jit(FILES);
	pthread_t thread;
	void *result;

	OK(pthread_create(&thread, NULL, register_while_cancelled, jit));
	OK(pthread_join(thread, &result));
	TRUE(result == PTHREAD_CANCELED);
	OK(add(jit, "after", 0x2000, NULL));
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{"records", records}, {"misuse", misuse},   {"environment", environment},
		{"object", object},   {"family", family},   {"relay", relay},
		{"company", company}, {"open", open_files}, {"planted", planted},
		{"fill", fill},	      {"endless", endless}, {"lose-descriptors", lose_descriptors},
		{"threads", threads}, {"cancel", cancel},   {"inlines", inlines},
	};

	setvbuf(stdout, NULL, _IOLBF, 0);
	tell_map();
	return play_scene(scenes, COUNT(scenes), argc, argv);
}
