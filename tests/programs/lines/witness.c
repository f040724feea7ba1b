/* Shares the marks of test_death_tests.py with every process, through the file WITNESS_FILE. */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

_Alignas(4096) char witness_marks[1 << 20];

__attribute__((constructor(101))) static void share_marks(void)
{
	const char *path = getenv("WITNESS_FILE");
	int fd = path ? open(path, O_RDWR | O_CREAT, 0644) : -1;

	if (fd < 0 || ftruncate(fd, sizeof(witness_marks)) ||
	    mmap(witness_marks, sizeof(witness_marks), PROT_READ | PROT_WRITE,
		 MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED)
		err(1, "WITNESS_FILE");
	close(fd);
}
