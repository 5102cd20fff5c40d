# Replaces Voicebox's overlay of the same name, for an image whose entrypoint is rocm-init.
# It needs no group ids and no MIOpen variables: rocm-init works them out at each start.
services:
  voicebox:
    build:
      args:
        PYTORCH_VARIANT: rocm
        ROCM_VERSION: ${ROCM_VERSION:-7.2}
    devices:
      - /dev/kfd
      - /dev/dri
    environment:
      # Rarely needed. rocm-init removes it when it is empty, which would hide every GPU.
      HSA_OVERRIDE_GFX_VERSION: ${HSA_OVERRIDE_GFX_VERSION:-}
      # Optional. Without them, the server runs as the owner of ./output if that is you.
      PUID: ${PUID:-}
      PGID: ${PGID:-}
      # Optional: "[METHOD] URL [BODY-FILE]". The service is healthy only once this was answered.
      ROCM_INIT_WARMUP_REQUEST: ${WARMUP_REQUEST:-}
      # Optional: a program to run before the server, such as a model download.
      ROCM_INIT_PRE_START: ${PRE_START:-}
      PYTORCH_HIP_ALLOC_CONF: garbage_collection_threshold:0.8,max_split_size_mb:512
    healthcheck:
      # Add --cpu to stay healthy after a fall to the CPU.
      test: [CMD, rocm-init, health]
      interval: 10s
      start_period: 10m
