#include "launch/readiness.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "base/log.h"

static int send_datagram(const char *path, const char *text)
{
	_cleanup_close_ int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	size_t length = strlen(path);

	if (fd < 0)
		return -errno;
	if (length >= sizeof(address.sun_path))
		return -ENAMETOOLONG;
	memcpy(address.sun_path, path, length + 1);
	/* That stands for an abstract name. */
	if (*path == '@')
		address.sun_path[0] = 0;
	if (sendto(fd, text, strlen(text), MSG_NOSIGNAL, (struct sockaddr *)&address,
		   offsetof(struct sockaddr_un, sun_path) + length) < 0)
		return -errno;
	return 0;
}

void readiness_announce(void)
{
	const char *path = getenv("NOTIFY_SOCKET");
	int r = path && *path ? send_datagram(path, "READY=1") : 0;

	if (r < 0)
		log_message("cannot tell %s that the agent is ready: %s", path, strerror(-r));
}
