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
      # Set these to your own ids if ./output is yours, so that the server can write to it.
      PUID: ${PUID:-}
      PGID: ${PGID:-}
      PYTORCH_HIP_ALLOC_CONF: garbage_collection_threshold:0.8,max_split_size_mb:512
