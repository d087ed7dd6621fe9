/* Copies the running agent, with all that it needs, to where any image can run it. */
#pragma once

#include "base/error.h"

/* Makes `folder` if need be. `folder`/reclaim-agent is then the launcher, which must lie beside the
 * running program as reclaim-launcher. */
bool agent_install(const char *folder, struct error *error);

/* Copies CRIU to where the installed agent looks for it. */
bool agent_install_criu(const char *folder, struct error *error);
