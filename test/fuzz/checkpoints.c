/* What a job leaves in its checkpoint folder. */
#include "fuzz.h"

#include "checkpoint/checkpoint.h"
#include "checkpoint/kind.h"
#include "checkpoint/rollback.h"

#include <endian.h>
#include <string.h>
#include <sys/xattr.h>

static void verify_all(void)
{
    AUTO_LISTING struct checkpoint_listing *listing = checkpoint_list(fuzz_path(""), NULL);

    checkpoint_listing_sort(listing);
    LIST_EACH(candidate, &listing->candidates) {
        struct checkpoint found = checkpoint_verify(candidate, TIME_NEVER);

        REQUIRE(found.verdict == CHECKPOINT_VALID ? found.digest[0] : found.reason.text[0]);
        json_decref(checkpoint_to_json(&found));
    }
    if (listing->candidates.count) {
        const char *failed = listing->candidates.items[0].path;

        REQUIRE(checkpoint_find_fallback(listing, failed, TIME_NEVER).reason.text[0]);
    }
}

/* Folders of every format, with their names, manifests, indexes and pointers. */
FUZZ_TREE(checkpoint)
{
    fuzz_write_parts(text, size);
    verify_all();
}

/* A ZIP archive with a pickle in it. */
FUZZ(torch)
{
    fuzz_write("model.pt", text, size);
    verify_all();
}

/* The metadata of a distributed checkpoint. */
FUZZ(pickle)
{
    fuzz_write(".metadata", text, size);
    fuzz_write("__0_0.distcp", "12345678", 8);
    verify_all();
}

/* The note of rollbacks, read and then written back with one more. */
FUZZ(rollbacks)
{
    fuzz_write(".reclaim-rollbacks", text, size);
    fuzz_write("step-1.pt", "", 0);
    fuzz_write("step-2.pt", "", 0);

    AUTO_LISTING struct checkpoint_listing *listing = checkpoint_list(fuzz_path(""), NULL);
    REQUIRE(checkpoint_rollbacks_add(listing, INT64_MAX, NULL));
    verify_all();
    removexattr(listing->root, "user.reclaimd.rollbacks");
}

/* The header alone, since its length would have to change with it. */
FUZZ_TREE(safetensors)
{
    uint64_t length = htole64(size);
    size_t whole = sizeof(length) + size + 16;
    AUTO_FREE char *bytes = mem_alloc(whole, 1);
    struct error error;

    memcpy(mempcpy(bytes, &length, sizeof(length)), text, size);
    AUTO_FILE FILE *file = mem_check(fmemopen(bytes, whole, "r"));
    checkpoint_safetensors_check(file, (int64_t)whole, &error);
}
