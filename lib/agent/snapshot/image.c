#include "agent/snapshot/image.h"

#include "base/compare.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC "reclaim-snap-v1\n"
#define TAG_BYTES 16
#define SLOT_BYTES (SNAPSHOT_CHUNK_BYTES + 65536) /* with its tag, in whole pages */
#define RING_BYTES (SNAPSHOT_RING_CHUNKS * SLOT_BYTES)
#define MOST_INDEX_BYTES ((uint64_t)64 * 1024 * 1024)

enum chunk_kind { CHUNK_DATA, CHUNK_INDEX };

struct head {
    char magic[sizeof(MAGIC) - 1];
    struct envelope_key salt;
};

/* It is the spool's thread's until the finish. */
struct read_back {
    struct snapshot_image *image;
    unsigned char *data;
    int64_t checked;
    struct error damage;
};

struct snapshot_image {
    int fd;
    EVP_CIPHER_CTX *cipher;
    struct head head;
    int64_t bytes;
    json_t *index; /* has `facts` and `streams` */
    struct digest_text digest;

    /* Of one that is written. */
    struct snapshot_spool *spool;
    struct read_back read_back;
};

static struct snapshot_image *image_new(int fd)
{
    struct snapshot_image *image = mem_alloc(1, sizeof(*image));

    *image = (struct snapshot_image){.fd = fd, .cipher = mem_check(EVP_CIPHER_CTX_new())};
    return image;
}

void snapshot_image_free(struct snapshot_image *image)
{
    if (!image)
        return;
    snapshot_spool_free(image->spool);
    snapshot_image_free(image->read_back.image);
    free(image->read_back.data);
    mem_close_at(&image->fd);
    EVP_CIPHER_CTX_free(image->cipher);
    json_decref(image->index);
    free(image);
}

static void set_key(struct snapshot_image *image, const struct envelope_key *key,
                    const struct head *head, bool seals)
{
    struct envelope_key own = envelope_derive_key(key, head, sizeof(*head));

    image->head = *head;
    if (EVP_CipherInit_ex(image->cipher, EVP_aes_256_gcm(), NULL, own.bytes, NULL, seals) != 1)
        abort();
}

/* In place, in whichever direction the key was set for. The tag follows the text. */
static bool crypt_chunk(const struct snapshot_image *image, enum chunk_kind kind, int64_t offset,
                        unsigned char *data, size_t size)
{
    EVP_CIPHER_CTX *cipher = image->cipher;
    bool seals = EVP_CIPHER_CTX_is_encrypting(cipher);
    uint64_t place = htole64((uint64_t)offset);
    unsigned char nonce[12] = {(unsigned char)kind};
    int done;

    memcpy(nonce + sizeof(nonce) - sizeof(place), &place, sizeof(place));
    return EVP_CipherInit_ex(cipher, NULL, NULL, NULL, nonce, -1) == 1 &&
           EVP_CipherUpdate(cipher, data, &done, data, (int)size) == 1 &&
           (seals || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, TAG_BYTES, data + size)) &&
           EVP_CipherFinal_ex(cipher, data + size, &done) == 1 &&
           (!seals || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, TAG_BYTES, data + size));
}

json_t *snapshot_image_facts(const struct snapshot_image *image)
{
    return json_object_get(image->index, "facts");
}

static json_t *streams_of(const struct snapshot_image *image)
{
    return json_object_get(image->index, "streams");
}

static int64_t number_at(const json_t *extents, size_t position)
{
    return json_integer_value(json_array_get(extents, position));
}

static struct snapshot_stream stream_new(struct snapshot_image *image, json_t *extents)
{
    void *ring = mmap(NULL, RING_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    mem_check(ring == MAP_FAILED ? NULL : ring);
    return (struct snapshot_stream){image, json_incref(extents), .ring = ring, .data = ring};
}

void snapshot_stream_clear(struct snapshot_stream *stream)
{
    json_decref(stream->extents);
    if (stream->ring)
        munmap(stream->ring, RING_BYTES);
    *stream = (struct snapshot_stream){0};
}

/* Writing. */

static bool append(struct snapshot_image *image, const void *data, size_t size, struct error *error)
{
    image->bytes += (int64_t)size;
    return snapshot_spool_write(image->spool, data, size, error);
}

static bool append_chunk(struct snapshot_image *image, enum chunk_kind kind, unsigned char *data,
                         size_t size, struct error *error)
{
    if (!crypt_chunk(image, kind, image->bytes, data, size))
        return error_set(error, "cannot encrypt it");
    return append(image, data, size + TAG_BYTES, error);
}

struct snapshot_image *snapshot_image_create(int fd, const struct envelope_key *key,
                                             struct error *error)
{
    CLEANUP(snapshot_image_free_at) struct snapshot_image *image = image_new(fd);
    struct head head = {.salt = envelope_random_key()};

    memcpy(head.magic, MAGIC, sizeof(head.magic));
    set_key(image, key, &head, true);
    image->spool = snapshot_spool_new(fd);
    image->index = mem_check(json_pack("{s:{},s:{}}", "facts", "streams"));
    return append(image, &head, sizeof(head), error) ? TAKE(image) : NULL;
}

bool snapshot_image_finish(struct snapshot_image *image, struct error *error)
{
    size_t size = json_dumpb(image->index, NULL, 0, JSON_COMPACT);
    AUTO_FREE char *text = mem_alloc(size + TAG_BYTES, 1);
    uint64_t length = htole64(size);

    if (size > MOST_INDEX_BYTES)
        return error_set(error, "it has too many parts");
    json_dumpb(image->index, text, size, JSON_COMPACT);
    return append_chunk(image, CHUNK_INDEX, (unsigned char *)text, size, error) &&
           append(image, &length, sizeof(length), error) &&
           snapshot_spool_finish(image->spool, error) &&
           (!image->read_back.damage.text[0] ||
            error_set(error, "%s", image->read_back.damage.text));
}

struct snapshot_stream snapshot_stream_create(struct snapshot_image *image, const char *name)
{
    json_auto_t *extents = mem_check(json_array());

    json_object_set(streams_of(image), name, extents);
    return stream_new(image, extents);
}

/* Where the chunk after so much text of a run begins. All but its last are full. */
static int64_t offset_after(int64_t offset, int64_t passed)
{
    return offset + passed + passed / (int64_t)SNAPSHOT_CHUNK_BYTES * TAG_BYTES;
}

bool snapshot_stream_flush(struct snapshot_stream *stream, struct error *error)
{
    size_t size = stream->end, count = json_array_size(stream->extents);
    int64_t offset = stream->image->bytes, length = number_at(stream->extents, count - 1);

    if (!size)
        return true;
    if (count && length % (int64_t)SNAPSHOT_CHUNK_BYTES == 0 &&
        offset_after(number_at(stream->extents, count - 2), length) == offset) {
        json_integer_set(json_array_get(stream->extents, count - 1), length + (int64_t)size);
    } else {
        json_array_append_new(stream->extents, json_integer(offset));
        json_array_append_new(stream->extents, json_integer((int64_t)size));
    }
    stream->end = 0;
    if (!append_chunk(stream->image, CHUNK_DATA, stream->data, size, error))
        return false;
    snapshot_spool_read_back(stream->image->spool, size + TAG_BYTES);
    return true;
}

bool snapshot_stream_write(struct snapshot_stream *stream, const void *data, size_t size,
                           struct error *error)
{
    for (size_t done = 0, part; done < size; done += part) {
        part = LESSER(size - done, SNAPSHOT_CHUNK_BYTES - stream->end);
        memcpy(stream->data + stream->end, (const char *)data + done, part);
        stream->end += part;
        if (stream->end == SNAPSHOT_CHUNK_BYTES && !snapshot_stream_flush(stream, error))
            return false;
    }
    return true;
}

/* Reading. */

static bool read_at(const struct snapshot_image *image, int64_t offset, void *data, size_t size,
                    struct error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(image->fd, (char *)data + done, size - done, offset + (int64_t)done);

        if (got <= 0)
            return got ? error_errno(error, "cannot read it") : error_set(error, "it is cut short");
        done += (size_t)got;
    }
    return true;
}

static bool read_index(struct snapshot_image *image, const struct head *head, struct error *error)
{
    int64_t room = image->bytes - (int64_t)(sizeof(*head) + TAG_BYTES + sizeof(uint64_t));
    uint64_t size = 0;

    if (room > 0 &&
        !read_at(image, image->bytes - (int64_t)sizeof(size), &size, sizeof(size), error))
        return false;
    size = le64toh(size);
    if (!size || size > (uint64_t)room || size > MOST_INDEX_BYTES)
        return error_set(error, "it is damaged or cut short");

    int64_t offset = room + (int64_t)(sizeof(*head) - size);
    AUTO_FREE unsigned char *both = mem_alloc(sizeof(*head) + size + TAG_BYTES, 1);
    unsigned char *text = both + sizeof(*head);
    if (!read_at(image, offset, text, size + TAG_BYTES, error))
        return false;
    memcpy(both, head, sizeof(*head));
    image->digest = digest_of(both, sizeof(*head) + size + TAG_BYTES);
    if (!crypt_chunk(image, CHUNK_INDEX, offset, text, size))
        return error_set(error, "it is damaged, or was not written with this job's key");
    image->index = json_loadb((char *)text, size, 0, NULL);
    return image->index || error_set(error, "its index cannot be read");
}

struct snapshot_image *snapshot_image_open(int fd, const struct envelope_key *key,
                                           struct error *error)
{
    CLEANUP(snapshot_image_free_at) struct snapshot_image *image = image_new(fd);
    struct stat status;
    struct head head;

    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode)) {
        error_set(error, "it is no regular file");
        return NULL;
    }
    image->bytes = status.st_size;
    if (!read_at(image, 0, &head, sizeof(head), error))
        return NULL;
    if (memcmp(head.magic, MAGIC, sizeof(head.magic)) != 0) {
        error_set(error, "it is no snapshot that this agent can read");
        return NULL;
    }
    posix_fadvise(fd, 0, 0, POSIX_FADV_SEQUENTIAL);
    set_key(image, key, &head, false);
    return read_index(image, &head, error) ? TAKE(image) : NULL;
}

int64_t snapshot_image_bytes(const struct snapshot_image *image)
{
    return image->bytes;
}

struct digest_text snapshot_image_digest(const struct snapshot_image *image)
{
    return image->digest;
}

bool snapshot_stream_open(struct snapshot_image *image, const char *name,
                          struct snapshot_stream *stream)
{
    json_t *extents = json_object_get(streams_of(image), name);

    if (extents)
        *stream = stream_new(image, extents);
    return extents;
}

void snapshot_stream_turn(struct snapshot_stream *stream)
{
    stream->data = stream->ring + ((size_t)(stream->data - stream->ring) + SLOT_BYTES) % RING_BYTES;
}

struct chunk {
    int64_t offset;
    size_t size; /* of its text */
};

static bool open_chunk(const struct snapshot_image *image, struct chunk chunk, unsigned char *data,
                       struct error *error)
{
    return crypt_chunk(image, CHUNK_DATA, chunk.offset, data, chunk.size) ||
           error_set(error, "it is damaged near byte %" PRId64, chunk.offset);
}

static bool load_chunk(struct snapshot_stream *stream, struct chunk chunk, struct error *error)
{
    return read_at(stream->image, chunk.offset, stream->data, chunk.size + TAG_BYTES, error) &&
           open_chunk(stream->image, chunk, stream->data, error);
}

/* False at the stream's end. */
static bool find_chunk(const struct snapshot_stream *stream, struct chunk *next)
{
    int64_t length = number_at(stream->extents, stream->extent + 1);

    *next = (struct chunk){offset_after(number_at(stream->extents, stream->extent), stream->passed),
                           LESSER((size_t)(length - stream->passed), SNAPSHOT_CHUNK_BYTES)};
    return stream->extent < json_array_size(stream->extents);
}

static void pass_chunk(struct snapshot_stream *stream, struct chunk chunk)
{
    stream->passed += (int64_t)chunk.size;
    if (stream->passed == number_at(stream->extents, stream->extent + 1)) {
        stream->extent += 2;
        stream->passed = 0;
    }
}

bool snapshot_stream_refill(struct snapshot_stream *stream, struct error *error)
{
    struct chunk chunk;

    if (stream->begin < stream->end || !find_chunk(stream, &chunk))
        return true;
    if (!load_chunk(stream, chunk, error))
        return false;
    stream->begin = 0;
    stream->end = chunk.size;
    pass_chunk(stream, chunk);
    return true;
}

bool snapshot_stream_read(struct snapshot_stream *stream, void *data, size_t size,
                          struct error *error)
{
    for (size_t done = 0, part; done < size; done += part) {
        if (!snapshot_stream_refill(stream, error))
            return false;
        part = LESSER(size - done, stream->end - stream->begin);
        if (!part)
            return error_set(error, "a part of it ends too soon");
        memcpy((char *)data + done, stream->data + stream->begin, part);
        stream->begin += part;
    }
    return true;
}

/* Verifying. */

/* What a volume will not give back yet is no damage: it is left for snapshot_image_verify. */
static bool check_chunk(void *context, int64_t offset, size_t size)
{
    struct read_back *back = context;

    if (!read_at(back->image, offset, back->data, size, NULL) ||
        !open_chunk(back->image, (struct chunk){offset, size - TAG_BYTES}, back->data,
                    &back->damage))
        return false;
    back->checked = offset + (int64_t)size;
    return true;
}

void snapshot_image_read_back(struct snapshot_image *image, int fd, const struct envelope_key *key,
                              struct snapshot_pace pace)
{
    image->read_back = (struct read_back){image_new(fd), .data = mem_alloc(SLOT_BYTES, 1)};
    set_key(image->read_back.image, key, &image->head, false);
    snapshot_spool_set_reader(image->spool, check_chunk, &image->read_back, pace);
}

int64_t snapshot_image_checked(const struct snapshot_image *image)
{
    return image->read_back.checked;
}

bool snapshot_image_verify(struct snapshot_image *image, int64_t from, duration_ms until,
                           bool *read_all, struct error *error)
{
    const char *name;
    json_t *extents;

    *read_all = false;
    json_object_foreach(streams_of(image), name, extents) {
        AUTO_STREAM struct snapshot_stream stream = stream_new(image, extents);

        for (struct chunk chunk; find_chunk(&stream, &chunk); pass_chunk(&stream, chunk)) {
            if (chunk.offset < from)
                continue;
            if (time_monotonic() >= until)
                return true;
            if (!load_chunk(&stream, chunk, error))
                return false;
        }
    }
    *read_all = true;
    return true;
}
