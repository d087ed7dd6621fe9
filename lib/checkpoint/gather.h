/* Which files make one checkpoint. Each function adds what it finds to the listing. */
#pragma once

#include "checkpoint/folder.h"
#include "checkpoint/listing.h"

/* A folder that the walk has come to. */
struct checkpoint_place {
    struct checkpoint_listing *listing;
    const struct checkpoint_folder *folder;
    const char *relative; /* to the root, for which it is empty */
    const char *pattern;  /* or NULL */
    int depth;
};

/* Takes the folder as one checkpoint, if its format or its name says so and it holds no saves of
 * other steps. */
bool checkpoint_gather_folder(const struct checkpoint_place *place);

/* Groups the loose files of any other folder by the counters in their names. */
void checkpoint_gather_files(const struct checkpoint_place *place);
