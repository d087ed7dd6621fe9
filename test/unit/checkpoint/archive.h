/* Writes archives laid out as torch.save's are. test_verify_torch.py has the real ones. */
#pragma once

#include "volume.h"

#include <zlib.h>

/* {"inner": {"step": 9}, "step": N}, with the second "step" taken from the memo. */
#define PICKLE_OF_STEP(byte) \
    "\x80\x04}\x94(\x8c\x05inner\x94}\x94\x8c\x04step\x94K\x09sh\x03K" byte "u."
#define PICKLE_OF_NOTHING "\x80\x02}."
/* {"l.weight": []} */
#define PICKLE_OF_WEIGHTS "\x80\x04}\x8c\x08l.weight]s."
/* {"state": {}, "param_groups": []} */
#define PICKLE_OF_OPTIMIZER "\x80\x04}(\x8c\x05state}\x8c\x0cparam_groups]u."
/* Both, under keys that say nothing, and with no step or with one. */
#define PICKLE_OF_BOTH_AND(items) \
    "\x80\x04}(\x8c\x01g}\x8c\x08l.weight]s\x8c\x01h}\x8c\x0cparam_groups]s" items "u."
#define PICKLE_OF_ALL PICKLE_OF_BOTH_AND("")
#define PICKLE_OF_ALL_AT(byte) PICKLE_OF_BOTH_AND("\x8c\x04stepK" byte)

static inline void archive_put(FILE *file, uint64_t value, int bytes)
{
    for (int i = 0; i < bytes; i++)
        putc(i < 8 ? (int)(value >> 8 * i & 0xff) : 0, file);
}

/* With `wide`, the directory has every size and offset in a ZIP64 field. */
static inline void archive_append(FILE *file, const char *pickle, bool wide)
{
    const char *names[] = {"a/data.pkl", "a/data/0", "a/version"};
    const char *contents[] = {pickle, "weights", "3\n"};
    uint64_t begin = (uint64_t)ftell(file), offsets[3], crcs[3];

    for (size_t i = 0; i < 3; i++) {
        offsets[i] = (uint64_t)ftell(file) - begin;
        crcs[i] = crc32_z(0, (const unsigned char *)contents[i], strlen(contents[i]));
        archive_put(file, 0x0008000004034b50, 26);
        archive_put(file, strlen(names[i]), 4);
        fprintf(file, "%s%sPK\x07\x08", names[i], contents[i]);
        archive_put(file, crcs[i], 12);
    }

    uint64_t directory = (uint64_t)ftell(file) - begin;
    for (size_t i = 0; i < 3; i++) {
        uint64_t size = strlen(contents[i]);

        archive_put(file, 0x02014b50, 8);
        archive_put(file, 8, 8);
        archive_put(file, crcs[i], 4);
        archive_put(file, wide ? UINT64_MAX : size << 32 | size, 8);
        archive_put(file, strlen(names[i]), 2);
        archive_put(file, wide ? 28 : 0, 12);
        archive_put(file, wide ? UINT32_MAX : offsets[i], 4);
        fputs(names[i], file);
        for (int field = 0; wide && field < 4; field++)
            archive_put(file, (uint64_t[]){0x180001, size, size, offsets[i]}[field], field ? 8 : 4);
    }

    uint64_t size = (uint64_t)ftell(file) - begin - directory;
    archive_put(file, 0x06054b50, 10);
    archive_put(file, 3, 2);
    archive_put(file, size, 4);
    archive_put(file, directory, 6);
}

static inline void archive_write(const char *path, const char *pickle)
{
    FILE *file = volume_create(path);

    archive_append(file, pickle, false);
    fclose(file);
}

/* A distributed checkpoint of one shard with two items. */
static inline void archive_write_distributed(const char *folder)
{
    AUTO_FREE char *shard = mem_printf("%s/__0_0.distcp", folder);
    AUTO_FREE char *metadata = mem_printf("%s/.metadata", folder);
    FILE *file = volume_create(shard);

    archive_append(file, PICKLE_OF_NOTHING, false);
    uint64_t length = (uint64_t)ftell(file);
    archive_append(file, PICKLE_OF_NOTHING, false);
    fclose(file);

    file = volume_create(metadata);
    fputs("\x80\x04]", file);
    for (uint64_t i = 0; i < 2; i++) {
        fputs("}(\x8c\x0drelative_path\x8c\x0c__0_0.distcp\x8c\x06offset\x8a\x05", file);
        archive_put(file, i * length, 5);
        fputs("\x8c\x06lengthJ", file);
        archive_put(file, length, 4);
        fputs("ua", file);
    }
    fputs(".", file);
    fclose(file);
}

/* Each is a second later than the one before. */
static inline void archive_write_next(const char *path, const char *pickle)
{
    static time_t clock = 1000;

    archive_write(path, pickle);
    volume_set_time(path, ++clock);
}
