# Untested: no container has been built from this. From the repository's root:
#   docker build -f deploy/Dockerfile -t repotune .
#   docker run -p 8012:8012 -v /srv/repotune:/srv/repotune repotune \
#     /srv/repotune/runs/app --repo /srv/repotune/app --allow-host "$(hostname)"
FROM python:3.12 AS build
COPY . /source
RUN python -m venv /opt/repotune && /opt/repotune/bin/pip install --no-cache-dir '/source[languages]'

FROM python:3.12-slim
RUN apt-get update && apt-get install -y --no-install-recommends git && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home repotune
COPY --from=build /opt/repotune /opt/repotune
ENV PATH=/opt/repotune/bin:$PATH
USER repotune
EXPOSE 8012
HEALTHCHECK --start-period=2m CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8012/health')"]
ENTRYPOINT ["repotune", "serve", "--host", "0.0.0.0", "--keys", "/srv/repotune/keys"]
