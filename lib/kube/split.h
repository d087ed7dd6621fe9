/* Cuts a JSON stream into objects as it arrives, without parsing, so that a list page costs the
 * memory of one item. Private to lib/kube. */
#pragma once

#include "base/json_lexer.h"
#include "http/buffer.h"
#include "kube/decode.h"

/* Set the first three fields, and zero the rest. */
struct kube_split {
    bool is_list; /* items are the elements of the top object's array; else the top objects */
    void (*on_item)(void *context, struct kube_span text);
    void *context;

    struct http_buffer rest; /* all but the items and spaces: a list with an empty array */
    struct http_buffer item;
    struct json_lexer lexer;
    bool in_array, in_item;
};

#define KUBE_SPLIT_TOO_LARGE "an object in the answer is larger than the limit of 32 MiB"

/* False once an item, or the rest, is larger than any that an API server sends. */
bool kube_split_feed(struct kube_split *split, const char *data, size_t size);

/* Frees what it holds, and leaves all zeroes. */
void kube_split_clear(struct kube_split *split);
