/* What a StartReceipt says of fair sharing. */
#pragma once

#include "base/text.h"
#include "receipt/receipt.h"

static inline bool receipt_waits_on_shares(const struct start_receipt *start)
{
    static const char *const reasons[] = {"FairShare", "NextToBorrow", "MakingRoom"};

    return start->open && text_index(start->reason, reasons, COUNT_OF(reasons)) >= 0;
}
