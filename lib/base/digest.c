#include "base/digest.h"

#include "base/memory.h"

#include <openssl/sha.h>

struct digest_text digest_format(const unsigned char raw[DIGEST_BYTES])
{
    static const char digits[] = "0123456789abcdef";
    struct digest_text result = {0};

    for (size_t i = 0; i < DIGEST_BYTES; i++) {
        result.text[2 * i] = digits[raw[i] >> 4];
        result.text[2 * i + 1] = digits[raw[i] & 0xf];
    }
    return result;
}

struct digest_text digest_of(const void *data, size_t size)
{
    unsigned char raw[DIGEST_BYTES];

    return digest_format(mem_check(SHA256(data, size, raw)));
}
