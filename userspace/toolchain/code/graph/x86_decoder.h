/* Turns x86-64 and i386 code into a listing, with Capstone. */
#pragma once

#include "toolchain/code/graph/image.h"

/* The general registers that a call may change, as bits of their numbers in a listing. */
#define X86_64_CALL_CLOBBERS 0x0fc7 /* rax, rcx, rdx, rsi, rdi and r8 to r11 */
#define I386_CALL_CLOBBERS 0x0007

struct x86_decoder;

/* 0, -ENOTSUP when Capstone was built without x86, or -ENOMEM. */
int x86_decoder_create(size_t pointer_size, struct x86_decoder **out);
void x86_decoder_destroy(struct x86_decoder *decoder);

/* Appends the instructions of `bytes`, which lie at `address`. 0 or -EBADMSG. */
int x86_decode(struct image *image, const uint8_t *bytes, size_t size, uint64_t address,
	       struct listing *listing);
