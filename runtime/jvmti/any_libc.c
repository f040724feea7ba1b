/*
 * A JVM does not start if its agent cannot be loaded, and it may run on an older glibc than the
 * agent was built with, or on musl. So the agent is linked with no C library at all, and takes each
 * function from the one that the JVM has. This file supplies the functions that some of them lack.
 *
 * No header of those functions is included, since some glibc versions define them inline.
 */
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int fstat(int fd, void *status);
int lstat(const char *path, void *status);
int pthread_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));
unsigned long long strtoull(const char *text, char **end, int base);
unsigned long long __isoc23_strtoull(const char *text, char **end, int base);

/* glibc exports these two from 2.33 on. */
int fstat(int fd, void *status)
{
	return syscall(SYS_fstat, fd, status);
}

int lstat(const char *path, void *status)
{
	return syscall(SYS_newfstatat, AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

/* glibc has this only in an archive. A JVM forks only to run a program, so nothing need be done. */
int pthread_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void))
{
	(void)before, (void)in_parent, (void)in_child;
	return 0;
}

/* The headers of glibc 2.38 and later give strtoull() this name. */
unsigned long long __isoc23_strtoull(const char *text, char **end, int base)
{
	return strtoull(text, end, base);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
