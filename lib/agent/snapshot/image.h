/* A snapshot's file: named streams, encrypted and authenticated as they are written.
 *
 * It is a magic line and a salt, then chunks, then an index and its length. The file's key is
 * derived from the job's and the salt. Each chunk is sealed with AES-256-GCM under a nonce that is
 * its offset, so none can be moved, and the index, which says which chunks make up each stream, has
 * a nonce that no chunk has. No byte is handed on before its chunk's tag has been checked.
 *
 * Every call blocks for as long as the volume does. */
#pragma once

#include "agent/snapshot/spool.h"
#include "base/digest.h"
#include "base/envelope.h"
#include "base/json.h"

/* Small enough to stay in a core's cache from its reading to its writing. */
#define SNAPSHOT_CHUNK_BYTES ((size_t)256 * 1024)

/* How many a stream can hold at once. */
#define SNAPSHOT_RING_CHUNKS 6

struct snapshot_image;

/* Each takes over `fd`, even if it fails. */
struct snapshot_image *snapshot_image_create(int fd, const struct envelope_key *key,
                                             struct error *error);
struct snapshot_image *snapshot_image_open(int fd, const struct envelope_key *key,
                                           struct error *error);

void snapshot_image_free(struct snapshot_image *image);
DEFINE_CLEANUP(struct snapshot_image *, snapshot_image_free)

/* What the taker wants the restorer to know: an object that is stored with the index. Borrowed. */
json_t *snapshot_image_facts(const struct snapshot_image *image);

/* Has chunks read back from `fd`, which it takes over, and authenticated, while later ones are
 * written. Call it before the first. */
void snapshot_image_read_back(struct snapshot_image *image, int fd, const struct envelope_key *key,
                              struct snapshot_pace pace);

/* Writes the index. The file is not synced. False too if a chunk was read back damaged. */
bool snapshot_image_finish(struct snapshot_image *image, struct error *error);

/* Of one that was finished: every chunk that begins before this offset was read back intact. */
int64_t snapshot_image_checked(const struct snapshot_image *image);

/* Of one that was opened. The digest covers the salt and the index. */
int64_t snapshot_image_bytes(const struct snapshot_image *image);
struct digest_text snapshot_image_digest(const struct snapshot_image *image);

/* Authenticates every chunk that begins at `from` or later, until time_monotonic() reaches `until`.
 * False if one is damaged. */
bool snapshot_image_verify(struct snapshot_image *image, int64_t from, duration_ms until,
                           bool *read_all, struct error *error);

/* One stream, being written or read. What is in `data`, from `begin` to `end`, awaits its turn. */
struct snapshot_stream {
    struct snapshot_image *image;
    json_t *extents; /* an offset and a length of text for each run of chunks */
    size_t extent;   /* when reading: the run, and how much of it has been read */
    int64_t passed;
    unsigned char *ring, *data;
    size_t begin, end;
};

void snapshot_stream_clear(struct snapshot_stream *stream);
#define AUTO_STREAM CLEANUP(snapshot_stream_clear)

/* It replaces any of that name, which must be UTF-8. */
struct snapshot_stream snapshot_stream_create(struct snapshot_image *image, const char *name);

/* Seals what is in `data` as a chunk. Call it when that is full, and at the stream's end. */
bool snapshot_stream_flush(struct snapshot_stream *stream, struct error *error);
bool snapshot_stream_write(struct snapshot_stream *stream, const void *data, size_t size,
                           struct error *error);

/* False if there is none of that name. */
bool snapshot_stream_open(struct snapshot_image *image, const char *name,
                          struct snapshot_stream *stream);

/* Has the next chunk go beside this one, which then stays as it is for the ring's length, and after
 * the stream is cleared. So its pages can be lent to a pipe. */
void snapshot_stream_turn(struct snapshot_stream *stream);

/* Loads the next chunk if `data` has been used up. At the stream's end it stays empty. */
bool snapshot_stream_refill(struct snapshot_stream *stream, struct error *error);
bool snapshot_stream_read(struct snapshot_stream *stream, void *data, size_t size,
                          struct error *error);
