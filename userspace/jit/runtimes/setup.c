#include "jit/runtimes/setup.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/statvfs.h>

#include "base/cleanup.h"
#include "base/subprocess.h"

const char *setup_get(const char *name)
{
	const char *value = getenv(name);

	return value ? value : "";
}

static void add_text(struct setup *setup, const char *text)
{
	buffer_bytes(setup->variables, text, strlen(text));
}

void setup_set(struct setup *setup, const char *name, const char *value)
{
	add_text(setup, name);
	add_text(setup, "=");
	buffer_string(setup->variables, value);
}

void setup_set_joined(struct setup *setup, const char *name, const char *first,
		      const char *separator, const char *second)
{
	add_text(setup, name);
	add_text(setup, "=");
	add_text(setup, first);
	add_text(setup, *first && *second ? separator : "");
	buffer_string(setup->variables, second);
}

void setup_append(struct setup *setup, const char *name, const char *words)
{
	setup_set_joined(setup, name, setup_get(name), " ", words);
}

bool setup_can_create_in(const char *directory)
{
	_cleanup_close_ int fd = open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
	struct statvfs status;

	if (fd >= 0)
		return true;
	/* Some real file systems have no O_TMPFILE. /proc and /sys have no free blocks either. */
	return errno == EOPNOTSUPP && statvfs(directory, &status) == 0 && status.f_bavail;
}

bool setup_can_dump_in(const char *directory)
{
	struct statvfs status;

	return setup_can_create_in(directory) && statvfs(directory, &status) == 0 &&
	       !(status.f_flag & ST_NOEXEC);
}

bool setup_can_generate_code(void)
{
	void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);

	return page != MAP_FAILED && munmap(page, 1) == 0;
}

char *setup_find_program(const char *name)
{
	_cleanup_free_ char *path = subprocess_find_program(name);

	return path ? realpath(path, NULL) : NULL;
}
