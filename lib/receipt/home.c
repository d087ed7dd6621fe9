#include "receipt/home.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "receipt/receipt.h"

bool receipt_is_moved(const json_t *receipt)
{
    return jsonx_string(receipt, "spec.namespace");
}

const char *receipt_namespace(const json_t *receipt)
{
    return jsonx_string(receipt, "spec.namespace") ?: jsonx_string(receipt, "metadata.namespace");
}

/* What a merge patch would remove: each null, and each object that held nothing else. */
static void drop_nulls(json_t *object)
{
    const char *key;
    json_t *value;
    void *next;

    json_object_foreach_safe(object, next, key, value)
    {
        size_t members = json_object_size(value);

        drop_nulls(value);
        if (json_is_null(value) || (members && !json_object_size(value)))
            json_object_del(object, key);
    }
}

json_t *receipt_copy_to(const json_t *receipt, const char *ns)
{
    const char *home = receipt_namespace(receipt);
    bool moves = !text_equal(home, ns);
    json_t *copy = mem_check(json_deep_copy(receipt));
    json_auto_t *spec = json_pack("{s:{s:s?}}", "spec", "namespace", moves ? home : NULL);

    json_object_set_new(copy, "metadata",
                        json_pack("{s:s*, s:s, s:{s:s*, s:s*, s:s*}}", "name",
                                  jsonx_string(receipt, "metadata.name"), "namespace", ns, "labels",
                                  RECEIPT_WORKLOAD_LABEL,
                                  jsonx_label(receipt, RECEIPT_WORKLOAD_LABEL), RECEIPT_OPEN_LABEL,
                                  jsonx_label(receipt, RECEIPT_OPEN_LABEL), RECEIPT_NAMESPACE_LABEL,
                                  moves ? home : NULL));
    json_object_update_recursive(copy, spec);
    drop_nulls(copy);
    return copy;
}
