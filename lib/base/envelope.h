/* Hands a key to one process, through an object that others can read.
 *
 * The recipient publishes an X25519 public key. An envelope holds the public half of a key pair
 * that is used once, and the key, wrapped with AES under what the two pairs agree on. Both are
 * spelled in hex. An envelope does not say who sealed it: the API server vouches for that. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define ENVELOPE_KEY_BYTES 32

struct envelope_key {
    unsigned char bytes[ENVELOPE_KEY_BYTES];
};

struct envelope_recipient {
    struct envelope_key secret;
    char public_key[2 * ENVELOPE_KEY_BYTES + 1];
};

struct envelope_key envelope_random_key(void);

/* HMAC-SHA-256: a key for one purpose, which tells nothing of `key` or of any other purpose's. */
struct envelope_key envelope_derive_key(const struct envelope_key *key, const void *purpose,
                                        size_t size);

struct envelope_recipient envelope_new_recipient(void);

/* For the caller to free. NULL if that is no public key. */
char *envelope_seal(const char *public_key, const struct envelope_key *key);

/* False if it is damaged, or was sealed for another. */
bool envelope_open(const struct envelope_recipient *recipient, const char *envelope,
                   struct envelope_key *key);
