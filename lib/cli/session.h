/* One run of a command on a cluster: its arguments, its connection, and what it has read. */
#pragma once

#include "base/json.h"
#include "base/text.h"
#include "cli/options.h"
#include "control/kinds.h"
#include "fleet/fleet.h"
#include "fleet/names.h"
#include "kube/client.h"
#include "kube/list.h"

struct cli_session {
    const struct cli_command *command;
    struct cli_options options;
    struct kube_config *config;
    struct kube_client *client; /* NULL until cli_connect(), like `own_ns` and `account` */
    const char *ns;             /* where to look for work; NULL for everywhere */
    const char *own_ns;         /* reclaimd's */
    const char *account;        /* its ServiceAccount there */
    struct fleet *fleet;
    struct arena arena; /* lasts as long as the session */
    struct error error; /* of the last failure */
    bool misused;       /* that failure lies in the arguments */
};

#define CLI_SAY(session, ...) arena_printf(&(session)->arena, __VA_ARGS__)
#define CLI_FAIL(session, ...) (error_set(&(session)->error, __VA_ARGS__), CLI_TROUBLE)
#define CLI_MISUSE(session, ...) ((session)->misused = true, CLI_FAIL(session, __VA_ARGS__))

/* Reads the arguments, connects, and lets the command act. */
enum cli_status cli_session_run(const struct cli_command *command, int argc, char **argv);

/* For a command with CLI_TAKES_NO_CLIENT: reads the kubeconfig and finds reclaimd, once. After
 * false, the command is to return CLI_TROUBLE. */
bool cli_connect(struct cli_session *session);

/* Prints a command's result in the format asked for. */
typedef void cli_text_printer(struct cli_session *session, const json_t *result);
void cli_print_result(struct cli_session *session, const json_t *result, cli_text_printer *as_text);

/* Makes the fleet's objects of a kind those that the daemon would keep: of one namespace, or with
 * NULL of all. Pointers to the old ones are void. */
enum kube_outcome cli_load(struct cli_session *session, enum fleet_kind kind, const char *ns);

/* Loads each kind from all namespaces. reclaimd's own need not be installed. */
bool cli_load_kinds(struct cli_session *session, const enum fleet_kind *kinds, size_t count);
#define CLI_LOAD(session, ...)                                      \
    cli_load_kinds(session, (const enum fleet_kind[]){__VA_ARGS__}, \
                   COUNT_OF(((const enum fleet_kind[]){__VA_ARGS__})))

/* Unless it is NULL, `reply` gets a new reference, or NULL after a failure. */
enum kube_outcome cli_send(struct cli_session *session, const struct kube_request *request,
                           json_t **reply);
enum kube_outcome cli_get(struct cli_session *session, const struct kube_kind *kind, const char *ns,
                          const char *name, json_t **reply);

/* The object as it is now, or NULL; a new reference. */
json_t *cli_get_again(struct cli_session *session, const struct fleet_object *object);

/* For polling: sleeps a moment, or returns false once the monotonic deadline has passed. */
bool cli_wait_until(duration_ms deadline);

/* receipts.c: lists receipts by the namespace that they belong to, wherever they are stored. */

/* As kube_list_blocking(), with the session's error. Those that were moved to reclaimd's namespace
 * come first, so that a reader who counts each receipt once takes them and not their originals.
 * Whoever may not read that namespace gets only the rest. */
enum kube_outcome cli_list_receipts(struct cli_session *session,
                                    const struct kube_listing *listing);
enum kube_outcome cli_list_receipts_where(struct cli_session *session,
                                          const struct kube_listing *listing, const char *fields);
