FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY app app
COPY core core
RUN python -m venv /opt/credence
RUN --mount=type=cache,target=/root/.cache/pip \
    /opt/credence/bin/pip install --constraint constraints.txt .

FROM python:3.11-slim
RUN apt-get update && apt-get install --yes --no-install-recommends tini && rm -r /var/lib/apt/lists
COPY --from=build /opt/credence /opt/credence
# Listening on every interface makes the service ask for an API key.
ENV PATH=/opt/credence/bin:$PATH CREDENCE_HOST=0.0.0.0 CREDENCE_PORT=8000 CREDENCE_DATA_DIR=/data
# The user has no home in which to cache the fonts of reports.
ENV MPLCONFIGDIR=/tmp/matplotlib
RUN install --directory --owner=10001 --group=10001 --mode=700 /data
VOLUME /data
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s CMD ["python", "-c", \
    "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['CREDENCE_PORT'])); c.request('GET', '/health'); exit(c.getresponse().status != 200)"]
# The forks of a stopped worker pass to process 1, which must reap them.
ENTRYPOINT ["tini", "--"]
CMD ["credence", "serve"]
