#include "base/envelope.h"
#include "base/memory.h"
#include "unit.h"

TEST(only_the_recipient_opens_an_envelope)
{
    struct envelope_recipient recipient = envelope_new_recipient(),
                              other = envelope_new_recipient();
    struct envelope_key key = envelope_random_key(), opened = {0};
    AUTO_FREE char *envelope = envelope_seal(recipient.public_key, &key);
    AUTO_FREE char *again = envelope_seal(recipient.public_key, &key);

    ck_assert_str_ne(envelope, again);
    ck_assert(!envelope_open(&other, envelope, &opened));
    ck_assert(envelope_open(&recipient, envelope, &opened));
    ck_assert_mem_eq(&opened, &key, sizeof(key));
}

TEST(a_changed_envelope_does_not_open)
{
    struct envelope_recipient recipient = envelope_new_recipient();
    struct envelope_key key = envelope_random_key();
    AUTO_FREE char *envelope = envelope_seal(recipient.public_key, &key);

    for (char *digit = envelope; *digit; digit++) {
        char was = *digit;

        *digit = was == '0' ? '1' : '0';
        ck_assert(!envelope_open(&recipient, envelope, &key));
        *digit = was;
    }
    ck_assert(!envelope_open(&recipient, envelope + 2, &key));
    ck_assert(!envelope_open(&recipient, NULL, &key));
}

TEST(nothing_is_sealed_for_what_is_no_public_key)
{
    struct envelope_key key = envelope_random_key();
    AUTO_FREE char *zeroes = mem_printf("%064d", 0), *blanks = mem_printf("%64s", "");

    ck_assert_ptr_null(envelope_seal(zeroes, &key));
    ck_assert_ptr_null(envelope_seal(blanks, &key));
    ck_assert_ptr_null(envelope_seal("abcd", &key));
}
