#include "launch/service.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "launch/exit_status.h"
#include "launch/readiness.h"
#include "launch/signals.h"
#include "launch/streams.h"

/* When collection has begun, writes a byte to `ready_fd`, which is -1 in the foreground. */
static int serve(const struct agent_options *options, int ready_fd)
{
	static struct agent agent;
	struct signal_state signals;
	struct error error;
	_cleanup_close_ int signal_fd = signals_take(&signals);
	_cleanup_free_ char *quoted = text_shell_quote(options->directory);

	if (signal_fd < 0) {
		log_message("cannot start the agent: %s", strerror(-signal_fd));
		return EXIT_OWN_FAILURE;
	}
	if (agent_init(&agent, options, 0, &error) < 0) {
		log_message("%s", error.text);
		agent_deinit(&agent);
		return EXIT_OWN_FAILURE;
	}
	if (!options->quiet)
		log_message("collecting from %llu running processes; finish with: profkeep stop %s",
			    (unsigned long long)agent.collection.tree.alive,
			    quoted ? quoted : options->directory);
	readiness_announce();
	if (ready_fd >= 0) {
		streams_detach();
		dup2(STDOUT_FILENO, STDERR_FILENO);
		file_write(ready_fd, "", 1);
		close(ready_fd);
	}
	while (!agent.is_asked_to_stop) {
		agent_step(&agent, &signal_fd, 1, UINT64_MAX);
		for (int number; (number = signals_next(signal_fd));)
			agent.is_asked_to_stop |= number != SIGCHLD;
	}

	bool has_succeeded = agent_finish(&agent);

	agent_deinit(&agent);
	return has_succeeded ? 0 : EXIT_OWN_FAILURE;
}

int service_run(const struct agent_options *options, bool background)
{
	int ends[2], pid;
	char ready;

	if (!background)
		return serve(options, -1);
	if (pipe2(ends, O_CLOEXEC) < 0 || (pid = fork()) < 0) {
		log_message("cannot start the agent: %s", strerror(errno));
		return EXIT_OWN_FAILURE;
	}
	if (pid == 0) {
		close(ends[0]);
		setsid();
		exit(serve(options, ends[1]));
	}
	close(ends[1]);
	return TEMP_FAILURE_RETRY(read(ends[0], &ready, 1)) == 1 ? 0 : EXIT_OWN_FAILURE;
}
