#include "cli/session.h"
#include "receipt/home.h"

struct rest {
    const struct kube_listing *listing;
    const char *done_ns; /* whose moved receipts have come already, or NULL */
};

static void on_rest(void *context, json_t *receipt)
{
    const struct rest *rest = context;

    if (!(rest->done_ns && receipt_is_moved(receipt) &&
          text_equal(jsonx_string(receipt, "metadata.namespace"), rest->done_ns)))
        rest->listing->on_object(rest->listing->context, receipt);
}

enum kube_outcome cli_list_receipts_where(struct cli_session *session,
                                          const struct kube_listing *listing, const char *fields)
{
    const char *selector = listing->label_selector;
    struct kube_listing moved = *listing, others = *listing;
    struct error error;

    moved.ns = session->own_ns;
    moved.label_selector = CLI_SAY(session, "%s%s" RECEIPT_NAMESPACE_LABEL "%s%s", selector ?: "",
                                   selector ? "," : "", listing->ns ? "=" : "", listing->ns ?: "");

    enum kube_outcome outcome = kube_list_where(session->client, &moved, fields, &error);
    if (outcome != KUBE_OK && outcome != KUBE_FORBIDDEN) {
        session->error = error;
        return outcome;
    }
    others.on_object = on_rest;
    others.context = &(struct rest){listing, outcome == KUBE_OK ? session->own_ns : NULL};
    return kube_list_where(session->client, &others, fields, &session->error);
}

enum kube_outcome cli_list_receipts(struct cli_session *session, const struct kube_listing *listing)
{
    return cli_list_receipts_where(session, listing, NULL);
}
