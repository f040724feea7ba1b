#include "agent/control.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "agent/inbox.h"
#include "output/directory.h"

/* Finds out from run.json why no agent answers. Always returns a negative errno. */
static int explain_absence(int dir_fd, const char *directory, struct error *error)
{
	_cleanup_json_ json_object *run = NULL;
	int r = directory_read_run(dir_fd, directory, &run, error);

	if (r == -ENOENT)
		return error_set(error, r, "%s is not the output directory of a profkeep agent",
				 directory);
	if (r < 0)
		return r;
	if (json_get_bool(run, "finished"))
		return error_set(error, -ESRCH, "the agent of %s has finished", directory);
	return error_set(error, -ECONNREFUSED,
			 "the agent of %s is gone, and did not finish; the directory has what it "
			 "wrote last",
			 directory);
}

int control_ask(const char *directory, enum control_verb verb, const char *name,
		struct error *error)
{
	struct control_request request = {
		.head = {PROTOCOL_MAGIC, PROTOCOL_VERSION, PROTOCOL_CONTROL}, .verb = verb};
	_cleanup_close_ int dir_fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct control_reply reply;
	struct sockaddr_un address;

	if (dir_fd < 0)
		return error_system(error, -errno, "cannot open %s", directory);

	_cleanup_close_ int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	socklen_t size = inbox_address(dir_fd, &address);

	if (fd < 0 || connect(fd, (struct sockaddr *)&address, size) < 0) {
		if (errno == ENOENT || errno == ECONNREFUSED)
			return explain_absence(dir_fd, directory, error);
		return error_system(error, -errno, "cannot reach the agent of %s", directory);
	}
	snprintf(request.name, sizeof(request.name), "%s", name ? name : "");
	if (send(fd, &request, sizeof(request), MSG_NOSIGNAL) < 0 ||
	    TEMP_FAILURE_RETRY(recv(fd, &reply, sizeof(reply), 0)) != sizeof(reply))
		return explain_absence(dir_fd, directory, error);
	reply.error.text[sizeof(reply.error.text) - 1] = '\0';
	*error = reply.error;
	return reply.result;
}

void control_answer(int connection, int result, const struct error *error)
{
	struct control_reply reply = {.result = result};

	if (result < 0)
		snprintf(reply.error.text, sizeof(reply.error.text), "%s", error->text);
	send(connection, &reply, sizeof(reply), MSG_NOSIGNAL | MSG_DONTWAIT);
	close(connection);
}
