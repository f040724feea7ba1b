/*
 * Counts 102 around a file of its own, which it handles as a stock runtime would handle a profile:
 * getpid, open, lock, read, map, write and close. Then it exits, or with a second argument is
 * killed.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

void hit(void)
{
}

int main(int argc, char **argv)
{
	char bytes[4096] = {0};

	hit();
	getpid();

	int fd = open(argv[1], O_RDWR | O_CREAT, 0666);

	if (lockf(fd, F_LOCK, 0) < 0 || read(fd, bytes, 1) < 0 ||
	    write(fd, bytes, sizeof(bytes)) < 0)
		return 1;

	volatile unsigned char *mapped = mmap(NULL, sizeof(bytes), PROT_READ, MAP_SHARED, fd, 0);

	for (int i = *mapped; i < 100; i++)
		hit();
	if (argc == 2) {
		munmap((void *)mapped, sizeof(bytes));
		close(fd);
	}
	hit();
	return argc == 2 ? 0 : raise(SIGKILL);
}
