/* Whether the job has finished a save whose files are sound. */
#pragma once

#include "checkpoint/verification.h"

/* False if something shows that it has not. Otherwise it sets the result's proof, if there is one.
 */
bool checkpoint_prove(struct checkpoint_verification *verification);
