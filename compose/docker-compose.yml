# Voicebox's service and mounts, on the CPU. For an AMD GPU, add an overlay:
#
#   docker compose -f docker-compose.yml -f docker-compose.rocm.yml up --build
services:
  voicebox:
    build:
      context: ../docker/voicebox
      args:
        BASE_IMAGE: ${BASE_IMAGE:-voicebox}
        ROCM_INIT_IMAGE: ${ROCM_INIT_IMAGE:-rocm-init}
    restart: unless-stopped
    ports:
      - 127.0.0.1:${VOICEBOX_PORT:-17600}:17493
    volumes:
      - voicebox-data:/app/data
      - ./output:/app/data/generations
      - huggingface-cache:/home/voicebox/.cache/huggingface

volumes:
  voicebox-data:
  huggingface-cache:
