/* Keeps slices of a GPU apart from whole ones on a receipt. */
#pragma once

#include "plan/snapshot/job.h"

/* The same quota, with what its pods got as slices set apart from whole devices. */
receipt_amounts slices_set_apart(const struct cohort *cohort, const struct job *job,
                                 const receipt_amounts *usage);

/* Set if its class, or any of its usage, is sliced. */
struct receipt_sharing slices_describe(const struct cohort *cohort,
                                       const struct policy_class *class,
                                       const receipt_amounts *usage);
