# Build from the repository's root: docker build -f docker/Dockerfile --target web|worker|proxy .

FROM python:3.11-slim-trixie AS base
ENV PIP_NO_CACHE_DIR=1 \
    PIP_DISABLE_PIP_VERSION_CHECK=1 \
    PIP_ROOT_USER_ACTION=ignore \
    PYTHONUNBUFFERED=1 \
    CAPTIONLAB_HOME=/data \
    CAPTIONLAB_CACHE=/cache/captionlab \
    HF_HOME=/cache/huggingface
# A new volume takes the owner of the folder that it covers.
RUN useradd --uid 10001 --create-home captionlab \
    && install -d -o captionlab -g captionlab -m 700 /data /data/files /cache
WORKDIR /opt/captionlab
COPY pins.txt pyproject.toml docker/requirements.py ./

FROM base AS wheel
COPY . .
RUN pip wheel --no-deps --wheel-dir /wheels .

FROM base AS web
RUN python requirements.py web >requirements.txt && pip install -c pins.txt -r requirements.txt
RUN --mount=from=wheel,source=/wheels,target=/wheels pip install --no-deps /wheels/*.whl
USER 10001
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=15s --start-period=10m \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health/ready/')"]
CMD ["captionlab", "serve", "--host", "0.0.0.0", "--queues", "none"]

# torch's wheels bring the CUDA libraries, and NVIDIA's container toolkit the driver. Without a GPU it uses the CPU.
FROM base AS worker
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN python requirements.py worker >requirements.txt && pip install -c pins.txt -r requirements.txt
RUN --mount=from=wheel,source=/wheels,target=/wheels pip install --no-deps /wheels/*.whl
USER 10001
HEALTHCHECK --interval=30s --start-period=2m \
    CMD ["sh", "-c", "find $CAPTIONLAB_HOME/worker-healthy -mmin -1 | grep -q ."]
CMD ["captionlab", "worker"]

FROM caddy:2.11-alpine AS proxy
RUN chown -R 10001 /data /config
COPY docker/Caddyfile /etc/caddy/Caddyfile
USER 10001
HEALTHCHECK --interval=30s CMD ["nc", "-z", "127.0.0.1", "443"]
