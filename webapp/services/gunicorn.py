"""Gunicorn's settings."""

worker_class = "gthread"
threads = 8
preload_app = True
keepalive = 30
limit_request_line = 8190  # a typed caption travels in the address of its graph
graceful_timeout = 2
loglevel = "warning"
control_socket_disable = True
