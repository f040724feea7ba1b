/* Telling a service manager that the agent is ready, as a systemd unit of Type=notify must. */
#pragma once

/* Does nothing unless NOTIFY_SOCKET is set. Prints a message if it fails. */
void readiness_announce(void);
