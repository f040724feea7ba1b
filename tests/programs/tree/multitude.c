/* Makes as many processes, libraries or programs as the limits in docs/trust.md allow. */
#include <dlfcn.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "common.h"

static void (*library_hits[5000])(void);
static long library_count;

static void hit_everywhere(void)
{
	hit();
	for (long i = 0; i < library_count; i++)
		library_hits[i]();
}

/* loads FIRST LIBRARIES CHILDREN: loads ./FIRST.so and on. All children are alive at once. */
static void loads(void)
{
	int started[2], released[2];
	char path[32];

	for (; library_count < number_argument(3); library_count++) {
		snprintf(path, sizeof(path), "./%ld.so", number_argument(2) + library_count);

		void *library = dlopen(path, RTLD_NOW);

		CHECK(library);
		*(void **)&library_hits[library_count] = dlsym(library, "library_hit");
	}
	hit_everywhere();
	CHECK(pipe(started) == 0 && pipe(released) == 0);
	for (long i = 0; i < number_argument(4); i++) {
		pid_t child = fork();

		CHECK(child >= 0);
		if (child)
			continue;
		hit_everywhere();
		close(started[1]);
		close(released[1]);
		drain(released[0]);
		_exit(0);
	}
	close(started[1]);
	drain(started[0]);
	close(released[1]);
	wait_for_all();
	_exit(0);
}

/* conftests PROGRAM COUNT: copies the program, runs the copy and removes it, again and again. */
static void conftests(void)
{
	int original = open(arguments[2], O_RDONLY | O_CLOEXEC), status;

	for (long i = 0; i < number_argument(3); i++) {
		int copy = open("conftest", O_WRONLY | O_CREAT | O_EXCL, 0755);

		CHECK(sendfile(copy, original, &(off_t){0}, 1 << 30) > 0 && close(copy) == 0);
		if (fork() == 0) {
			execl("./conftest", "conftest", NULL);
			_exit(1);
		}
		CHECK(wait(&status) > 0 && status == 0 && unlink("conftest") == 0);
	}
}

/* turns FIRST SECOND COUNT: runs two programs in turn, each after copying it over the other. */
static void turns(void)
{
	int status;

	for (long i = 0; i < 2 * number_argument(4); i++) {
		int original = open(arguments[2 + i % 2], O_RDONLY);
		int copy = open("turn", O_WRONLY | O_CREAT, 0755);

		CHECK(sendfile(copy, original, NULL, 1 << 30) > 0);
		CHECK(close(copy) == 0 && close(original) == 0);
		if (vfork() == 0) {
			execl("./turn", "turn", NULL);
			_exit(1);
		}
		CHECK(wait(&status) > 0 && status == 0);
	}
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(loads), SCENARIO(conftests), SCENARIO(turns), {0}};

	(void)argc;
	return run_scenario(scenarios, argv);
}
