"""TLS client contexts."""

import ssl

lazy import truststore

from imapsort.errors import ImapsortError


def create_tls_context(ca_file: str | None) -> ssl.SSLContext:
    """Trust only `ca_file` if it is set, and otherwise the operating system's certificate store."""
    if not ca_file:
        # The python.org build for macOS has no CA certificates of its own.
        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        reason = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise ImapsortError(f"Cannot use the ca_file {ca_file}: {reason}.", "Correct `ca_file`.") from None


def clear_openssl_errors() -> None:
    """Empty the calling thread's OpenSSL error queue.

    After a write fails with EPIPE or ECONNRESET, the `ssl` module leaves the error queued, and reports it again on the
    thread's next blocking read from any other TLS socket (python/cpython#148594). Creating an SSLObject is the one
    public call that clears the queue without I/O.
    """
    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), server_hostname="localhost")
