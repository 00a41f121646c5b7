# Untested: no container has been built from this. From the repository's root:
#   docker build -f deploy/Dockerfile -t repotune .
#   docker run --user "$(stat -c %u:%g /srv/repotune/runs/app)" -p 8012:8012 -v /srv/repotune:/srv/repotune repotune \
#     /srv/repotune/runs/app --repo /srv/repotune/app --allow-host "$(hostname)"
# `--user` is needed, since only its owner can open a run, and git refuses another user's repository.
# For an NVIDIA GPU, build with `--build-arg TORCH_INDEX=https://pypi.org/simple`, and run with `--gpus all`.
FROM python:3.12 AS build
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN python -m venv /opt/repotune && /opt/repotune/bin/pip install --no-cache-dir --index-url "$TORCH_INDEX" torch
COPY . /source
RUN /opt/repotune/bin/pip install --no-cache-dir '/source[languages]'

FROM python:3.12-slim
RUN apt-get update && apt-get install -y --no-install-recommends git && rm -rf /var/lib/apt/lists/* \
    && useradd repotune && install -d -m 1777 /home/repotune
COPY --from=build /opt/repotune /opt/repotune
# The user that `--user` names has no entry in /etc/passwd, and so neither a name nor a home.
ENV PATH=/opt/repotune/bin:$PATH HOME=/home/repotune USER=repotune
USER repotune
EXPOSE 8012
HEALTHCHECK --start-period=2m CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8012/health')"]
ENTRYPOINT ["repotune", "serve", "--host", "0.0.0.0", "--keys", "/srv/repotune/keys"]
