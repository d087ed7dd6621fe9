/* Reads the members of an item of a slurm_stream, whose shapes differ between API versions.
 * Private to lib/slurm. */
#pragma once

#include "slurm/sample.h"

/* 7 or {set, infinite, number}; `fallback` if it is missing, unset or infinite. */
int64_t slurm_wire_number(const json_t *item, const char *key, int64_t fallback);
instant_ms slurm_wire_time(const json_t *item, const char *key);

/* A string, or a list of strings with `separator` between them. NULL if that is empty. */
const char *slurm_wire_list(const json_t *item, const char *key, char separator,
                            struct arena *arena);
const char *slurm_wire_text(const json_t *item, const char *key, struct arena *arena);

/* Whether the member is this word, or a list with it, whatever the case. */
bool slurm_wire_says(const json_t *item, const char *key, const char *word);

/* The GPUs in "gpu:h100:8(S:0-1)", "gres:gpu:8" or "cpu=2,gres/gpu=8". Unless it is NULL, `types`
 * gets their types with commas, if any is named. */
int64_t slurm_wire_gpus(const char *resources, const char **types, struct arena *arena);

/* One amount of "cpu=2,mem=1.5G,node=2", with memory in MiB; 0 if it is not there. */
int64_t slurm_wire_tres(const char *tres, const char *name);

extern const char *const slurm_wire_job_keys[];

/* False if it cannot be read; `seen` then has its ID, if that could be. */
bool slurm_wire_job(const json_t *item, struct slurm_sample *sample, struct slurm_job_info *seen);
