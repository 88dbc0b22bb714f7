# What the scripts here share. They are for Debian, as root or with sudo.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
: "${MDLITE_VENV:=$root/.venv}"

# Install those of the Debian packages that are missing.
need_debian() {
    local package missing=() as_root=(env DEBIAN_FRONTEND=noninteractive)
    for package in "$@"; do
        if [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
            missing+=("$package")
        fi
    done
    if ((EUID != 0)); then
        as_root=(sudo "${as_root[@]}")
    fi
    if ((${#missing[@]})); then
        "${as_root[@]}" apt-get update -qq >&2
        "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
    fi
}

# Enter the virtual environment, which is made on first use.
enter_venv() {
    if [[ ! -x $MDLITE_VENV/bin/pip ]]; then
        need_debian python3-venv
        python3 -m venv "$MDLITE_VENV"
    fi
    . "$MDLITE_VENV/bin/activate"
}

# Enter it with this checkout installed, and with the extras named, such as "[test,lint]".
need_mdlite() {
    local stamp="$MDLITE_VENV/installed${1:-}"
    enter_venv
    if ! cmp --silent "$root/setup.cfg" "$stamp"; then
        pip install --quiet --editable "$root${1:-}" >&2
        cp "$root/setup.cfg" "$stamp"
    fi
}
