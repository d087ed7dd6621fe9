#include "command.h"
#include "slurm/export.h"

#include <stdio.h>

enum { LEDGER, STORE, KEY };

static int run(const char *const *values, struct error *error)
{
    CLEANUP(archive_store_free_at)
    struct archive_store *store = archive_store_open(values[STORE], error);

    if (!store)
        return EXIT_MISUSE;

    CLEANUP(archive_key_free_at) struct archive_key *key = archive_key_load(values[KEY], error);
    size_t count = 0;
    if (!key || !slurm_export(values[LEDGER], store, key, &count, error))
        return EXIT_FAILURE;
    printf("archived %zu receipt%s\n", count, count == 1 ? "" : "s");
    return EXIT_SUCCESS;
}

const struct command archive_command = {
    "archive",
    "Seal a ledger's finished receipts, and store those that are new",
    "--ledger ledger --store s3://receipts/slurm --key seal.pem",
    {
        [LEDGER] = {"ledger", "FOLDER", "what watch writes", .is_required = true},
        [STORE] = {"store", "LOCATION", "a folder, or s3://BUCKET/PREFIX", .is_required = true},
        [KEY] = {"key", "FILE", "an Ed25519 private key, in PEM", .is_required = true},
        HELP_FLAG,
    },
    run,
};
