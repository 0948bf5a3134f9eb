# Sourced by the launcher and the scripts, with $root set to the checkout.
# `ensure_environment run|dev` leaves a ready environment in $venv. It prints to standard error only.

venv=${DREAMCHECK_VENV:-$root/.venv}

give_up() {
    echo "dreamcheck: $1" >&2
    exit 2
}

find_python() {
    for name in python3 python3.14 python3.13 python3.12 python3.11 python; do
        if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$name"
            return
        fi
    done
    return 1
}

is_ready() {
    [ -x "$venv/bin/dreamcheck" ] && [ "$(cat "$venv/ready-$1" 2>/dev/null)" = "$stamp" ]
}

# Two first runs at once must not install over each other.
take_lock() {
    mkdir -p "$(dirname "$venv")" 2>/dev/null || true
    [ -w "$(dirname "$venv")" ] || give_up "cannot write $venv; set DREAMCHECK_VENV to a folder that you can write"
    waited=0
    until mkdir "$venv.lock" 2>/dev/null; do
        holder=$(cat "$venv.lock/pid" 2>/dev/null || true)
        if [ -n "$holder" ] && ! kill -0 "$holder" 2>/dev/null; then
            rm -rf "$venv.lock"
        elif [ "$waited" -ge 300 ]; then
            give_up "another set-up holds $venv.lock; remove that folder if none is running"
        else
            sleep 1
            waited=$((waited + 1))
        fi
    done
    echo $$ >"$venv.lock/pid"
    trap 'rm -rf "$venv.lock"' EXIT
}

install_with_uv() {
    command -v uv >/dev/null || return 1
    [ -x "$venv/bin/python" ] || uv venv --quiet --allow-existing --python '>=3.11' "$venv" || return 1
    uv pip install --quiet --compile-bytecode --python "$venv/bin/python" -c constraints.txt -e "$1"
}

install_with_pip() {
    python=$(find_python) || return 1
    "$venv/bin/python" -m pip --version >/dev/null 2>&1 || "$python" -m venv "$venv" || return 1
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check -c constraints.txt -e "$1"
}

ensure_environment() {
    stamp="$root $(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum)"
    is_ready "$1" && return
    case $venv in /*) ;; *) venv=$PWD/$venv ;; esac
    command -v uv >/dev/null || find_python >/dev/null || give_up "needs Python 3.11 or newer, or uv, on the PATH"
    take_lock
    if ! is_ready "$1"; then
        echo "dreamcheck: setting up $venv (once; it takes up to a minute)" >&2
        if [ "$1" = dev ]; then package='.[dev]'; else package=.; fi
        if ! log=$(cd "$root" && { install_with_uv "$package" || install_with_pip "$package"; } 2>&1); then
            echo "$log" | tail -n 8 >&2
            give_up "could not install into $venv; it needs Python's venv module and a reachable package index"
        fi
        echo "$stamp" | tee "$venv/ready-run" >"$venv/ready-$1"
    fi
    rm -rf "$venv.lock"
    trap - EXIT
}
