/* The toolchains' descriptions of their stock runtimes' files, in the form that BPF reads. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/records.h"

struct stock_formats formats_describe(void);
/* Whether a file that begins with this word is a profile that some stock runtime merges. */
bool formats_is_merge_magic(uint64_t word);
