/* What the agent reads for snapshots. */
#include "fuzz.h"

#include "agent/snapshot/criu.h"
#include "agent/snapshot/grant.h"
#include "base/file.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static const struct envelope_key key = {{1}};

static bool opens_whole(const char *path)
{
    CLEANUP(snapshot_image_free_at)
    struct snapshot_image *image = snapshot_image_open(open(path, O_RDONLY), &key, NULL);

    return image && snapshot_image_verify(image, 0, TIME_NEVER, &(bool){0}, NULL);
}

/* A file on a volume that others can write: the input itself, and a true one with the input laid
 * over its end, where the index and its length are. */
FUZZ(snapshot_file)
{
    const char *path = fuzz_path("image");
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    CLEANUP(snapshot_image_free_at)
    struct snapshot_image *image = snapshot_image_create(dup(fd), &key, NULL);
    AUTO_STREAM struct snapshot_stream stream = snapshot_stream_create(image, "a");
    bool is_changed = false;
    char byte;

    REQUIRE(!opens_whole(fuzz_write("raw", text, size)));
    REQUIRE(snapshot_stream_write(&stream, text, size, NULL) &&
            snapshot_stream_flush(&stream, NULL) && snapshot_image_finish(image, NULL));
    for (off_t i = 0, end = lseek(fd, 0, SEEK_END); (size_t)i < size && i < 256; i++) {
        REQUIRE(pread(fd, &byte, 1, end - 1 - i) == 1);
        byte = (char)(byte ^ text[i]);
        REQUIRE(pwrite(fd, &byte, 1, end - 1 - i) == 1);
        is_changed |= text[i] != 0;
    }
    REQUIRE(opens_whole(path) == !is_changed);
}

/* A request on CRIU's socket, and its log. */
FUZZ(criu_words)
{
    AUTO_FREE char *name = snapshot_criu_parse_request((const unsigned char *)text, size);
    AUTO_FREE char *log = mem_strdup(text);
    struct error error;

    REQUIRE(!name || (*name && !strchr(name, '/')));
    snapshot_criu_explain(log, &error);

    json_auto_t *reason = json_string(error.text);
    REQUIRE(reason);
}

/* A ReclaimAgent's spec.snapshot. */
FUZZ_TREE(snapshot_grant)
{
    json_auto_t *object =
        json_pack("{s:{s:o?}}", "spec", "snapshot", json_loadb(text, size, 0, NULL));
    struct snapshot_grant grant;

    if (!snapshot_grant_decode(object, &(struct envelope_recipient){key, "own"}, &grant))
        return;
    REQUIRE(grant.refusal);
    json_decref(grant.spec);
}
