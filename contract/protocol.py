"""How the add-on reaches the backend.

The add-on starts `splatween serve` and writes a secret line to its stdin. The server answers with its port on stdout,
and exits when its stdin closes. A connection opens with the secret. Then each call takes and returns a JSON string:
{"value": ...}, or {"error": ...} since exceptions lose their class in RPyC.
"""

HOST = "127.0.0.1"
SECRET_LENGTH = 64
RPYC_SETTINGS = {
    "allow_safe_attrs": False,
    "allow_public_attrs": False,
    "allow_all_attrs": False,
    "allow_exposed_attrs": False,
    "allow_getattr": False,
    "allow_pickle": False,
    "include_local_traceback": False,
    "include_local_version": False,
    "sync_request_timeout": 10,
}
CALLS = ("hello", "submit", "poll", "cancel", "warm", "rest", "shutdown")
