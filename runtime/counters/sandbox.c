#include "counters/sandbox.h"

#include <errno.h>
#include <sys/prctl.h>

#include "counters/hub.h"
#include "counters/released.h"
#include "counters/status.h"
#include "counters/sys.h"

/* The main program's flag, if it has the first released runtime; see released.h. */
static const int *released_flag;

static bool is_known_to_be_entered(void)
{
	return profkeep_hub_is_sandboxed() ||
	       (released_flag && __atomic_load_n(released_flag, __ATOMIC_RELAXED));
}

unsigned profkeep_sandbox_start(void)
{
	struct process_status status;

	released_flag = profkeep_released_flag_of_program();
	if (is_known_to_be_entered())
		return SANDBOX_ENTERED;
	/*
	 * The dynamic loader has just read files, so a filter is likelier to allow that than prctl.
	 */
	if (profkeep_status_read(0, &status) == 0)
		return status.seccomp_filters;
	return sys(prctl, PR_GET_SECCOMP) > 0;
}

bool profkeep_sandbox_is_new(void)
{
	unsigned agent_filters = profkeep_hub()->seccomp_filters;
	struct process_status status;

	if (is_known_to_be_entered())
		return true;

	long mode = sys(prctl, PR_GET_SECCOMP);

	if (mode == 0)
		return false;
	/* EINVAL comes from a kernel without seccomp, and from qemu-user. */
	return (!agent_filters && mode != -EINVAL) || profkeep_status_read(0, &status) < 0 ||
	       status.seccomp_filters != agent_filters;
}

/* In the child of a threaded program, a thread that is gone may hold the loader's lock. */
static bool may_list_modules(void)
{
	const struct hub *hub = profkeep_hub();

	return (hub && !hub->is_child) || profkeep_status_is_single_threaded();
}

void profkeep_sandbox_entered(void)
{
	profkeep_hub_set_sandboxed();
	if (may_list_modules())
		profkeep_released_set_flags();
}
