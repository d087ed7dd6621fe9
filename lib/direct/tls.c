#include "direct/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>

DEFINE_CLEANUP(SSL_CTX *, SSL_CTX_free)
DEFINE_CLEANUP(BIO *, BIO_free)

/* libevent resets a session before it reports a failure, so the cause has to be caught here. */
static void on_progress(const SSL *tls, int where, int result)
{
    struct http_call *call = SSL_get_app_data(tls);
    int cause = errno;

    if (call && where & SSL_CB_HANDSHAKE_DONE)
        call->response.sent = true;
    if (!call || where != SSL_CB_CONNECT_EXIT || result > 0)
        return;

    long verdict = SSL_get_verify_result(tls);
    int failure = SSL_get_error(tls, result);
    if (failure == SSL_ERROR_SYSCALL) {
        http_call_end(call, HTTP_FAILED_NETWORK, cause ? strerror(cause) : HTTP_LOST_REPLY);
    } else if (failure == SSL_ERROR_SSL) {
        const char *reason = verdict != X509_V_OK ? X509_verify_cert_error_string(verdict)
                                                  : ERR_reason_error_string(ERR_peek_error());
        AUTO_FREE char *why = mem_printf("TLS: %s", reason ?: "the handshake failed");

        http_call_end(call, HTTP_FAILED_TLS, why);
    }
    errno = cause;
}

static bool trust(SSL_CTX *context, const char *ca_pem)
{
    CLEANUP(BIO_free_at) BIO *text = mem_check(BIO_new_mem_buf(ca_pem, -1));
    bool any = false;

    for (X509 *each; (each = PEM_read_bio_X509(text, NULL, NULL, NULL)); X509_free(each))
        any |= X509_STORE_add_cert(SSL_CTX_get_cert_store(context), each) == 1;
    ERR_clear_error();
    return any;
}

static bool expect(SSL *tls, const char *host)
{
    X509_VERIFY_PARAM *checks = SSL_get0_param(tls);

    /* As in Go and libcurl, an intermediate authority may be the one that is trusted. */
    X509_VERIFY_PARAM_set_flags(checks, X509_V_FLAG_PARTIAL_CHAIN);
    X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    SSL_set_verify(tls, SSL_VERIFY_PEER, NULL);
    return X509_VERIFY_PARAM_set1_ip_asc(checks, host) ||
           (X509_VERIFY_PARAM_set1_host(checks, host, 0) && SSL_set_tlsext_host_name(tls, host));
}

SSL *direct_tls_new(struct http_call *call, const char *ca_pem, const char *host)
{
    CLEANUP(SSL_CTX_free_at) SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *tls = context ? SSL_new(context) : NULL;
    const char *fault = NULL;

    if (!tls || !SSL_set_min_proto_version(tls, TLS1_2_VERSION) || !expect(tls, host))
        fault = "TLS: cannot set up a session for this host";
    else if (!trust(context, ca_pem))
        fault = "TLS: the authority's file holds no certificate";
    if (fault) {
        http_call_end(call, HTTP_FAILED_TLS, fault);
        ERR_clear_error();
        SSL_free(tls);
        return NULL;
    }
    SSL_set_mode(tls, SSL_MODE_RELEASE_BUFFERS);
    SSL_set_app_data(tls, call);
    SSL_set_info_callback(tls, on_progress);
    return tls;
}

void direct_tls_detach(SSL *tls)
{
    SSL_set_app_data(tls, NULL);
}
