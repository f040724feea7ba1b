// One of each kind of arm64 frame, for a test that lays out their stack by hand.
	.arch armv8.3-a
	.text
	.globl entry, signer, leaf, plain, trampoline
entry:
	.cfi_startproc
	.cfi_undefined x30
	bl plain
	.cfi_endproc

// It has no tables, and sets up a frame pointer.
	.type plain, %function
plain:
	sub sp, sp, #48
	stp x29, x30, [sp, #16]
	add x29, sp, #16
	bl signer
	.size plain, . - plain

signer:
	.cfi_startproc
	paciasp
	.cfi_negate_ra_state
	stp x29, x30, [sp, #-32]!
	.cfi_def_cfa_offset 32
	.cfi_offset x29, -32
	.cfi_offset x30, -24
	bl leaf
	.cfi_endproc

leaf:
	.cfi_startproc
	ret
	.cfi_endproc

trampoline:
	mov x8, #139
	svc #0
