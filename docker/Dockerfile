# The image that carries rocm-init, for `COPY --from=rocm-init /rocm-init /usr/local/bin/`.
# release.sh builds it, with its output folder as the context.
FROM scratch
COPY rocm-init LICENSE-APACHE LICENSE-MIT /
LABEL org.opencontainers.image.title="rocm-init" \
      org.opencontainers.image.licenses="MIT OR Apache-2.0"
ENTRYPOINT ["/rocm-init"]
