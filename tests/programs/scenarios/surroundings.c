/* The steps that change a process's folder, root or user, and those on files of its own. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "interpreter.h"

#define NOBODY 65534
#define OWN_FILE_BYTES 4096

/* Opened at the start, so that it can be reached after a chroot. */
static int own_folder;
static int own_file = -1;
static char *own_mapping;

void surroundings_start(void)
{
	own_folder = open(path_of("own", "."), O_PATH | O_CLOEXEC);
	require(own_folder >= 0, "own");
}

static void unlock(void)
{
	if (own_mapping)
		munmap(own_mapping, OWN_FILE_BYTES);
	if (own_file >= 0)
		close(own_file);
	own_mapping = NULL;
	own_file = -1;
}

/* Locks a file as the stock runtimes do. Each process has a folder, so none waits for another. */
static void lock(const char *name)
{
	struct flock whole_file = {.l_type = F_WRLCK};
	char path[128];

	unlock();
	/* The modes keep both usable after a drop of privileges. */
	snprintf(path, sizeof(path), "%d", getpid());
	if (mkdirat(own_folder, path, 0777) == 0)
		fchmodat(own_folder, path, 0777, 0);
	snprintf(path, sizeof(path), "%d/%s", getpid(), name);
	own_file = openat(own_folder, path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
	fchmod(own_file, 0666);
	require(fcntl(own_file, F_SETLKW, &whole_file) == 0, path);
}

static void lock_and_map(const char *name)
{
	lock(name);
	require(ftruncate(own_file, OWN_FILE_BYTES) == 0, "ftruncate");
	own_mapping = mmap(NULL, OWN_FILE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, own_file, 0);
	require(own_mapping != MAP_FAILED, "mmap");
	own_mapping[0]++;
}

bool surroundings_step(const struct step *step)
{
	if (is(step->name, "chdir"))
		require(chdir(path_of("cwd", step->operands[0])) == 0, "chdir");
	else if (is(step->name, "chroot"))
		require(chroot(path_of("jail", ".")) == 0 && chdir("/") == 0, "chroot");
	else if (is(step->name, "drop"))
		require(setgid(NOBODY) == 0 && setuid(NOBODY) == 0, "setuid");
	else if (is(step->name, "lock"))
		lock(step->operands[0]);
	else if (is(step->name, "map"))
		lock_and_map(step->operands[0]);
	else if (is(step->name, "unlock"))
		unlock();
	else
		return false;
	return true;
}
