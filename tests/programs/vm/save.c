/*
 * Usage: save FILE
 * Copies the standard input into a device's memory, which QEMU keeps in a file on the host. Such a
 * device needs no driver, so it works with any kernel.
 */
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "../tree/common.h"

int main(int argc, char **argv)
{
	struct stat status;

	CHECK(argc == 2);

	int fd = open(argv[1], O_RDWR);

	CHECK(fd >= 0 && fstat(fd, &status) == 0);

	/* Device memory takes only aligned words. */
	volatile uint64_t *words =
		mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	uint64_t block[512];
	size_t at = 0, count;

	CHECK(words != MAP_FAILED);
	while ((count = fread(block, sizeof(*block), 512, stdin))) {
		CHECK((at + count) * sizeof(*block) <= (size_t)status.st_size);
		for (size_t i = 0; i < count; i++)
			words[at++] = block[i];
	}
	return 0;
}
