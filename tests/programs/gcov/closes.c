/*
 * Calls hit() in the library that its argument names, and own_hit(), three times each. In between
 * it closes and reopens the library, and has a vfork() child search the path for a program.
 */
#include <dlfcn.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static void own_hit(void)
{
}

static void *hit_both(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	((void (*)(void))dlsym(library, "hit"))();
	own_hit();
	return library;
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 1;
	dlclose(hit_both(argv[1]));
	hit_both(argv[1]);
	if (vfork() == 0) { /* NOLINT: the exec in its parent's memory is the test */
		execlp("true", "true", NULL);
		_exit(1);
	}
	wait(NULL);
	hit_both(argv[1]);
	return raise(SIGKILL);
}
