/* Blocking calls to S3 and to the services that give its credentials, and their flat XML. */
#pragma once

#include "http/http.h"

struct archive_service {
    struct event_base *loop;
    struct http_client *client; /* keeps its connections from one call to the next */
};

void archive_service_open(struct archive_service *service);
void archive_service_close(struct archive_service *service);

/* Tries again while the trouble may pass, so the request must be safe to repeat. Replaces
 * `*response`, which is all zeroes or an earlier one. True if the answer is 200. */
bool archive_service_call(const struct archive_service *service, const struct http_request *request,
                          struct http_response *response);
void archive_response_clear(struct http_response *response);

/* The text of the first such element, for the caller to free, or NULL. */
char *archive_xml_element(const char *xml, const char *name);

/* The same, and moves `*xml` past it. */
char *archive_xml_next(const char **xml, const char *name);
