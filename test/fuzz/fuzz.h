/* libFuzzer targets that register themselves. All are in one program, and RECLAIMD_FUZZ=NAME picks
 * one. It opens no socket, and file_read() reaches only its scratch folder, which has /proc. */
#pragma once

#include "base/json.h"
#include "base/list.h"
#include "http/http.h"

#include <stdio.h>

#define FUZZ_NOW INT64_C(1800000000000) /* 2027-01-15T08:00:00Z */

struct fuzz_target {
    const char *name;
    void (*run)(const char *text, size_t size); /* a NUL follows the text */
    bool is_tree;
};

void fuzz_register(const struct fuzz_target *target);

#define FUZZ_TARGET(name, is_tree)                                              \
    static void fuzz_##name(const char *text, size_t size);                     \
    __attribute__((constructor)) static void register_##name(void)              \
    {                                                                           \
        static const struct fuzz_target target = {#name, fuzz_##name, is_tree}; \
        fuzz_register(&target);                                                 \
    }                                                                           \
    static void fuzz_##name(const char *text, size_t size UNUSED)

#define FUZZ(name) FUZZ_TARGET(name, false)

/* Its input is YAML or has lines of JSON, and is mutated value by value too. */
#define FUZZ_TREE(name) FUZZ_TARGET(name, true)

/* What must hold for any input, beyond what the sanitizers check. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition))
__attribute__((noreturn)) void fuzz_fail(const char *condition);

/* Changes one value of the input, and returns its new size; 0 if it found none to change. */
size_t fuzz_mutate_tree(char *data, size_t size, size_t max_size, unsigned seed);

/* An input may hold several files or replies, each after a line "@@ NAME". */
struct fuzz_part {
    char name[128];
    const char *data;
    size_t size;
};

/* Takes the first part off `rest`, of which only `data` and `size` count. */
bool fuzz_next_part(struct fuzz_part *rest, struct fuzz_part *part);

/* The scratch folder is empty when a target begins. Paths in it last until the target ends. */
extern const char *fuzz_scratch;
const char *fuzz_path(const char *name);
const char *fuzz_write(const char *name, const char *data, size_t size);
void fuzz_write_parts(const char *text, size_t size);

extern FILE *fuzz_nowhere;

/* The HTTP requests that follow get these parts, each named by its status, and then 400. */
void fuzz_serve(const char *text, size_t size);

/* Or they get what a function returns, which is then freed. */
typedef char *fuzz_server(const struct http_request *request, int *status);
void fuzz_serve_with(fuzz_server *server);

/* Or an API server answers that has these objects, one a line. Returns the path of its kubeconfig,
 * which is the default one. */
const char *fuzz_serve_objects(const char *text, size_t size);
void fuzz_forget_objects(void);

/* time_now() stands at FUZZ_NOW, or a second after the last creation among the objects passed. */
void fuzz_pass_creation(const json_t *object);
void fuzz_reset_clock(void);
