/* uthash and utlist, set up to survive a failed allocation. */
#pragma once

#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

/* True when the HASH_ADD of `item` ran out of memory, leaving it out of the table. */
#define HASH_ADD_FAILED(item) (!(item)->hh.tbl)
