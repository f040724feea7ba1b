/* uthash and utlist, set up to survive a failed allocation. */
#pragma once

#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

/* True when the HASH_ADD of `item` ran out of memory, leaving it out of the table. */
#define HASH_ADD_FAILED(item) (!(item)->hh.tbl)

/* Empties the table, and calls `destroy` on each item. */
#define HASH_DESTROY(head, destroy)                                                                \
	do {                                                                                       \
		__typeof__(head) item_ = (head), next_;                                            \
		HASH_CLEAR(hh, head);                                                              \
		for (; item_; item_ = next_) {                                                     \
			next_ = item_->hh.next;                                                    \
			destroy(item_);                                                            \
		}                                                                                  \
	} while (0)
