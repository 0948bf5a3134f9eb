# Sourced by the launcher and the scripts, with $root set to the checkout.
# `ensure_environment run|dev` leaves a ready environment in $venv. It prints to standard error only.

venv=${DREAMCHECK_VENV:-$root/.venv}
case ${OS-} in Windows_NT) bin=Scripts ;; *) bin=bin ;; esac

# With no terminal, the next hook shows this to the user.
leave_news() {
    if [ -n "${DREAMCHECK_UNATTENDED-}" ] && [ "$1" != "$(cat "$venv.told" 2>/dev/null)" ]; then
        printf '%s' "$1" >"$venv.news" 2>/dev/null || true
    fi
}

give_up() {
    leave_news "$1"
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

# Ready means installed from this checkout since its dependencies last changed.
is_ready() {
    [ "${DREAMCHECK_SEMANTIC-}" != 1 ] || [ -f "$venv/has-semantic" ] || return 1
    [ -x "$venv/$bin/python" ] && [ -f "$venv/ready-$1" ] && read -r source <"$venv/ready-$1" && [ "$source" -ef "$root" ] &&
        ! [ "$root/pyproject.toml" -nt "$venv/ready-$1" ] && ! [ "$root/constraints.txt" -nt "$venv/ready-$1" ]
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
    [ -x "$venv/$bin/python" ] || uv venv --quiet --allow-existing --python '>=3.11' "$venv" || return 1
    uv pip install --quiet --compile-bytecode --python "$venv/$bin/python" -c constraints.txt -e "$1"
}

install_with_pip() {
    python=$(find_python) || return 1
    "$venv/$bin/python" -m pip --version >/dev/null 2>&1 || "$python" -m venv "$venv" || return 1
    "$venv/$bin/python" -m pip install --quiet --disable-pip-version-check -c constraints.txt -e "$1"
}

# A plugin's folder changes with its version. The user's link should follow, and so should the link in the plugin's data
# folder, through which `install` registers it with other clients.
follow_update() {
    link=${HOME-}/.local/bin/dreamcheck
    case $root:$(readlink "$link" 2>/dev/null) in
        */plugins/cache/*:*/plugins/cache/*/dreamcheck/*) ln -sf "$root/bin/dreamcheck" "$link" ;;
    esac
    case $bin:$root in bin:*/plugins/cache/*/dreamcheck/*)
        marketplace=${root%/dreamcheck/*}
        data=${root%/cache/*}/data/dreamcheck-${marketplace##*/}
        { mkdir -p "$data" && ln -sfn "$venv" "$data/venv"; } 2>/dev/null || true
        ;;
    esac
}

ensure_environment() {
    is_ready "$1" && return
    case $venv in /*) ;; *) venv=$PWD/$venv ;; esac
    command -v uv >/dev/null || find_python >/dev/null || give_up "needs Python 3.11 or newer, or uv, on the PATH"
    take_lock
    if ! is_ready "$1"; then
        echo "dreamcheck: setting up $venv (once; it takes up to a minute)" >&2
        if [ "$1" = dev ]; then
            package='.[dev]'
        elif [ "${DREAMCHECK_SEMANTIC-}" = 1 ] || [ -f "$venv/has-semantic" ]; then
            package='.[anthropic,openai,semantic]'
        else
            package='.[anthropic,openai]'
        fi
        if ! log=$(cd "$root" && { install_with_uv "$package" || install_with_pip "$package"; } 2>&1); then
            echo "$log" | tail -n 8 >&2
            case $log in
                *ensurepip* | *"No module named venv"*) give_up "needs Python's venv module (on Debian, python3-venv) or uv" ;;
                *) give_up "could not fetch its packages; check the network, or run $root/bin/dreamcheck to see why" ;;
            esac
        fi
        "$venv/$bin/python" -m compileall -q "$root/src" >/dev/null 2>&1 || true
        case $package in *dev* | *semantic*) : >"$venv/has-semantic" ;; esac
        follow_update
        [ -e "$link" ] || leave_news 'ready. Say "dream" to consolidate memory, or "put dreamcheck on my PATH" to use it in your terminal too.'
        echo "$root" | tee "$venv/ready-run" >"$venv/ready-$1"
    fi
    rm -rf "$venv.lock"
    trap - EXIT
}
