/* Turns arm64 code into a listing. */
#pragma once

#include "toolchain/code/graph/listing.h"

/* The general registers that a call may change, as bits of their numbers: x0 to x18, and x30. */
#define ARM64_CALL_CLOBBERS 0x4007ffff

/* Appends the instructions of `bytes`, which lie at `address`. 0 or a negative errno. */
int arm64_decode(const uint8_t *bytes, size_t size, uint64_t address, struct listing *listing);
