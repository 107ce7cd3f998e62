#include "tls.h"

#include "openssl.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdio.h>
#include <string.h>

enum { RECORDS_SIZE = 1 << 17 };

static int fail(remote_tls *tls, int code, const char *what, const char *subject,
                const char *advice)
{
    const unsigned long error = ERR_peek_error();
    const char *reason = ERR_GET_LIB(error) == ERR_LIB_SYS ? pl_strerror(ERR_GET_REASON(error))
                                                           : ERR_reason_error_string(error);
    snprintf(tls->why, sizeof tls->why, "%s%.200s: %s%s", what, subject,
             reason != NULL ? reason : "no reason was given", advice);
    ERR_clear_error();
    return code;
}

static int shut_down(remote_tls *tls)
{
    snprintf(tls->why, sizeof tls->why, "OpenSSL cannot start, or has been shut down");
    return PLAIT_EBACKEND;
}

static int load_files(remote_tls *tls, SSL_CTX *context, const remote_server *server)
{
    if (server->ca_file[0] == '\0' ? SSL_CTX_set_default_verify_paths(context) != 1
                                   : !SSL_CTX_load_verify_locations(context, server->ca_file, NULL))
        return fail(tls, PLAIT_ECONFIG, "cannot load remote.ca_file ", server->ca_file, "");
    if (server->cert_file[0] == '\0')
        return PLAIT_OK;
    /* An empty passphrase, or OpenSSL would ask the terminal for an encrypted key's. */
    static char no_passphrase[] = "";
    SSL_CTX_set_default_passwd_cb_userdata(context, no_passphrase);
    if (SSL_CTX_use_certificate_chain_file(context, server->cert_file) != 1)
        return fail(tls, PLAIT_ECONFIG, "cannot load remote.cert_file ", server->cert_file, "");
    const char *key = server->key_file[0] != '\0' ? server->key_file : server->cert_file;
    /* A key of another algorithm loads well, and then no certificate would be sent. */
    if (SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return fail(tls, PLAIT_ECONFIG, "cannot load a private key from ", key,
                    "; remote.key_file must be the certificate's, and not encrypted");
    return PLAIT_OK;
}

static int make_context(remote_tls *tls, const remote_server *server)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    const int code = context == NULL || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION)
                         ? fail(tls, PLAIT_EBACKEND, "cannot set up TLS", "", "")
                         : load_files(tls, context, server);
    if (code != PLAIT_OK) {
        SSL_CTX_free(context);
        return code;
    }
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_free(tls->context);
    tls->context = context;
    tls->stale = false;
    return PLAIT_OK;
}

static bool expect_host(SSL *session, const remote_url *url)
{
    /* An address is matched as one, and is not sent as the server's name. */
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), url->host) == 1)
        return true;
    ERR_clear_error();
    SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    /* Certificates leave out the dot that ends an absolute name. */
    char name[sizeof url->host];
    const size_t length = strlen(url->host);
    snprintf(name, sizeof name, "%.*s", (int)length - (length > 1 && url->host[length - 1] == '.'),
             url->host);
    return SSL_set1_host(session, name) == 1 && SSL_set_tlsext_host_name(session, name) == 1;
}

int remote_tls_begin(remote_tls *tls, const remote_server *server)
{
    REMOTE_WITH_OPENSSL(ready);
    if (!ready)
        return shut_down(tls);
    ERR_clear_error();
    const int code = tls->context == NULL || tls->stale ? make_context(tls, server) : PLAIT_OK;
    /* A stale one serves while the files are halfway through a renewal. */
    if (tls->context == NULL)
        return code;
    tls->session = SSL_new(tls->context);
    if (tls->session != NULL) {
        SSL_set_bio(tls->session, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
        SSL_set_connect_state(tls->session);
    }
    if (tls->session == NULL || SSL_get_rbio(tls->session) == NULL ||
        SSL_get_wbio(tls->session) == NULL || !expect_host(tls->session, &server->url))
        return fail(tls, PLAIT_EBACKEND, "cannot set up TLS", "", "");
    return PLAIT_OK;
}

/* What the result of a handshake, read or write means. */
static int judge(remote_tls *tls, int result)
{
    const int error = SSL_get_error(tls->session, result);
    /* After the peer's goodbye comes the end of the socket, which is reported as such. */
    if (error == SSL_ERROR_NONE || error == SSL_ERROR_WANT_READ || error == SSL_ERROR_ZERO_RETURN)
        return PLAIT_OK;
    const long verdict = SSL_get_verify_result(tls->session);
    if (verdict == X509_V_OK)
        return fail(
            tls, PLAIT_AGAIN, "TLS failed", "",
            SSL_get_certificate(tls->session) != NULL
                ? "; check that the port speaks TLS, and that it accepts remote.cert_file"
                : "; check that the port speaks TLS, and whether it needs remote.cert_file");
    ERR_clear_error();
    snprintf(tls->why, sizeof tls->why,
             "its certificate was refused: %s; check remote.ca_file and the host in remote.url",
             X509_verify_cert_error_string(verdict));
    return PLAIT_ECONFIG;
}

int remote_tls_encrypt(remote_tls *tls, remote_queue *plain, remote_queue *wire)
{
    REMOTE_WITH_OPENSSL(ready);
    if (!ready)
        return shut_down(tls);
    ERR_clear_error();
    int result = SSL_do_handshake(tls->session);
    const size_t size =
        remote_queue_size(plain) < RECORDS_SIZE ? remote_queue_size(plain) : RECORDS_SIZE;
    if (result == 1 && size > 0) {
        result = SSL_write(tls->session, remote_queue_front(plain), (int)size);
        if (result > 0)
            remote_queue_drop(plain, (size_t)result);
    }
    const int code = judge(tls, result);
    BIO *out = SSL_get_wbio(tls->session);
    char *records = NULL;
    const long length = BIO_get_mem_data(out, &records);
    if (code != PLAIT_OK || length <= 0)
        return code;
    if (!remote_queue_add(wire, records, (size_t)length) || BIO_reset(out) != 1)
        return fail(tls, PLAIT_ENOMEM, "out of memory for TLS", "", "");
    return PLAIT_OK;
}

int remote_tls_feed(remote_tls *tls, const void *wire, size_t size)
{
    REMOTE_WITH_OPENSSL(ready);
    if (!ready)
        return shut_down(tls);
    tls->answered = true;
    if (BIO_write(SSL_get_rbio(tls->session), wire, (int)size) != (int)size)
        return fail(tls, PLAIT_ENOMEM, "out of memory for TLS", "", "");
    return PLAIT_OK;
}

int remote_tls_decrypt(remote_tls *tls, void *plain, size_t *size)
{
    REMOTE_WITH_OPENSSL(ready);
    if (!ready)
        return shut_down(tls);
    ERR_clear_error();
    const int result = SSL_read(tls->session, plain, (int)*size);
    *size = result > 0 ? (size_t)result : 0;
    return judge(tls, result);
}

void remote_tls_end(remote_tls *tls)
{
    if (tls->session == NULL)
        return;
    REMOTE_WITH_OPENSSL(ready);
    if (ready)
        SSL_free(tls->session);
    tls->session = NULL;
    tls->answered = false;
}

void remote_tls_free(remote_tls *tls)
{
    remote_tls_end(tls);
    if (tls->context == NULL)
        return;
    REMOTE_WITH_OPENSSL(ready);
    if (ready)
        SSL_CTX_free(tls->context);
    tls->context = NULL;
}
