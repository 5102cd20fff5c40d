# shellcheck shell=bash
# Sourced by the scripts in this folder: what each server's image is made of.
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
# shellcheck source=tests/sim/common.sh
source "$here/../sim/common.sh"

# Each layer has a folder here, with its `files` and the `stamp` of what they were made from.
# shellcheck disable=SC2034 # for the scripts that source this
LAYERS=$ROCM_INIT_SIM/layers

# Sets `layers` (lowest first) and `variables` (the image's ENV) for the image of this name.
# shellcheck disable=SC2034 # for the caller
describe() {
    local venv=/opt/$1
    layers=("$1") variables=()
    case $1 in
    jax) layers=(math-libraries jax) variables=(KERAS_BACKEND=jax) ;;
    cupy) layers=(math-libraries cupy) variables=(ROCM_HOME=/usr) ;;
    llama) venv= ;;
    bytecode) layers=(embeddings bytecode) venv=/opt/embeddings ;;
    triton | speech | ray | embeddings | matting | librosa) ;;
    *) die "there is no image called $1" ;;
    esac
    variables+=("PATH=${venv:+$venv/bin:}/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin")
}

# Prints overlayfs' `lowerdir` for these layers, given lowest first, over the simulated GPU's root.
lower_folders() {
    local folders=$SIM_ROOT layer
    for layer; do
        folders=$LAYERS/$layer/files:$folders
    done
    echo "$folders"
}
