#include "base/thread.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "base/macros.h"

#define STACK_BYTES (256 << 10)
/* Threads can leave this signal unblocked, because without a handler it is ignored. */
#define CHANGE_SIGNAL SIGURG

struct thread {
	pthread_t id;
	void *(*run)(void *context);
	void *context;
	struct thread *prev, *next;
};

static pthread_mutex_t threads_lock = PTHREAD_MUTEX_INITIALIZER;
static struct thread *threads; /* the running threads; a thread needs the lock in order to end */

/* What thread_change_all() is asking of one thread. */
static struct {
	int (*change)(const void *context);
	const void *context;
	pthread_t target; /* 0 once that thread has taken the request */
	int result;
	sem_t done;
} request;

static void *run_thread(void *context)
{
	struct thread *thread = context;
	void *result = thread->run(thread->context);

	pthread_mutex_lock(&threads_lock);
	DL_DELETE(threads, thread);
	pthread_mutex_unlock(&threads_lock);
	free(thread);
	return result;
}

/* Returns 0 or a positive errno, as the pthread functions do. */
static int create_thread(struct thread *thread)
{
	pthread_attr_t attributes;
	sigset_t blocked;

	sigfillset(&blocked);
	sigdelset(&blocked, CHANGE_SIGNAL);
	pthread_attr_init(&attributes);

	int r = pthread_attr_setstacksize(&attributes, STACK_BYTES);

	if (r == 0)
		r = pthread_attr_setsigmask_np(&attributes, &blocked);
	if (r == 0)
		r = pthread_create(&thread->id, &attributes, run_thread, thread);
	pthread_attr_destroy(&attributes);
	return r;
}

int thread_start(pthread_t *id, void *(*run)(void *context), void *context)
{
	struct thread *thread = malloc(sizeof(*thread));

	if (!thread)
		return -ENOMEM;
	*thread = (struct thread){.run = run, .context = context};
	pthread_mutex_lock(&threads_lock);

	int r = create_thread(thread);

	if (r == 0) {
		*id = thread->id;
		DL_PREPEND(threads, thread);
	} else {
		free(thread);
	}
	pthread_mutex_unlock(&threads_lock);
	return -r;
}

static void take_request(int signal _unused_)
{
	pthread_t self = pthread_self();
	int saved_errno = errno;

	/* Pairs with the store in ask_thread(). The signal may also have come from elsewhere. */
	if (__atomic_compare_exchange_n(&request.target, &self, 0, false, __ATOMIC_ACQUIRE,
					__ATOMIC_RELAXED)) {
		request.result = request.change(request.context);
		sem_post(&request.done);
	}
	errno = saved_errno;
}

static int ask_thread(pthread_t target)
{
	__atomic_store_n(&request.target, target, __ATOMIC_RELEASE);

	int r = pthread_kill(target, CHANGE_SIGNAL);

	if (r != 0)
		return -r;
	while (sem_wait(&request.done) < 0)
		continue;
	return request.result;
}

int thread_change_all(int (*change)(const void *context), const void *context)
{
	struct sigaction action = {.sa_handler = take_request, .sa_flags = SA_RESTART}, earlier;
	int r = 0;

	if (sigaction(CHANGE_SIGNAL, &action, &earlier) < 0)
		return -errno;
	pthread_mutex_lock(&threads_lock);
	request.change = change;
	request.context = context;
	sem_init(&request.done, 0, 0);
	for (const struct thread *thread = threads; r >= 0 && thread; thread = thread->next)
		r = ask_thread(thread->id);
	pthread_mutex_unlock(&threads_lock);
	sigaction(CHANGE_SIGNAL, &earlier, NULL);
	if (r >= 0)
		r = change(context);
	return MIN(r, 0);
}
