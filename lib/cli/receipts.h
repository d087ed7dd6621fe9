/* Lists receipts by the namespace that they belong to, wherever they are stored. */
#pragma once

#include "cli/session.h"
#include "kube/list.h"

/* As kube_list_blocking(), with the session's error. Those that were moved to reclaimd's namespace
 * come first, so that a reader who counts each receipt once takes them and not their originals.
 * Whoever may not read that namespace gets only the rest. */
enum kube_outcome cli_list_receipts(struct cli_session *session,
                                    const struct kube_listing *listing);
