/* The settings in Cargo's configuration files that the set-up's variables override. */
#pragma once

/* Warns of each such setting that holds in `folder`, unless the user has given its variable too. */
void cargo_config_warn(const char *folder);
