#include "base/digest.h"

#include "base/memory.h"

#include <openssl/evp.h>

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

/* SHA256() looks its algorithm up each time, which costs more than a short text does. */
void digest_raw(const void *data, size_t size, unsigned char raw[DIGEST_BYTES])
{
    static EVP_MD *_Atomic sha256;

    if (!sha256)
        sha256 = mem_check(EVP_MD_fetch(NULL, "SHA256", NULL));
    mem_check(EVP_Digest(data, size, raw, NULL, sha256, NULL) ? raw : NULL);
}

struct digest_text digest_of(const void *data, size_t size)
{
    unsigned char raw[DIGEST_BYTES];

    digest_raw(data, size, raw);
    return digest_format(raw);
}
