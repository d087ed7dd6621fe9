#include "base/envelope.h"

#include "base/digest.h"
#include "base/memory.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <stdlib.h>
#include <string.h>

#define WRAPPED_BYTES (ENVELOPE_KEY_BYTES + 8)

struct envelope {
    struct envelope_key sender;
    unsigned char wrapped[WRAPPED_BYTES];
};

DEFINE_CLEANUP(EVP_PKEY *, EVP_PKEY_free)
DEFINE_CLEANUP(EVP_PKEY_CTX *, EVP_PKEY_CTX_free)
DEFINE_CLEANUP(EVP_CIPHER_CTX *, EVP_CIPHER_CTX_free)

struct envelope_key envelope_random_key(void)
{
    struct envelope_key key;

    if (RAND_priv_bytes(key.bytes, sizeof(key)) != 1)
        abort();
    return key;
}

struct envelope_key envelope_derive_key(const struct envelope_key *key, const void *purpose,
                                        size_t size)
{
    struct envelope_key derived;

    mem_check(HMAC(EVP_sha256(), key->bytes, sizeof(*key), purpose, size, derived.bytes, NULL));
    return derived;
}

static bool from_hex(const char *text, void *bytes, size_t size)
{
    return text && strlen(text) == 2 * size &&
           OPENSSL_hexstr2buf_ex(bytes, size, NULL, text, '\0') == 1;
}

static EVP_PKEY *pair_of(const struct envelope_key *secret)
{
    return mem_check(
        EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, NULL, secret->bytes, sizeof(*secret)));
}

static struct envelope_key public_half(const struct envelope_key *secret)
{
    CLEANUP(EVP_PKEY_free_at) EVP_PKEY *pair = pair_of(secret);
    struct envelope_key half;

    EVP_PKEY_get_raw_public_key(pair, half.bytes, &(size_t){sizeof(half)});
    return half;
}

/* OpenSSL refuses the few public keys with which the result would be known to all. */
static bool agree(const struct envelope_key *secret, const struct envelope_key *other,
                  const struct envelope_key *sender, struct envelope_key *agreed)
{
    CLEANUP(EVP_PKEY_free_at) EVP_PKEY *own = pair_of(secret);
    CLEANUP(EVP_PKEY_free_at)
    EVP_PKEY *peer =
        EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, NULL, other->bytes, sizeof(*other));
    CLEANUP(EVP_PKEY_CTX_free_at) EVP_PKEY_CTX *context = mem_check(EVP_PKEY_CTX_new(own, NULL));
    struct envelope_key shared;

    if (!peer || EVP_PKEY_derive_init(context) != 1 ||
        EVP_PKEY_derive_set_peer(context, peer) != 1 ||
        EVP_PKEY_derive(context, shared.bytes, &(size_t){sizeof(shared)}) != 1)
        return false;
    *agreed = envelope_derive_key(&shared, sender, sizeof(*sender));
    return true;
}

static bool wrap(bool forwards, const struct envelope_key *under, const unsigned char *in,
                 unsigned char out[WRAPPED_BYTES])
{
    CLEANUP(EVP_CIPHER_CTX_free_at) EVP_CIPHER_CTX *cipher = mem_check(EVP_CIPHER_CTX_new());

    EVP_CIPHER_CTX_set_flags(cipher, EVP_CIPHER_CTX_FLAG_WRAP_ALLOW);
    return EVP_CipherInit_ex(cipher, EVP_aes_256_wrap(), NULL, under->bytes, NULL, forwards) == 1 &&
           EVP_CipherUpdate(cipher, out, &(int){0}, in,
                            forwards ? ENVELOPE_KEY_BYTES : WRAPPED_BYTES) == 1;
}

struct envelope_recipient envelope_new_recipient(void)
{
    struct envelope_recipient recipient = {.secret = envelope_random_key()};
    struct envelope_key half = public_half(&recipient.secret);
    struct digest_text hex = digest_format(half.bytes);

    memcpy(recipient.public_key, hex.text, sizeof(recipient.public_key));
    return recipient;
}

char *envelope_seal(const char *public_key, const struct envelope_key *key)
{
    struct envelope_key secret = envelope_random_key(), recipient, agreed;
    struct envelope envelope = {.sender = public_half(&secret)};

    if (!from_hex(public_key, &recipient, sizeof(recipient)) ||
        !agree(&secret, &recipient, &envelope.sender, &agreed) ||
        !wrap(true, &agreed, key->bytes, envelope.wrapped))
        return NULL;

    char *text = mem_alloc(2 * sizeof(envelope) + 1, 1);
    OPENSSL_buf2hexstr_ex(text, 2 * sizeof(envelope) + 1, NULL, (unsigned char *)&envelope,
                          sizeof(envelope), '\0');
    return text;
}

bool envelope_open(const struct envelope_recipient *recipient, const char *text,
                   struct envelope_key *key)
{
    struct envelope envelope;
    struct envelope_key agreed;
    unsigned char opened[WRAPPED_BYTES];

    if (!from_hex(text, &envelope, sizeof(envelope)) ||
        !agree(&recipient->secret, &envelope.sender, &envelope.sender, &agreed) ||
        !wrap(false, &agreed, envelope.wrapped, opened))
        return false;
    memcpy(key->bytes, opened, sizeof(*key));
    return true;
}
