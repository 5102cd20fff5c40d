# The same image as Dockerfile's, from a file that is already built. The context is target/dist.
FROM scratch
COPY rocm-init LICENSE-APACHE LICENSE-MIT /
LABEL org.opencontainers.image.title="rocm-init" \
      org.opencontainers.image.licenses="MIT OR Apache-2.0"
ENTRYPOINT ["/rocm-init"]
