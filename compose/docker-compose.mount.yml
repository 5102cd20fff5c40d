# Adds rocm-init to Voicebox's unchanged image. Put the static file beside this one, then:
#
#   docker compose -f docker-compose.yml -f docker-compose.rocm.yml -f docker-compose.mount.yml up
services:
  voicebox:
    volumes:
      # Taking the script's place keeps the image's CMD, which `entrypoint:` would drop.
      - ./rocm-init:/usr/local/bin/entrypoint.sh:ro
      # For `docker compose exec voicebox rocm-init doctor`.
      - ./rocm-init:/usr/local/bin/rocm-init:ro
    environment:
      ROCM_INIT_USER: voicebox
      ROCM_INIT_VOLUME: /app/data,/home/voicebox/.cache/huggingface
      ROCM_INIT_CACHE_DIR: /app/data/cache
      ROCM_INIT_HEALTH_URL: http://localhost:17493/health
