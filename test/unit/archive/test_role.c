/* Nothing here sends a request: role.h only words one, and reads its answer. */
#include "archive/role.h"
#include "rig.h"

#define TOKEN_FILE "AWS_WEB_IDENTITY_TOKEN_FILE"
#define AGENT_URL "AWS_CONTAINER_CREDENTIALS_FULL_URI"
#define AGENT_TOKEN_FILE "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"

/* The URL that would be asked, or the error. */
static const char *find(struct rig *rig, struct archive_role *role)
{
    struct error error;

    if (!archive_role_find(&(struct archive_bucket){.region = "far"}, role, &rig->arena, &error))
        return SAY(rig, "%s", error.text);
    return role->request.url ?: "nowhere";
}

TEST(with_no_setting_nothing_is_asked)
{
    RIG(rig);
    struct archive_role role;

    clearenv();
    setenv("AWS_ROLE_ARN", "role", 1);
    ck_assert_str_eq(find(rig, &role), "nowhere");
    ck_assert_int_eq(role.source, ARCHIVE_NO_ROLE);
}

static const char *const regions[][2] = {
    {"AWS_REGION=", "https://sts.far.amazonaws.com/"},
    {"AWS_REGION=near", "https://sts.near.amazonaws.com/"},
    {"AWS_DEFAULT_REGION=cn-north-1", "https://sts.cn-north-1.amazonaws.com.cn/"},
    {"AWS_ENDPOINT_URL_S3=https://localhost", "https://sts.far.amazonaws.com/"},
    {"AWS_ENDPOINT_URL=https://localhost", "https://localhost/"},
    {"AWS_ENDPOINT_URL_STS=https://localhost:1/", "https://localhost:1/"},
    {"AWS_REGION=a/b", "the endpoint must be"},
    {"AWS_ROLE_ARN=", "set AWS_ROLE_ARN"},
};

TEST_EACH(web_identity_is_for_the_sts_of_the_pods_own_region, COUNT_OF(regions))
{
    RIG(rig);
    struct archive_role role;

    clearenv();
    setenv(TOKEN_FILE, rig_file(rig, "token", "t"), 1);
    setenv("AWS_ROLE_ARN", "role", 1);
    setenv(AGENT_URL, "http://localhost", 1);
    putenv((char *)regions[round][0]);
    assert_contains(find(rig, &role), regions[round][1]);
}

TEST(a_profile_can_name_the_role_and_a_token_stays_one_value)
{
    RIG(rig);
    struct archive_role role;
    const char *profile = SAY(rig,
                              "[default]\nrole_arn = a:b/c+d\nrole_session_name = mine\n"
                              "web_identity_token_file = %s\nendpoint_url = https://localhost\n",
                              rig_file(rig, "token", "t&RoleArn=x\n"));

    clearenv();
    setenv("AWS_CONFIG_FILE", rig_file(rig, "config", profile), 1);
    ck_assert_str_eq(find(rig, &role), "https://localhost/");
    assert_contains(role.request.body,
                    "&RoleArn=a%3Ab%2Fc%2Bd&RoleSessionName=mine&WebIdentityToken=t%26RoleArn%3Dx");
}

static const struct {
    const char *url;
    bool is_taken;
} agents[] = {
    {"http://169.254.170.23/v1/credentials", true},
    {"http://[fd00:ec2::23]/v1/credentials", true},
    {"http://127.0.0.1:1/", true},
    {"https://agent.invalid/", true},
    {"http://agent.invalid/", false},
    {"http://127.0.0.1@agent.invalid/", false},
    {"file:///credentials", false},
};

TEST_EACH(only_an_agent_on_the_node_may_do_without_tls, COUNT_OF(agents))
{
    RIG(rig);
    struct archive_role role;

    clearenv();
    setenv(AGENT_URL, agents[round].url, 1);
    assert_contains(find(rig, &role), agents[round].is_taken ? agents[round].url : "must be https");
}

TEST(a_token_that_cannot_be_sent_is_named)
{
    RIG(rig);
    struct archive_role role;

    clearenv();
    setenv(AGENT_URL, "http://localhost", 1);
    setenv(AGENT_TOKEN_FILE, SAY(rig, "%s/absent", rig->root), 1);
    assert_contains(find(rig, &role), "absent: No such file");
    setenv(AGENT_TOKEN_FILE, rig_file(rig, "token", "\n"), 1);
    assert_contains(find(rig, &role), "token is empty");
    rig_file(rig, "token", "t\r\nHeader: x");
    assert_contains(find(rig, &role), "line break");
}

#define XML_KEYS "<AccessKeyId>a</AccessKeyId><SecretAccessKey>b</SecretAccessKey>"
#define XML_TIME "<Expiration>2027-01-15T09:00:00Z</Expiration>"
#define JSON_KEYS "{\"AccessKeyId\": \"a\", \"SecretAccessKey\": \"b\", "
#define JSON_TIME "\"Expiration\": \"2027-01-15T09:00:00Z\"}"
#define NOT_WHOLE "URL answered with no whole credentials"

static const struct {
    enum archive_role_source source;
    int status;
    const char *body, *said;
} answers[] = {
    {ARCHIVE_WEB_IDENTITY, 200, XML_KEYS "<SessionToken>\n c&#43;\n</SessionToken>" XML_TIME,
     "a b c+ for 1h"},
    {ARCHIVE_WEB_IDENTITY, 200, XML_KEYS XML_TIME "<SessionToken>cut", NOT_WHOLE},
    {ARCHIVE_WEB_IDENTITY, 403, "<Code>No</Code><Message>x\ny</Message>",
     "URL answered 403 No: x?y"},
    {ARCHIVE_POD_IDENTITY, 200, JSON_KEYS "\"Token\": \"c\", " JSON_TIME, "a b c for 1h"},
    {ARCHIVE_POD_IDENTITY, 200,
     JSON_KEYS "\"Token\": \"c\", \"Expiration\": \"2020-01-01T00:00:00Z\"}", "a b c for 0s"},
    {ARCHIVE_POD_IDENTITY, 200, JSON_KEYS "\"Token\": \"c\", \"Expiration\": \"soon\"}", NOT_WHOLE},
    {ARCHIVE_POD_IDENTITY, 200, JSON_KEYS "\"Token\": 1, " JSON_TIME, NOT_WHOLE},
    {ARCHIVE_POD_IDENTITY, 200, JSON_KEYS "\"Token\": \"c\\nd\", " JSON_TIME,
     "the AWS credentials have a line break inside"},
    {ARCHIVE_POD_IDENTITY, 400, "{\"code\": \"No\", \"message\": \"x\"}", "URL answered 400 No: x"},
    {ARCHIVE_POD_IDENTITY, 404, "no association\n", "URL answered 404 no association"},
    {ARCHIVE_POD_IDENTITY, 302, "", "URL answered 302 with no reason"},
};

TEST_EACH(an_answer_gives_whole_keys_or_its_cause, COUNT_OF(answers))
{
    RIG(rig);
    struct archive_role role = {answers[round].source, {.url = "URL"}};
    struct http_response response = {
        .status = answers[round].status, .date = NOW, .body = (char *)answers[round].body};
    struct archive_session got;
    struct error error;
    const char *said = archive_role_read(&role, &response, &got, &rig->arena, &error)
                           ? SAY(rig, "%s %s %s for %s", got.keys.key_id, got.keys.secret,
                                 got.keys.token, duration_format(got.life).text)
                           : error.text;

    ck_assert_str_eq(said, answers[round].said);
}
