#include "archive/key.h"

#include "base/digest.h"
#include "base/file.h"
#include "base/text.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>

#define MOST_FILE_BYTES ((size_t)1 << 20)
#define PUBLIC_BYTES 32
#define PEM_BEGINNING "-----BEGIN "

struct archive_key {
    EVP_PKEY *pair;
    char id[ARCHIVE_KEY_ID_LENGTH + 1];
};

DEFINE_CLEANUP(BIO *, BIO_free)
DEFINE_CLEANUP(EVP_MD_CTX *, EVP_MD_CTX_free)

/* Takes `pair`. NULL unless it is an Ed25519 key. */
static struct archive_key *wrap(EVP_PKEY *pair)
{
    unsigned char raw[PUBLIC_BYTES];
    size_t size = sizeof(raw);

    if (!pair || !EVP_PKEY_is_a(pair, "ED25519") ||
        EVP_PKEY_get_raw_public_key(pair, raw, &size) != 1) {
        EVP_PKEY_free(pair);
        ERR_clear_error();
        return NULL;
    }
    struct archive_key *key = mem_alloc(1, sizeof(*key));
    key->pair = pair;
    memcpy(key->id, digest_of(raw, size).text, ARCHIVE_KEY_ID_LENGTH);
    return key;
}

/* OpenSSL would ask on the terminal. */
/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int no_password(char *buffer UNUSED, int size UNUSED, int writing UNUSED, void *data UNUSED)
{
    return -1;
}

struct archive_key *archive_key_load(const char *path, struct error *error)
{
    size_t size;
    AUTO_FREE char *text = file_read(path, MOST_FILE_BYTES, &size, error);

    if (!text)
        return NULL;

    CLEANUP(BIO_free_at) BIO *in = mem_check(BIO_new_mem_buf(text, (int)size));
    struct archive_key *key = wrap(PEM_read_bio_PrivateKey(in, NULL, no_password, NULL));
    explicit_bzero(text, size);
    if (!key)
        error_set(error,
                  "%s holds no unencrypted Ed25519 private key in PEM; `kubectl reclaim keygen` "
                  "makes one",
                  path);
    return key;
}

struct archive_key *archive_key_generate(void)
{
    return mem_check(wrap(EVP_PKEY_Q_keygen(NULL, NULL, "ED25519")));
}

void archive_key_free(struct archive_key *key)
{
    if (key)
        EVP_PKEY_free(key->pair);
    free(key);
}

const char *archive_key_id(const struct archive_key *key)
{
    return key->id;
}

static char *pem_of(const struct archive_key *key, bool private)
{
    CLEANUP(BIO_free_at) BIO *out = mem_check(BIO_new(BIO_s_mem()));
    char *text;

    if ((private ? PEM_write_bio_PrivateKey(out, key->pair, NULL, NULL, 0, NULL, NULL)
                 : PEM_write_bio_PUBKEY(out, key->pair)) != 1)
        abort();
    long size = BIO_get_mem_data(out, &text);
    return mem_strndup(text, (size_t)size);
}

char *archive_key_public_pem(const struct archive_key *key)
{
    return pem_of(key, false);
}

char *archive_key_private_pem(const struct archive_key *key)
{
    return pem_of(key, true);
}

void archive_key_sign(const struct archive_key *key, const char *message, size_t size,
                      unsigned char signature[ARCHIVE_SIGNATURE_BYTES])
{
    CLEANUP(EVP_MD_CTX_free_at) EVP_MD_CTX *context = mem_check(EVP_MD_CTX_new());
    size_t length = ARCHIVE_SIGNATURE_BYTES;

    /* With a private key, only a lack of memory makes this fail. */
    if (EVP_DigestSignInit(context, NULL, NULL, NULL, key->pair) != 1 ||
        EVP_DigestSign(context, signature, &length, (const unsigned char *)message, size) != 1)
        abort();
}

bool archive_key_signed(const struct archive_key *key, const char *message, size_t size,
                        const unsigned char signature[ARCHIVE_SIGNATURE_BYTES])
{
    CLEANUP(EVP_MD_CTX_free_at) EVP_MD_CTX *context = mem_check(EVP_MD_CTX_new());
    bool holds = EVP_DigestVerifyInit(context, NULL, NULL, NULL, key->pair) == 1 &&
                 EVP_DigestVerify(context, signature, ARCHIVE_SIGNATURE_BYTES,
                                  (const unsigned char *)message, size) == 1;

    ERR_clear_error();
    return holds;
}

/* Reads the block that `text` begins with, and none after it. */
static struct archive_key *read_public(const char *text)
{
    const char *next = strstr(text + 1, PEM_BEGINNING);
    CLEANUP(BIO_free_at) BIO *in = mem_check(BIO_new_mem_buf(text, next ? (int)(next - text) : -1));

    return wrap(PEM_read_bio_PUBKEY(in, NULL, no_password, NULL));
}

bool archive_keyring_load(struct archive_keyring *ring, const char *path, struct error *error)
{
    AUTO_FREE char *text = file_read(path, MOST_FILE_BYTES, NULL, error);
    size_t count = 0;

    if (!text)
        return false;
    if (strstr(text, "PRIVATE KEY-----"))
        return error_set(error, "%s holds a private key; keep that secret, and give the public one",
                         path);
    for (const char *at = text; (at = strstr(at, PEM_BEGINNING)); at++) {
        struct archive_key *key = read_public(at);

        count++;
        if (!key)
            return error_set(error, "block %zu of %s is no Ed25519 public key", count, path);
        LIST_ADD(&ring->keys, key);
    }
    return count || error_set(error, "%s holds no public key in PEM", path);
}

const struct archive_key *archive_keyring_find(const struct archive_keyring *ring, const char *id)
{
    LIST_EACH(key, &ring->keys)
        if (text_equal((*key)->id, id))
            return *key;
    return NULL;
}

void archive_keyring_clear(struct archive_keyring *ring)
{
    LIST_EACH(key, &ring->keys)
        archive_key_free(*key);
    free(ring->keys.items);
    *ring = (struct archive_keyring){0};
}
