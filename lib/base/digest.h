/* SHA-256, spelled in lower-case hex. */
#pragma once

#include <stddef.h>

#define DIGEST_BYTES 32

struct digest_text {
    char text[2 * DIGEST_BYTES + 1];
};

struct digest_text digest_of(const void *data, size_t size);

/* Spells a digest that was computed piecemeal. */
struct digest_text digest_format(const unsigned char raw[DIGEST_BYTES]);
void digest_raw(const void *data, size_t size, unsigned char raw[DIGEST_BYTES]);
