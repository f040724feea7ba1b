// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The hooks of agent.bpf.c, for an agent that also follows whatever enters a cgroup. */
#define FOLLOWS_CGROUP true
#include "agent.bpf.c" /* NOLINT(bugprone-suspicious-include) */
