/* cmocka, with the headers that it needs first. */
#pragma once

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/cleanup.h"
#include "base/macros.h"

/* cmocka 2 warns of the old name, and cmocka 1 lacks the new one. */
#ifdef assert_uint_in_range
#undef assert_in_range
#define assert_in_range assert_uint_in_range
#endif

#define TEST(name) static void name(void **state _unused_)
