# An example server image: Voicebox, with rocm-init in place of its entrypoint script and gosu.
# For another server, change the base image, the settings and CMD.
ARG BASE_IMAGE=voicebox
ARG ROCM_INIT_IMAGE=rocm-init

FROM ${ROCM_INIT_IMAGE} AS carrier

FROM ${BASE_IMAGE}
COPY --from=carrier /rocm-init /usr/local/bin/
ENV ROCM_INIT_USER=voicebox \
    ROCM_INIT_VOLUME=/app/data,/home/voicebox/.cache/huggingface \
    ROCM_INIT_CACHE_DIR=/app/data/cache \
    ROCM_INIT_HEALTH_URL=http://localhost:17493/health
# --cpu: the image is also healthy without a GPU. The ROCm overlay asks for the GPU too.
HEALTHCHECK --interval=10s --start-period=10m CMD ["rocm-init", "health", "--cpu"]
ENTRYPOINT ["rocm-init", "--"]
# A new ENTRYPOINT clears the base image's CMD.
CMD ["uvicorn", "backend.main:app", "--host", "0.0.0.0", "--port", "17493"]
