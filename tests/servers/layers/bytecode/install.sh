#!/bin/bash
# Compiles the packages of the layer below, as pip would have.
# shellcheck source=tests/servers/layers/helpers.sh
source ../helpers.sh

/opt/embeddings/bin/python -m compileall -q -j 0 /opt/embeddings
