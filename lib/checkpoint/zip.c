/* An archive's end says where its directory is, and so where it begins. A file is therefore walked
 * from its last archive to its first. */
#include "checkpoint/zip.h"

#include "base/compare.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define END_BYTES 22
#define LOCATOR_BYTES 20
#define END64_BYTES 56
#define ENTRY_BYTES 46
#define HEADER_BYTES 30
#define MAX_NAME_BYTES 1024
#define MAX_EXTRA_BYTES 256
#define HAS_DESCRIPTOR 0x8 /* a flag: the CRC follows the data */
#define STORED 0
#define ZIP64_FIELD 1

struct walk {
    int fd;
    EVP_MD_CTX *hash;                 /* or NULL */
    struct checkpoint_reader *reader; /* NULL leaves the data unread */
    struct checkpoint_zip found;
    struct error *error;
};

/* Offsets in the file. */
struct archive {
    int64_t begin, directory, directory_end;
    uint64_t records;
};

struct record {
    char name[MAX_NAME_BYTES + 1];
    size_t name_bytes;
    uint64_t flags, method, crc, size, header; /* `header` is from the archive's beginning */
    int64_t data;
};

static uint64_t number(const unsigned char *bytes, size_t count)
{
    uint64_t value = 0;

    while (count--)
        value = value << 8 | bytes[count];
    return value;
}

static bool has_signature(const unsigned char *bytes, int third, int fourth)
{
    return bytes[0] == 'P' && bytes[1] == 'K' && bytes[2] == third && bytes[3] == fourth;
}

static bool read_at(const struct walk *walk, int64_t offset, void *bytes, size_t count)
{
    for (size_t done = 0; done < count;) {
        ssize_t got = pread(walk->fd, (char *)bytes + done, count - done, offset + (int64_t)done);

        if (got == 0)
            return error_set(walk->error, "truncated while it was read");
        if (got < 0 && errno != EINTR)
            return error_errno(walk->error, "cannot read it");
        done += (size_t)GREATER(got, 0);
    }
    return true;
}

static bool fail_without_end(const struct walk *walk, int64_t end)
{
    unsigned char head[4] = {0};

    if (walk->found.archives)
        return error_set(walk->error, "damaged: no ZIP archive ends at byte %" PRId64, end);
    if (end < (int64_t)sizeof(head))
        return error_set(walk->error, "truncated: it has only %" PRId64 " bytes", end);
    return read_at(walk, 0, head, sizeof(head)) &&
           error_set(walk->error, has_signature(head, 3, 4)
                                      ? "truncated: its ZIP directory is missing"
                                      : "it is not a ZIP archive, as torch.save writes");
}

static bool find_archive(const struct walk *walk, int64_t end, struct archive *archive)
{
    unsigned char tail[END64_BYTES + LOCATOR_BYTES + END_BYTES] = {0};
    const unsigned char *last = tail + END64_BYTES + LOCATOR_BYTES;
    size_t count = (size_t)LESSER(end, (int64_t)sizeof(tail));

    if (!read_at(walk, end - (int64_t)count, tail + sizeof(tail) - count, count))
        return false;
    if (!has_signature(last, 5, 6))
        return fail_without_end(walk, end);

    bool wide = has_signature(tail + END64_BYTES, 6, 7);
    uint64_t size = wide ? number(tail + 40, 8) : number(last + 12, 4);
    uint64_t offset = wide ? number(tail + 48, 8) : number(last + 16, 4);

    archive->records = wide ? number(tail + 32, 8) : number(last + 10, 2);
    archive->directory_end = end - (wide ? (int64_t)sizeof(tail) : END_BYTES);
    if ((wide && !has_signature(tail, 6, 6)) || size > (uint64_t)archive->directory_end ||
        offset > (uint64_t)archive->directory_end - size)
        return error_set(walk->error, "damaged: its ZIP directory does not fit the file");
    archive->directory = archive->directory_end - (int64_t)size;
    archive->begin = archive->directory - (int64_t)offset;
    return true;
}

/* The fields that did not fit 32 bits follow one another in the ZIP64 field. */
static void widen(uint64_t fields[3], const unsigned char *extra, size_t count)
{
    for (size_t at = 0; at + 4 <= count; at += 4 + number(extra + at + 2, 2)) {
        if (number(extra + at, 2) != ZIP64_FIELD)
            continue;
        for (size_t i = 0, next = at + 4; i < 3 && next + 8 <= count; i++) {
            if (fields[i] == UINT32_MAX) {
                fields[i] = number(extra + next, 8);
                next += 8;
            }
        }
    }
}

/* Reads the directory's entry at `at`, and moves on to the next. */
static bool read_entry(const struct walk *walk, const struct archive *archive, int64_t *at,
                       struct record *record)
{
    unsigned char entry[ENTRY_BYTES + MAX_NAME_BYTES + MAX_EXTRA_BYTES] = {0};
    size_t count = (size_t)LESSER(archive->directory_end - *at, (int64_t)sizeof(entry));

    if (!read_at(walk, *at, entry, count))
        return false;

    size_t name_bytes = number(entry + 28, 2), extra_bytes = number(entry + 30, 2);
    size_t total = ENTRY_BYTES + name_bytes + extra_bytes + number(entry + 32, 2);
    if (!has_signature(entry, 1, 2) || total > count || name_bytes > MAX_NAME_BYTES)
        return error_set(walk->error, "damaged: its ZIP directory breaks off at byte %" PRId64,
                         *at);

    uint64_t fields[] = {number(entry + 24, 4), number(entry + 20, 4), number(entry + 42, 4)};
    widen(fields, entry + ENTRY_BYTES + name_bytes, extra_bytes);
    *record = (struct record){.name_bytes = name_bytes,
                              .flags = number(entry + 8, 2),
                              .method = number(entry + 10, 2),
                              .crc = number(entry + 16, 4),
                              .size = fields[1],
                              .header = fields[2]};
    memcpy(record->name, entry + ENTRY_BYTES, name_bytes);
    if (walk->hash)
        EVP_DigestUpdate(walk->hash, entry, total);
    *at += (int64_t)total;
    return true;
}

static bool fail_astray(const struct walk *walk, const struct record *record)
{
    return error_set(
        walk->error,
        "damaged or half overwritten: record \"%.100s\" is not as its ZIP directory says",
        record->name);
}

/* Finds the record's data, which must lie between `from` and the directory. Records in order cannot
 * overlap, so no byte is ever read twice. */
static bool locate(const struct walk *walk, const struct archive *archive, int64_t from,
                   struct record *record)
{
    unsigned char header[HEADER_BYTES + MAX_NAME_BYTES] = {0}, descriptor[8] = {0};
    size_t count = HEADER_BYTES + record->name_bytes;

    if (record->header > (uint64_t)(archive->directory - archive->begin))
        return fail_astray(walk, record);

    int64_t at = archive->begin + (int64_t)record->header;
    if (!read_at(walk, at, header, count))
        return false;
    record->data = at + (int64_t)(count + number(header + 28, 2));
    if (at < from || !has_signature(header, 3, 4) || number(header + 26, 2) != record->name_bytes ||
        memcmp(header + HEADER_BYTES, record->name, record->name_bytes) != 0 ||
        record->data > archive->directory ||
        record->size > (uint64_t)(archive->directory - record->data))
        return fail_astray(walk, record);

    const unsigned char *crc = header + 14;
    if (record->flags & HAS_DESCRIPTOR) {
        if (!read_at(walk, record->data + (int64_t)record->size, descriptor, sizeof(descriptor)))
            return false;
        crc = descriptor + (has_signature(descriptor, 7, 8) ? 4 : 0);
    }
    return number(crc, 4) == record->crc || fail_astray(walk, record);
}

static void add_to_crc(void *crc, const void *block, size_t size)
{
    *(uLong *)crc = crc32_z(*(uLong *)crc, block, size);
}

static bool check_data(struct walk *walk, const struct record *record)
{
    uLong crc = 0;

    if (record->size == 0)
        return true;
    /* With its CRCs switched off, torch writes 0. It compresses only TorchScript's source. */
    if (record->crc == 0 || record->method != STORED) {
        walk->found.lacks_sums = true;
        return true;
    }
    walk->found.has_sums = true;
    if (!walk->reader)
        return true;
    if (!checkpoint_reader_feed(walk->reader, record->data, (int64_t)record->size, add_to_crc, &crc,
                                walk->error))
        return false;
    return crc == record->crc ||
           error_set(
               walk->error,
               "the CRC-32 of record \"%.100s\" is %08lx, and its ZIP directory says %08" PRIx64,
               record->name, crc, record->crc);
}

static bool check_archive(struct walk *walk, const struct archive *archive)
{
    int64_t at = archive->directory, from = archive->begin;
    bool has_pickle = false, has_version = false;

    for (uint64_t i = 0; i < archive->records; i++) {
        struct record record = {0};

        if (!read_entry(walk, archive, &at, &record) || !locate(walk, archive, from, &record) ||
            !check_data(walk, &record))
            return false;
        from = record.data + (int64_t)record.size;
        has_version |= text_ends_with(record.name, "/version");
        walk->found.has_keras_weights |= text_starts_with(record.name, "model.weights.");
        if (text_equal(strchr(record.name, '/'), "/data.pkl")) {
            has_pickle = true;
            walk->found.pickle_offset = record.data;
            walk->found.pickle_size = record.method == STORED ? (int64_t)record.size : 0;
        }
    }
    if (at != archive->directory_end)
        return error_set(walk->error, "damaged: its ZIP directory is longer than its records");
    if (!has_pickle || !has_version)
        walk->found.not_torch = has_pickle ? "version" : "data.pkl";
    return true;
}

static bool walk_file(struct walk *walk, int64_t end)
{
    do {
        struct archive archive = {0};

        if (!find_archive(walk, end, &archive) || !check_archive(walk, &archive))
            return false;
        walk->found.archives++;
        end = archive.begin;
    } while (end > 0);
    return true;
}

bool checkpoint_zip_check(int fd, int64_t size, EVP_MD_CTX *hash, struct checkpoint_zip *found,
                          struct error *error)
{
    struct walk walk = {.fd = fd, .hash = hash, .error = error};
    bool sound = walk_file(&walk, size);

    *found = walk.found;
    return sound;
}

bool checkpoint_zip_check_torch(int fd, int64_t size, EVP_MD_CTX *hash,
                                struct checkpoint_zip *found, struct error *error)
{
    return checkpoint_zip_check(fd, size, hash, found, error) &&
           (!found->not_torch ||
            error_set(error, "it is a ZIP archive with no %s, so not of torch.save",
                      found->not_torch));
}

int64_t checkpoint_zip_find_pickle(int fd)
{
    const struct walk walk = {.fd = fd};
    unsigned char header[HEADER_BYTES] = {0};
    char name[MAX_NAME_BYTES + 1] = {0};

    if (!read_at(&walk, 0, header, sizeof(header)) || !has_signature(header, 3, 4))
        return 0;

    size_t name_bytes = number(header + 26, 2);
    if (number(header + 8, 2) != STORED || name_bytes > MAX_NAME_BYTES ||
        !read_at(&walk, HEADER_BYTES, name, name_bytes) || !text_ends_with(name, "/data.pkl"))
        return 0;
    return (int64_t)(HEADER_BYTES + name_bytes + number(header + 28, 2));
}

bool checkpoint_zip_compare(const struct checkpoint_sum *sum, int fd,
                            struct checkpoint_reader *reader, struct error *error)
{
    return walk_file(&(struct walk){.fd = fd, .reader = reader, .error = error}, sum->size);
}
