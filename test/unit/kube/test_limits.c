#include "base/memory.h"
#include "kube/rig.h"
#include "kube/split.h"

#include <unistd.h>

static void count(void *items, struct kube_span text UNUSED)
{
    ++*(int *)items;
}

TEST_EACH(an_object_stops_at_32_mebibytes, 2)
{
    int items = 0, mebibytes = 0;
    CLEANUP(kube_split_clear) struct kube_split split = {round, count, .context = &items};
    AUTO_FREE char *filler = memset(mem_alloc(1 << 20, 1), 'x', 1 << 20);
    const char *start = round ? "{\"items\":[{},{\"a\":\"" : "{}{\"a\":\"";

    ck_assert(kube_split_feed(&split, start, strlen(start)));
    while (mebibytes < 40 && kube_split_feed(&split, filler, 1 << 20))
        mebibytes++;
    ck_assert_int_eq(mebibytes, 31);
    ck_assert_int_eq(items, 1);
}

TEST_EACH(a_token_or_authority_stops_at_four_mebibytes, 2)
{
    RIG(rig);
    const char *path = round ? "ca.crt" : "token";
    AUTO_FREE char *reason = mem_printf("%s: it is larger than the limit of 4194304 bytes", path);
    struct error error;

    setenv("KUBERNETES_SERVICE_HOST", "api.invalid", true);
    setenv("KUBERNETES_SERVICE_PORT", "443", true);
    /* Sparse, so that only a reader that stops at its limit is quick. */
    ck_assert(truncate(path, INT64_C(1) << 36) == 0);
    ck_assert_ptr_null(kube_config_in_cluster(".", &error));
    assert_contains(error.text, reason);
}
