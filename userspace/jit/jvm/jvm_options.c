#include "jit/jvm/jvm_options.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/installation.h"
#include "base/log.h"
#include "base/path.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "runtime/jit/image.h"
#include "runtime/jvmti/options.h"

/* HotSpot has it from 8u60 on, and OpenJ9 ignores it. The agent implies DebugNonSafepoints. */
#define FRAME_POINTER_OPTION "-XX:+PreserveFramePointer"

char *jvm_find_agent(void)
{
	_cleanup_free_ char *prefix = installation_find_prefix(JVM_AGENT_FILE);

	return prefix ? text_format("%s/" JVM_AGENT_FILE, prefix) : NULL;
}

static bool is_foreign_java(const char *path)
{
	_cleanup_close_ int fd = path ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
	Elf64_Ehdr header;

	return fd >= 0 && !strcmp(path_base_name(path), "java") &&
	       file_read_at(fd, &header, sizeof(header), 0) == 0 &&
	       !memcmp(header.e_ident, ELFMAG, SELFMAG) &&
	       (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != JIT_MACHINE);
}

/* A script is expected to take its JVM from JAVA_HOME or from PATH. */
static bool may_run_foreign_java(const char *program)
{
	const char *home = getenv("JAVA_HOME");
	bool is_java = !strcmp(path_base_name(program), "java");
	_cleanup_free_ char *found = subprocess_find_program(is_java ? program : "java");
	_cleanup_free_ char *at_home = home && !is_java ? text_format("%s/bin/java", home) : NULL;

	return is_foreign_java(found) || is_foreign_java(at_home);
}

/* The JVM splits the variable at spaces and the option at '=', and dlopen() expands '$'. */
static bool has_plain_name(const char *path)
{
	return !strpbrk(path, " \t\n\v\f\r'\"=$\\*?[");
}

static bool allows_code(const char *path)
{
	struct statvfs system;

	return statvfs(path, &system) == 0 && !(system.f_flag & ST_NOEXEC);
}

static bool can_everyone_read(const char *path)
{
	_cleanup_free_ char *rest = strdup(path);
	mode_t needed = S_IROTH;
	struct stat status;

	for (char *slash; rest && (slash = strrchr(rest, '/')); *slash = '\0') {
		if (stat(rest, &status) < 0 || !(status.st_mode & needed))
			return false;
		needed = S_IXOTH;
	}
	return rest != NULL;
}

/* Only root's command can become another user. */
static bool is_loadable(const char *path)
{
	return has_plain_name(path) && allows_code(path) &&
	       (geteuid() != 0 || can_everyone_read(path));
}

/* Opens a directory that only this user can write, and makes it if need be. Or returns -1. */
static int open_own_directory(const char *path)
{
	bool is_new = mkdir(path, 0700) == 0;
	_cleanup_close_ int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || status.st_uid != geteuid() ||
	    (!is_new && status.st_mode & (S_IWGRP | S_IWOTH)) || fchmod(fd, 0755) < 0)
		return -1;
	return TAKE_FD(fd);
}

/* A copy is named by its content and appears in one step, so other runs can share it. */
static char *copy_into(const char *parent, const struct buffer *content)
{
	_cleanup_free_ char *directory = text_format("%s/profkeep-jvm-%u", parent, geteuid());
	_cleanup_close_ int fd = directory ? open_own_directory(directory) : -1;
	char name[64], draft[32];

	if (fd < 0)
		return NULL;
	snprintf(name, sizeof(name), "%016llx-" JVM_AGENT_NAME,
		 (unsigned long long)XXH3_64bits(content->data, content->size));
	snprintf(draft, sizeof(draft), "draft-%d", getpid());
	/* New times keep the copy from being cleaned away as an old file. */
	if (utimensat(fd, name, NULL, AT_SYMLINK_NOFOLLOW) < 0 &&
	    (file_create(fd, draft, content->data, content->size) < 0 ||
	     fchmodat(fd, draft, 0644, 0) < 0 || renameat(fd, draft, fd, name) < 0)) {
		unlinkat(fd, draft, 0);
		return NULL;
	}
	return text_format("%s/%s", directory, name);
}

static char *copy_agent(const char *agent)
{
	static const char *const places[] = {"/var/tmp", "/tmp", "/dev/shm"};
	_cleanup_(buffer_deinit) struct buffer content = {0};

	if (file_read(AT_FDCWD, agent, SIZE_MAX / 2, &content) < 0)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		_cleanup_free_ char *copy =
			allows_code(places[i]) ? copy_into(places[i], &content) : NULL;

		if (copy && is_loadable(copy))
			return TAKE_PTR(copy);
	}
	return NULL;
}

static char *leave_agent_out(const char *reason)
{
	log_message("Java code will have no names: %s", reason);
	return strdup(FRAME_POINTER_OPTION);
}

char *jvm_options(const char *program)
{
	_cleanup_free_ char *agent = jvm_find_agent();

	if (!agent)
		return leave_agent_out(JVM_AGENT_FILE " is missing; install profkeep again");
	if (may_run_foreign_java(program))
		return leave_agent_out("`java` is built for another kind of machine than profkeep");

	_cleanup_free_ char *path = is_loadable(agent) ? TAKE_PTR(agent) : copy_agent(agent);

	if (!path)
		return leave_agent_out("a JVM could not load profkeep's agent from where it is; "
				       "install profkeep in /usr/local");
	return text_format("-agentpath:%s " FRAME_POINTER_OPTION, path);
}
