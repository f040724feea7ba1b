/* Does what its argument names, and so leaves clang's --coverage in doubt. Link with --wrap=munmap.
 */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

int __real_munmap(void *address, size_t size);

static const char *step = "";

void hit(void)
{
}

/* clang's runtime calls this when it has rewritten its file. */
__attribute__((no_profile_instrument_function)) int __wrap_munmap(void *address, size_t size)
{
	if (!strcmp(step, "die-in-dump"))
		raise(SIGKILL);
	return __real_munmap(address, size);
}

/* By now clang's fork wrapper no longer resets the child. */
__attribute__((destructor)) static void fork_at_exit(void)
{
	if (strcmp(step, "fork-at-exit") != 0)
		return;
	if (fork() == 0)
		hit();
	else
		wait(NULL);
}

/* Makes the calls with which clang's runtime rewrites that file. */
static void map_own_file(void)
{
	int fd = open("program.gcda", O_RDWR);
	size_t size = lseek(fd, 0, SEEK_END);
	volatile char *content = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	content[0] = content[0];
	munmap((void *)content, size);
	close(fd);
}

int main(int argc, char **argv)
{
	step = argv[argc - 1];
	hit();
	if (!strcmp(step, "map"))
		map_own_file();
	return 0;
}
