/* A suite is built from its own folder, and this one shares the fleet suite's way to write objects.
 */
#include "fleet/feed.c" // NOLINT(bugprone-suspicious-include)
