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

#define TEST(name) static void name(void **state _unused_)
