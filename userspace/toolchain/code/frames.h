/* The bounds of functions, from .eh_frame. */
#pragma once

#include "toolchain/code/code.h"

/* Fills in `functions`. Code without unwind information belongs to no function. */
void frames_read(struct code *code);
