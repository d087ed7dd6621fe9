/* Nothing here sends a request. */
#include "archive/aws.h"
#include "archive/bucket.h"
#include "rig.h"

static const struct {
    const char *location, *variable, *url, *prefix;
} places[] = {
    {"s3://b", NULL, "https://b.s3.us-east-1.amazonaws.com/", ""},
    {"s3://b/", "AWS_REGION=eu-west-1", "https://b.s3.eu-west-1.amazonaws.com/", ""},
    {"s3://b.c/x/y/", "AWS_DEFAULT_REGION=cn-north-1",
     "https://s3.cn-north-1.amazonaws.com.cn/b.c/", "x/y/"},
    {"s3://b/x?region=r&addressing=path", "AWS_REGION=q", "https://s3.r.amazonaws.com/b/", "x/"},
    {"s3://b/x", "AWS_ENDPOINT_URL=http://host:9000/\n", "http://host:9000/b/", "x/"},
    {"s3://b?endpoint=https%3A%2F%2Fhost&addressing=virtual", "AWS_ENDPOINT_URL_S3=http://other",
     "https://b.host/", ""},
};

TEST_EACH(a_location_and_the_environment_say_where_requests_go, COUNT_OF(places))
{
    struct archive_bucket bucket;
    struct error error = {0};

    clearenv();
    if (places[round].variable)
        putenv((char *)places[round].variable);
    ck_assert_msg(archive_bucket_parse(places[round].location, &bucket, &error), "%s", error.text);
    ck_assert_str_eq(bucket.url, places[round].url);
    ck_assert_str_eq(bucket.prefix, places[round].prefix);
    arena_clear(&bucket.arena);
}

static const char *const mistakes[][2] = {
    {"s3://", "a bucket's name"},
    {"s3://key:secret@b", "a bucket's name"},
    {"s3://b/../c", "a prefix"},
    {"s3://b//c", "a prefix"},
    {"s3://b/a b", "a prefix"},
    {"s3://b?regoin=x", "\"regoin\" is no option"},
    {"s3://b?region=", "one value"},
    {"s3://b?region=a/b", "is no region"},
    {"s3://b?endpoint=host:9000", "the endpoint must be"},
    {"s3://b?endpoint=https://host/b", "the endpoint must be"},
    {"s3://b?addressing=dns", "path or virtual"},
    {"", "is no store"},
};

TEST_EACH(a_malformed_location_is_refused_with_its_cause, COUNT_OF(mistakes))
{
    struct error error;

    clearenv();
    ck_assert(!archive_store_open(mistakes[round][0], &error));
    assert_contains(error.text, mistakes[round][1]);
}

static const char *credentials_of(struct rig *rig)
{
    struct archive_aws_keys found = archive_aws_stated_keys(&rig->arena);
    struct error error;

    if (!archive_aws_keys_check(&found, &error))
        return SAY(rig, "%s", error.text);
    return SAY(rig, "%s %s %s", found.key_id, found.secret, found.token ?: "-");
}

TEST(credentials_come_whole_from_the_first_place_that_has_any)
{
    RIG(rig);

    clearenv();
    assert_contains(credentials_of(rig), "there are no credentials");
    setenv(
        "AWS_CONFIG_FILE",
        rig_file(
            rig, "config",
            "[profile p]\nregion = r\n[default]\naws_access_key_id=c\naws_secret_access_key=d\n"),
        1);
    ck_assert_str_eq(credentials_of(rig), "c d -");

    setenv("AWS_PROFILE", "p", 1);
    setenv("AWS_SHARED_CREDENTIALS_FILE",
           rig_file(rig, "credentials",
                    "[default]\naws_access_key_id=no\n[p]\r\n# "
                    "aws_access_key_id=no\r\naws_access_key_id = a\r\n"
                    "aws_secret_access_key = b==\r\naws_session_token=t\r\n"),
           1);
    ck_assert_str_eq(credentials_of(rig), "a b== t");
    ck_assert_str_eq(archive_aws_setting("AWS_DEFAULT_REGION", "region", &rig->arena), "r");

    setenv("AWS_ACCESS_KEY_ID", "e\n", 1);
    assert_contains(credentials_of(rig), "there are no credentials");
    setenv("AWS_SECRET_ACCESS_KEY", "f", 1);
    ck_assert_str_eq(credentials_of(rig), "e f -");
    setenv("AWS_SESSION_TOKEN", "g\r\nHeader: x", 1);
    assert_contains(credentials_of(rig), "line break");
}
