#include "launch/service.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "launch/exit_status.h"
#include "launch/front.h"

/* Writes a byte to `ready_fd`, unless that is -1, when collection has begun. */
static int serve(const struct agent_options *options, int ready_fd)
{
	static struct agent agent;
	struct signal_state signals;
	struct error error;
	_cleanup_close_ int signal_fd = signals_take(&signals);
	_cleanup_free_ char *quoted = text_shell_quote(options->directory);
	int r = signal_fd < 0 ? error_system(&error, signal_fd, "cannot start the agent")
			      : agent_init(&agent, options, 0, &error);

	if (r < 0) {
		log_message("%s", error.text);
		agent_deinit(&agent);
		return EXIT_OWN_FAILURE;
	}
	if (!options->quiet)
		log_message("collecting from %llu running processes; finish with: profkeep stop %s",
			    (unsigned long long)agent.collection.tree.alive,
			    quoted ?: options->directory);
	if (ready_fd >= 0) {
		detach_input_and_output();
		dup2(STDOUT_FILENO, STDERR_FILENO);
		file_write(ready_fd, "", 1);
		close(ready_fd);
	}
	while (!agent.is_asked_to_stop) {
		agent_step(&agent, &signal_fd, 1, UINT64_MAX);
		for (int number; (number = signals_next(signal_fd));)
			agent.is_asked_to_stop |= number != SIGCHLD;
	}

	bool is_well = agent_finish(&agent);

	agent_deinit(&agent);
	return is_well ? 0 : EXIT_OWN_FAILURE;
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
	close(ends[pid != 0]);
	if (pid == 0) {
		setsid();
		exit(serve(options, ends[1]));
	}
	return TEMP_FAILURE_RETRY(read(ends[0], &ready, 1)) == 1 ? 0 : EXIT_OWN_FAILURE;
}
