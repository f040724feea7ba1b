/*
 * UTF-16, in which Windows PowerShell saves what a command prints. iconv() would need to load a
 * module for it, which a statically linked command cannot do.
 */
#pragma once

#include "base/buffer.h"

/*
 * Turns a text that starts with UTF-16's byte order mark into UTF-8, with a NUL after it. Leaves
 * any other text alone. 0 or -ENOMEM.
 */
int utf16_convert(struct buffer *text);
