FROM debian:bookworm-slim AS build
WORKDIR /src
COPY . .
RUN ./dev package

FROM debian:bookworm-slim
COPY --from=build /src/build/millrace_*.deb /tmp/
# The user's number is fixed, so that a volume suits every version of the image.
RUN useradd --system --uid 999 --user-group --home-dir /data --shell /usr/sbin/nologin millrace \
 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ca-certificates /tmp/millrace_*.deb \
 && rm -r /tmp/millrace_*.deb /var/lib/apt/lists/* \
 && install -d -o millrace -g millrace -m 700 /data

# On these addresses, the broker does not start without MILLRACE_REQUIREPASS or MILLRACE_REQUIREPASS_FILE.
ENV MILLRACE_BIND="* -::*" MILLRACE_DIR=/data
USER 999
WORKDIR /data
VOLUME /data
EXPOSE 6379 8379
ENTRYPOINT ["millrace"]
