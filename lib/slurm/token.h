/* The JWT for slurmrestd, which some timer of the site's renews in a file. */
#pragma once

#include "base/arena.h"
#include "base/time.h"

struct slurm_token {
    const char *text;
    const char *user;      /* its own claim, or NULL */
    instant_ms expires_at; /* likewise, or unset */
};

/* Fills it from the bare token, or from what `scontrol token` prints. No error quotes the
 * file's content. */
bool slurm_token_read(const char *path, struct slurm_token *token, struct arena *arena,
                      struct error *error);
