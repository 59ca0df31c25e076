"""What a connection may ask of the server, on either engine."""

MIB = 1024 * 1024
MAX_HEAD_BYTES = 256 * 1024
HEAD_TOO_LARGE = "The request's headers are larger than the limit of 256 KiB."
# Seconds after which a client that has stopped sending, or reading, is dropped.
CLIENT_MAY_STALL = 20
