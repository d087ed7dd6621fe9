/* Orbax, by its marks of completion alone. It notes the time of the commit in the step's metadata,
 * and then renames the folder or, where that is not atomic, writes commit_success.txt. */
#include "base/text.h"
#include "checkpoint/format.h"
#include "checkpoint/parts.h"
#include "checkpoint/scan.h"

#define METADATA "_CHECKPOINT_METADATA"
#define SUCCESS "commit_success.txt"

static bool claims(const char *name)
{
    return text_equal(name, METADATA) || text_equal(name, SUCCESS);
}

static bool fits(const struct checkpoint_folder *folder)
{
    return checkpoint_folder_has_any(folder, claims);
}

static bool check_committed(const struct checkpoint_candidate *candidate, struct error *error)
{
    int64_t size, committed;
    AUTO_FILE FILE *success = checkpoint_open(candidate, SUCCESS, &size, NULL);
    AUTO_FILE FILE *metadata = success ? NULL : checkpoint_open(candidate, METADATA, &size, error);

    if (success)
        return true;
    return metadata &&
           checkpoint_scan_count(metadata, "commit_timestamp_nsecs", &committed, error) &&
           (committed >= 0 ||
            error_set(error, "unfinished: it has no time of commit, and there is no " SUCCESS));
}

static bool verify(struct checkpoint_verification *verification)
{
    verification->lacks_sums = true;
    verification->result->proof = CHECKPOINT_PROOF_MARKER;
    if (!check_committed(verification->candidate, &verification->result->reason))
        return checkpoint_verification_blame(verification, METADATA);
    return checkpoint_verify_tree(verification);
}

const struct checkpoint_format checkpoint_orbax = {
    .name = "orbax",
    .fits = fits,
    .claims = claims,
    .verify = verify,
};
