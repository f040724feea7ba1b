/* The toolchains' descriptions of their stock runtimes' files, in the form that BPF reads. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/records.h"
#include "toolchain/stock_runtime.h"

struct stock_formats formats_describe(void);
/* The format of the profiles that begin with this word, if a stock runtime merges such; or NULL. */
const struct stock_merge *formats_find_merge(uint64_t word);
