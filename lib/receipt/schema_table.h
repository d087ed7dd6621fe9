/* How a file spells a receipt_schema. Each table names its struct as RECORD. */
#pragma once

#include "receipt/schema.h"

/* clang-format off */
#define PLAIN(type, path, member) {path, FIELD_##type, offsetof(RECORD, member), NULL, NULL}
#define ENUM(names, path, member) {path, FIELD_ENUM, offsetof(RECORD, member), &(names), NULL}
#define ITEMS(item, path, member) {path, FIELD_LIST, offsetof(RECORD, member), NULL, &(item)}
#define SCHEMA(...) {(const struct receipt_field[]){__VA_ARGS__}, \
                     COUNT_OF(((const struct receipt_field[]){__VA_ARGS__})), sizeof(RECORD)}
/* clang-format on */
