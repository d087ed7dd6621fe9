#include "archive/key.h"
#include "base/arena.h"
#include "cli/command.h"
#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Never replaces a file: an old public key may be all that vouches for old receipts. */
static bool write_new(const char *path, const char *text, mode_t mode, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

    if (fd < 0 && errno == EEXIST)
        return error_set(error, "%s exists already, and is kept; choose another name", path);
    if (fd < 0)
        return error_errno(error, "cannot write %s", path);
    if (dprintf(fd, "%s", text) == (int)strlen(text) && fsync(fd) == 0)
        return true;
    error_errno(error, "cannot write %s", path);
    unlink(path);
    return false;
}

static bool write_pair(const struct archive_key *key, const char *private_path,
                       const char *public_path, struct error *error)
{
    AUTO_FREE char *private = archive_key_private_pem(key);
    AUTO_FREE char *public = archive_key_public_pem(key);

    if (!write_new(private_path, private, 0600, error))
        return false;
    if (write_new(public_path, public, 0644, error))
        return true;
    unlink(private_path);
    return false;
}

static enum cli_status run(int argc, char **argv)
{
    if (cli_next_flag(&cli_keygen, argc, argv) != CLI_FLAGS_END)
        return CLI_TROUBLE;
    if (argc - optind != 1 || !*argv[optind])
        return cli_misuse(&cli_keygen, "give one PATH, to which .key and .pub are added");

    CLEANUP(arena_clear) struct arena arena = {0};
    CLEANUP(archive_key_free_at) struct archive_key *key = archive_key_generate();
    const char *private = arena_printf(&arena, "%s.key", argv[optind]);
    const char *public = arena_printf(&arena, "%s.pub", argv[optind]);
    struct error error;

    if (!write_pair(key, private, public, &error)) {
        text_line(stderr, "error: %s", error.text);
        return CLI_TROUBLE;
    }
    text_line(stdout, "Made key %s. Publish %s, and keep it for as long as its receipts.",
              archive_key_id(key), public);
    text_line(stdout, "Keep %s secret. To give it to the archiver:", private);
    text_line(stdout,
              "  kubectl create secret generic reclaimd-archive-key -n reclaimd-system "
              "--from-file=seal.key=%s",
              cli_shell_word(&arena, private));
    return CLI_OK;
}

const struct cli_command cli_keygen = {
    .name = "keygen",
    .summary = "Make a key pair with which the archiver seals receipts",
    .help = "Usage:\n"
            "  kubectl reclaim keygen PATH\n\n"
            "It writes the Ed25519 private key to PATH.key and the public one to PATH.pub, and\n"
            "overwrites neither. It needs no cluster.\n\n",
    .examples = "Example:\n"
                "  kubectl reclaim keygen seal-2027\n",
    .run = run,
    .operand = "PATH",
};
