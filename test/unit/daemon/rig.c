/* A suite is built from its own folder, and this one shares the client suite's server. */
#include "kube/rig.c"  // NOLINT(bugprone-suspicious-include)
#include "kube/mock.c" // NOLINT(bugprone-suspicious-include)
