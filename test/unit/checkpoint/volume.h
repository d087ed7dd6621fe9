/* A scratch folder to write checkpoints in. Each test is a process, and so has its own. */
#pragma once

#include "base/digest.h"
#include "checkpoint/checkpoint.h"
#include "unit.h"

#include <endian.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

#define TENSOR "\"w\":{\"dtype\":\"F32\",\"shape\":[2],\"data_offsets\":[0,8]}"

static char volume_path[] = "/tmp/reclaimd-unit-XXXXXX";

static inline int volume_remove_entry(const char *path, const struct stat *status UNUSED,
                                      int type UNUSED, struct FTW *place UNUSED)
{
    return remove(path);
}

static inline void volume_remove(void)
{
    nftw(volume_path, volume_remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

/* Enters it. The checkpoints go in its subfolder "ckpt", so that there is an outside. */
static inline void volume_enter(void)
{
    ck_assert(mkdtemp(volume_path) && chdir(volume_path) == 0 && mkdir("ckpt", 0700) == 0);
    atexit(volume_remove);
}

static inline FILE *volume_create(const char *path)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *parent = mem_strndup(path, (size_t)(slash - path));

        mkdir(parent, 0700);
    }
    return mem_check(fopen(path, "w"));
}

static inline void volume_write(const char *path, const char *text)
{
    FILE *file = volume_create(path);

    fputs(text, file);
    fclose(file);
}

static inline void volume_set_time(const char *path, time_t seconds)
{
    ck_assert(utimensat(AT_FDCWD, path, (struct timespec[]){{seconds, 0}, {seconds, 0}}, 0) == 0);
}

static inline void volume_write_tensors(const char *path, const char *header, int data_bytes)
{
    FILE *file = volume_create(path);
    uint64_t length = htole64(strlen(header));

    fwrite(&length, sizeof(length), 1, file);
    fprintf(file, "%s%*s", header, data_bytes, "");
    fclose(file);
}

/* A manifest that lists one file, `name`, as holding `content`. */
static inline void volume_write_manifest(const char *folder, int step, const char *name,
                                         const char *content)
{
    AUTO_FREE char *path = mem_printf("%s/reclaim-manifest.json", folder);
    json_auto_t *manifest =
        json_pack("{s:i,s:i,s:[{s:s,s:i,s:s}]}", "version", 1, "step", step, "files", "path", name,
                  "size", (int)strlen(content), "sha256", digest_of(content, strlen(content)).text);
    AUTO_FREE char *text = json_dumps(manifest, 0);

    volume_write(path, text);
}

/* A whole checkpoint whose "data" holds "weights". The step is its manifest's time too. */
static inline void volume_save(const char *folder, int step)
{
    AUTO_FREE char *data = mem_printf("%s/data", folder);
    AUTO_FREE char *manifest = mem_printf("%s/reclaim-manifest.json", folder);

    volume_write(data, "weights");
    volume_write_manifest(folder, step, "data", "weights");
    volume_set_time(manifest, step);
}

static inline struct checkpoint volume_find(const char *path, duration_ms content_until)
{
    AUTO_LISTING struct checkpoint_listing *listing = checkpoint_list(path, NULL);

    return checkpoint_find(listing, content_until);
}

static inline void volume_assert_valid(int64_t step, const char *path)
{
    struct checkpoint found = volume_find("ckpt", TIME_NEVER);

    ck_assert_msg(found.verdict == CHECKPOINT_VALID, "%s", found.reason.text);
    ck_assert_int_eq(found.step, step);
    ck_assert_str_eq(found.path, path);
}

static inline void volume_assert_invalid(const char *reason)
{
    struct checkpoint found = volume_find("ckpt", TIME_NEVER);

    ck_assert_int_eq(found.verdict, CHECKPOINT_INVALID);
    assert_contains(found.reason.text, reason);
}
