/* The ZIP archives that torch.save and Keras write, alone in a file or end to end. No error names
 * the file.
 */
#pragma once

#include "checkpoint/content.h"

#include <openssl/evp.h>

struct checkpoint_zip {
    int64_t archives;
    int64_t pickle_offset, pickle_size; /* of the first archive's data.pkl; 0 if it is compressed */
    const char *not_torch; /* a record of torch.save's that one of the archives lacks, or NULL */
    bool has_keras_weights;
    bool has_sums, lacks_sums; /* some records have a CRC; some have none */
};

/* Reads the directories and each record's header, and none of the data. The directories go into
 * `hash`, unless it is NULL. */
bool checkpoint_zip_check(int fd, int64_t size, EVP_MD_CTX *hash, struct checkpoint_zip *found,
                          struct error *error);

/* checkpoint_zip_check, for archives that must be torch.save's. */
bool checkpoint_zip_check_torch(int fd, int64_t size, EVP_MD_CTX *hash,
                                struct checkpoint_zip *found, struct error *error);

/* Where the first record's data begins if that is data.pkl, as torch.save has it, or else 0. It
 * needs no directory, so the file may be cut short. */
int64_t checkpoint_zip_find_pickle(int fd);

/* A checkpoint_sum's `compare`. */
bool checkpoint_zip_compare(const struct checkpoint_sum *sum, int fd,
                            struct checkpoint_reader *reader, struct error *error);
