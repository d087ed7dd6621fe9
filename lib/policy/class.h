/* Reads one class, of a policy or of a receipt. Private to lib/policy. */
#pragma once

#include "policy/field.h"

/* As much of it as could be read, without its currency. Never NULL. */
struct policy_class *policy_class_read(const struct policy_field *field);
