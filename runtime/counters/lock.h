/*
 * A lock in one word, which starts as 0. A waiter sleeps: if it spun, a real-time thread could keep
 * the holder from ever running. The lock makes no system call unless two threads contend for it.
 */
#pragma once

#include <linux/futex.h>

#include "counters/sys.h"

enum lock_state {
	LOCK_FREE,
	LOCK_HELD,
	LOCK_AWAITED,
};

static inline void lock_acquire(uint32_t *lock)
{
	uint32_t expected = LOCK_FREE;

	if (__atomic_compare_exchange_n(lock, &expected, LOCK_HELD, false, __ATOMIC_ACQUIRE,
					__ATOMIC_RELAXED))
		return;
	while (__atomic_exchange_n(lock, LOCK_AWAITED, __ATOMIC_ACQUIRE) != LOCK_FREE)
		sys(futex, lock, FUTEX_WAIT_PRIVATE, LOCK_AWAITED, NULL);
}

static inline void lock_release(uint32_t *lock)
{
	if (__atomic_exchange_n(lock, LOCK_FREE, __ATOMIC_RELEASE) == LOCK_AWAITED)
		sys(futex, lock, FUTEX_WAKE_PRIVATE, 1);
}
