/* Whose namespace a receipt belongs to.
 *
 * One that its namespace cannot keep is *moved* to reclaimd's own, under the same name, and says in
 * `spec.namespace` where it belongs. A seal covers that; the label only serves selectors. Until the
 * original is deleted both exist, and the moved one counts. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#define RECEIPT_NAMESPACE_LABEL "reclaimd.io/namespace"

bool receipt_is_moved(const json_t *receipt);

/* Its job's namespace, wherever it is stored; NULL if it has none, as on Slurm. */
const char *receipt_namespace(const json_t *receipt);

/* A new reference: the body that creates `receipt` in `ns`. It may be a stored receipt, or a merge
 * patch that holds a whole one. An archiver's mark is left behind, since no seal fits the copy. */
json_t *receipt_copy_to(const json_t *receipt, const char *ns);
