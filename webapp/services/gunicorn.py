"""Gunicorn's settings."""

worker_class = "gthread"
threads = 8
preload_app = True
keepalive = 30
graceful_timeout = 2
loglevel = "warning"
control_socket_disable = True
