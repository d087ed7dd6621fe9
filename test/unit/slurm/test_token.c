#include "base/memory.h"
#include "slurm/token.h"
#include "unit.h"

#include <stdio.h>
#include <sys/mman.h>

/* Its claims are {"sun":"bob","exp":9}. */
#define TOKEN "e30.eyJzdW4iOiJib2IiLCJleHAiOjl9.c2ln"

static bool read_token(int file_bytes, struct slurm_token *token, struct arena *arena,
                       struct error *error)
{
    AUTO_CLOSE int fd = memfd_create("token", 0);
    AUTO_FREE char *path = mem_printf("/proc/self/fd/%d", fd);

    ck_assert_int_eq(dprintf(fd, "%-*s", file_bytes, "SLURM_JWT=" TOKEN), file_bytes);
    return slurm_token_read(path, token, arena, error);
}

TEST(a_token_file_stops_at_sixteen_kibibytes)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    struct slurm_token token;
    struct error error;

    ck_assert(!read_token(16385, &token, &arena, &error));
    assert_contains(error.text, "larger than the limit of 16384 bytes");
    ck_assert(read_token(16384, &token, &arena, &error));
    ck_assert_str_eq(token.text, TOKEN);
    ck_assert_str_eq(token.user, "bob");
    ck_assert_int_eq(token.expires_at, 9 * SECOND_MS);
}
