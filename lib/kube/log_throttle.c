#include "kube/log_throttle.h"

#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>

bool kube_log_throttle_is_new(struct kube_log_throttle *throttle, const char *message)
{
    AUTO_FREE char *words = mem_strdup(message);
    struct digest_text before = throttle->last;
    size_t size = 0;

    for (; *message; message++)
        if (!isdigit((unsigned char)*message))
            words[size++] = *message;
    throttle->last = digest_of(words, size);
    return !text_equal(before.text, throttle->last.text);
}

bool kube_log_throttle_end(struct kube_log_throttle *throttle)
{
    bool was_failing = throttle->last.text[0];

    *throttle = (struct kube_log_throttle){0};
    return was_failing;
}
