/* `profkeep agent` */
#include "base/text.h"
#include "cli/collecting.h"
#include "launch/service.h"

extern const struct command command_agent;

static int run(int argc, char **argv)
{
	enum {
		OPTION_BACKGROUND = OPTION_FIRST_FREE,
		OPTION_CGROUP,
		OPTION_PID
	};
	static const struct option options[] = {
		COLLECTING_LONG_OPTIONS,
		{"background", no_argument, NULL, OPTION_BACKGROUND},
		{"cgroup", required_argument, NULL, OPTION_CGROUP},
		{"pid", required_argument, NULL, OPTION_PID},
		{0}};
	struct collecting collecting = {0};
	bool background = false;
	int option, status = -1; /* -1 until there is a reason to exit */
	uint64_t pid = 0;

	while (status < 0 &&
	       (option = getopt_long(argc, argv, COLLECTING_SHORT_OPTIONS, options, NULL)) != -1) {
		if (option == OPTION_BACKGROUND)
			background = true;
		else if (option == OPTION_CGROUP)
			collecting.options.cgroup = optarg;
		else if (option != OPTION_PID)
			status = collecting_option(&command_agent, &collecting, option, argv);
		else if (text_to_u64(optarg, INT_MAX, &pid) < 0 || !pid)
			status = command_misuse(&command_agent, "'%s' is not a process id", optarg);
	}
	collecting.options.pid = pid;
	if (status < 0 && optind < argc)
		status = command_misuse(&command_agent, "unexpected argument '%s'", argv[optind]);
	if (status < 0 && !pid == !collecting.options.cgroup)
		status = command_misuse(&command_agent, "give one of --cgroup and --pid");
	if (status < 0)
		status = collecting_finish(&command_agent, &collecting);
	if (status >= 0)
		return status;
	return service_run(&collecting.options, background);
}

static const char help[] =
	"Usage: profkeep agent [OPTION...] --cgroup PATH | --pid PID\n"
	"\n"
	"Collects as 'profkeep run' does, from every process in a cgroup or from a process\n"
	"and its descendants, those already running included. It goes on until 'profkeep\n"
	"stop' or a signal, and needs root. For a service of systemd there is a unit,\n"
	"profkeep-agent@SERVICE, which starts before the service and stops after it.\n"
	"\n"
	"Options:\n"
	"  --cgroup PATH      a directory of the cgroup v2 hierarchy\n"
	"  --pid PID          a running process\n"
	"  --background       return as soon as collection has begun\n" COLLECTING_HELP "\n"
	"Examples:\n"
	"  sudo profkeep agent --background -o cov --pid \"$(pidof -s server)\"\n"
	"  sudo profkeep agent -o cov --cgroup /sys/fs/cgroup/system.slice/app.service\n";

const struct command command_agent = {
	.name = "agent",
	.summary = "collect from a service or container that something else starts",
	.help = help,
	.run = run,
};
