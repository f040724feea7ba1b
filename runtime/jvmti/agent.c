/*
 * A JVMTI agent that writes a jitdump of a JVM's code. Start here for this folder.
 *
 * The JVM loads it at its start (-agentpath) or later (userspace/jit/jvm/jvm_attach.h), and then
 * calls it for each method that it compiles and each stub that it generates. method.h describes a
 * method, history.h dates it, and the JIT library writes it.
 *
 * The JVM must never suffer. So the agent prints nothing, and Agent_OnLoad() reports success even
 * when nothing can be written. JVMTI is never called with `lock` held, because the JVM reports
 * stubs while it holds locks of its own.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "history.h"
#include "jit/file.h"
#include "method.h"
#include "options.h"

#define EXPORTED __attribute__((visibility("default")))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
	/* NULL while stopped. Each start takes a new one, so a late event of the last is known. */
	ti_env *env;
	struct profkeep_jit *jit;
	struct history history;
	size_t user_count; /* the leases, and the loads that last as long as the JVM */
} agent;

/* Set while this thread goes through code that was compiled when no agent listened. */
static __thread bool replays_sparse_code;

static void set_events(ti_env *env, enum ti_mode mode)
{
	static const enum ti_event events[] = {TI_VM_INIT, TI_VM_DEATH, TI_METHOD_UNLOAD,
					       TI_METHOD_LOAD, TI_STUB_GENERATED};

	for (size_t i = 0; i < sizeof(events) / sizeof(*events); i++)
		(*env)->set_event_mode(env, mode, events[i], NULL);
}

/* The library keeps a copy of each function for forks and for gdb, which the agent can spare. */
static void write_function(struct profkeep_jit_function function)
{
	profkeep_jit_handle handle;
	int r = profkeep_jit_register(agent.jit, &function, &handle);

	/* The name alone may still fit the library's limits, or the memory that is left. */
	if (r < 0 && function.line_count) {
		function.line_count = function.inline_count = 0;
		r = profkeep_jit_register(agent.jit, &function, &handle);
	}
	if (r == 0)
		profkeep_jit_unregister(agent.jit, handle);
}

static void add_code(ti_env *env, struct code_range range, struct profkeep_jit_function function)
{
	pthread_mutex_lock(&lock);
	if (env == agent.env && !history_has(&agent.history, range)) {
		function.time_ns =
			history_add(&agent.history, range, jit_clock_ns(CLOCK_MONOTONIC));
		write_function(function);
	}
	pthread_mutex_unlock(&lock);
}

static void handle_method_load(ti_env *env, struct ti_method *method, int32_t size,
			       const void *code, int32_t map_length, const void *map,
			       const void *compile_info)
{
	struct code_range range = {(uintptr_t)code, (uintptr_t)code + size, method};
	struct compiled_method compiled = {
		.env = env,
		.method = method,
		.code = code,
		.size = size,
		.records = compile_info,
		.is_sparse = replays_sparse_code,
	};

	(void)map_length, (void)map;
	pthread_mutex_lock(&lock);

	bool has_stopped = env != agent.env, is_known = history_has(&agent.history, range);

	pthread_mutex_unlock(&lock);
	/* The thread that stopped the agent is not one of the JVM's, so it could not do this. */
	if (has_stopped)
		set_events(env, TI_DISABLE);
	if (has_stopped || is_known || size <= 0)
		return;
	/* Even a method whose class is gone must end the name of the code that it replaced. */
	if (!method_describe(&compiled))
		compiled.function = (struct profkeep_jit_function){sizeof(compiled.function),
								   "unknown Java method",
								   range.start, .size = size};
	add_code(env, range, compiled.function);
	method_deinit(&compiled);
}

static void handle_method_unload(ti_env *env, struct ti_method *method, const void *code)
{
	(void)method;
	pthread_mutex_lock(&lock);
	if (env == agent.env)
		history_unload(&agent.history, (uintptr_t)code, jit_clock_ns(CLOCK_MONOTONIC));
	pthread_mutex_unlock(&lock);
}

static void handle_stub(ti_env *env, const char *name, const void *code, int32_t size)
{
	struct code_range range = {(uintptr_t)code, (uintptr_t)code + size, NULL};
	struct profkeep_jit_function function = {sizeof(function), name, range.start, .size = size};

	if (size > 0)
		add_code(env, range, function);
}

/* Has the JVM report all the code that it has now, on this thread. */
static void replay(ti_env *env)
{
	(*env)->generate_events(env, TI_STUB_GENERATED);
	(*env)->generate_events(env, TI_METHOD_LOAD);
}

/* No methods are reported in the first part of the JVM's start. */
static void handle_vm_init(ti_env *env, void *jni, void *thread)
{
	(void)jni, (void)thread;
	replay(env);
}

/* The JVM drops the reports that are still in its queue. */
static void handle_vm_death(ti_env *env, void *jni)
{
	(void)jni;
	(*env)->generate_events(env, TI_METHOD_LOAD);
}

/* An environment whose events are still disabled, or NULL. */
static ti_env *create_env(ti_vm *vm)
{
	static const struct ti_capabilities needed = {{TI_CAN_REPORT_METHOD_LOADS}};
	static const struct ti_capabilities wanted = {
		{TI_CAN_GET_SOURCE_FILE_NAME | TI_CAN_GET_LINE_NUMBERS}};
	static const struct ti_callbacks callbacks = {
		.vm_init = handle_vm_init,
		.vm_death = handle_vm_death,
		.method_load = handle_method_load,
		.method_unload = handle_method_unload,
		.stub_generated = handle_stub,
	};
	ti_env *env;

	if ((*vm)->get_env(vm, &env, TI_VERSION_1_0) != 0 ||
	    (*env)->add_capabilities(env, &needed) != 0 ||
	    (*env)->set_callbacks(env, &callbacks, sizeof(callbacks)) != 0)
		return NULL;
	(*env)->add_capabilities(env, &wanted);
	return env;
}

/* Stops, and removes the jitdump with its directory. Call with `lock` held. */
static void stop(void)
{
	char path[PATH_MAX];

	if (profkeep_jit_dump_path(agent.jit, path, sizeof(path)) == 0) {
		unlink(path);
		*strrchr(path, '/') = '\0';
		rmdir(path);
	}
	profkeep_jit_close(agent.jit);
	history_deinit(&agent.history);
	agent.jit = NULL;
	agent.env = NULL;
}

/* Counts one more user. Returns whether the agent runs already, with a jitdump that still exists.
 */
static bool add_user(void)
{
	char path[PATH_MAX];

	pthread_mutex_lock(&lock);
	agent.user_count++;
	if (profkeep_jit_dump_path(agent.jit, path, sizeof(path)) == 0 && access(path, F_OK) < 0)
		stop();

	bool is_running = agent.env;

	pthread_mutex_unlock(&lock);
	return is_running;
}

static void remove_user(void)
{
	pthread_mutex_lock(&lock);
	if (--agent.user_count == 0)
		stop();
	pthread_mutex_unlock(&lock);
}

/* 0 or a negative errno. The JVM loads one agent at a time, so no two threads are here at once. */
static int start(ti_vm *vm, uint64_t since_ns)
{
	struct profkeep_jit_options options = {sizeof(options), .flags = PROFKEEP_JIT_DUMP};
	ti_env *env = create_env(vm);

	if (!env)
		return -ENOTSUP;
	pthread_mutex_lock(&lock);

	int r = profkeep_jit_open(&options, &agent.jit);

	if (r == 0)
		agent.env = env;
	agent.history.start_ns = since_ns;
	pthread_mutex_unlock(&lock);
	if (r < 0)
		return r;
	set_events(env, TI_ENABLE);
	/* This does nothing while the JVM is starting. */
	replay(env);
	return 0;
}

static void *wait_for_end_of_lease(void *lease)
{
	int fd = (intptr_t)lease;

	prctl(PR_SET_NAME, "profkeep lease");
	while (flock(fd, LOCK_EX) < 0 && errno == EINTR)
		continue;
	close(fd);
	remove_user();
	return NULL;
}

/* Has remove_user() called once nothing else locks the file. 0 or a negative errno. */
static int watch_lease(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	sigset_t all, earlier;
	pthread_t thread;

	if (fd < 0)
		return -errno;
	/* The JVM's signal handlers expect to run on its own threads. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &earlier);

	int r = -pthread_create(&thread, NULL, wait_for_end_of_lease, (void *)(intptr_t)fd);

	pthread_sigmask(SIG_SETMASK, &earlier, NULL);
	if (r < 0)
		close(fd);
	else
		pthread_detach(thread);
	return r;
}

EXPORTED int32_t Agent_OnLoad(ti_vm *vm, char *options, void *reserved)
{
	(void)options, (void)reserved;
	if (!add_user())
		start(vm, jit_clock_ns(CLOCK_MONOTONIC));
	return 0;
}

/* Returns 0 or an errno, which the JVM only passes on to whoever attached. */
EXPORTED int32_t Agent_OnAttach(ti_vm *vm, char *options, void *reserved)
{
	uint64_t since_ns = jit_clock_ns(CLOCK_MONOTONIC);
	const char *lease = NULL;
	bool has_detail = false;

	(void)reserved;
	if (options && *options) {
		char *rest;

		since_ns = strtoull(options, &rest, 10);
		has_detail = !strncmp(rest, ",1,", 3);
		if (!has_detail && strncmp(rest, ",0,", 3) != 0)
			return EINVAL;
		lease = rest + 3;
	}
	replays_sparse_code = !has_detail;

	int r = add_user() ? 0 : start(vm, since_ns);

	replays_sparse_code = false;
	if (r == 0 && lease)
		r = watch_lease(lease);
	if (r < 0)
		remove_user();
	return -r;
}
