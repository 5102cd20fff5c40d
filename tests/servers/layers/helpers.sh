# shellcheck shell=bash
# Sourced by each layer's install.sh, which runs as root inside the layer.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive UV_NO_CACHE=1 UV_PYTHON_DOWNLOADS=never

install_debian() { # ARGUMENT...
    apt-get update -qq
    apt-get install -qq --no-install-recommends "$@"
}

# As in most images that uv builds, the packages are root's and have no bytecode.
install_venv() { # FOLDER REQUIREMENTS [PYTHON]
    PYTHONDONTWRITEBYTECODE=1 uv venv --python "${3:-/usr/bin/python3}" "$1"
    PYTHONDONTWRITEBYTECODE=1 uv pip sync --python "$1" --only-binary :all: "$2"
}

# Compiles the C on stdin as a library that a server links to, but never needs here.
install_stub() { # SONAME [GCC_OPTION]...
    gcc -shared -fPIC -x c - "-Wl,-soname,$1" "${@:2}" -o "/usr/local/lib/$1"
    ldconfig
}
