/* Attaching a BPF program to a tracepoint through perf, where it cannot be preempted. */
#pragma once

#include <bpf/libbpf.h>

#define TRACEFS_PATH "/sys/kernel/tracing"

/*
 * Opens the root of tracefs. Where that is not mounted, and with CAP_SYS_ADMIN, this makes a
 * read-only mount that is in no tree and goes with the descriptor. Or returns a negative errno.
 */
int perf_hook_open_tracefs(void);

/*
 * Attaches a program to `place`, which is "tracepoint/GROUP/NAME". Returns the descriptor that
 * keeps it attached, or a negative errno.
 *
 * libbpf's own way needs tracefs mounted in its usual place, and it turns the perf event on. Here
 * the event stays off, and so records nothing: the program runs all the same.
 */
int perf_hook_attach(int tracefs_fd, const struct bpf_program *program, const char *place);

/*
 * Closes those of `fds` that are open. The kernel waits for several grace periods at each last
 * close, so a short-lived process is left behind to do that.
 */
void perf_hook_detach_all(int *fds, size_t count);
