/* Where exceptions and panics enter a function, from its "language-specific data area" (LSDA). */
#pragma once

#include "toolchain/code/graph/flow.h"

/* Sets `landing_pad` in the marks of the calls in one part. 0, -EBADMSG or -ENOMEM. */
int landing_pads_read(struct flow *flow, const struct frame *frame);
