# Makes or updates the environment in $venv. It is sourced by environment.sh, whose variables it uses.

pythons='>=3.11,<3.15' # Some dependencies have no wheels for a later one.

# With no terminal, the next hook shows this to the user.
leave_news() {
    [ -z "${DREAMCHECK_UNATTENDED-}" ] || printf '%s' "$1" >"$venv.news" 2>/dev/null || true
}

give_up() {
    leave_news "$1"
    echo "dreamcheck: $1" >&2
    exit 2
}

# Prints the name of a Python whose minor version is between the two arguments.
find_python() {
    for name in python3 python3.14 python3.13 python3.12 python3.11 python; do
        if "$name" -c "import sys; sys.exit(not (3, $1) <= sys.version_info[:2] <= (3, $2))" 2>/dev/null; then
            echo "$name"
            return
        fi
    done
    return 1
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

# Runs a command in the checkout. If it fails, this shows the end of its output, names the cause, and exits.
attempt() {
    log=$(cd "$root" && "$@" 2>&1) && return
    echo "$log" | tail -n 8 >&2
    again="then run $root/bin/dreamcheck"
    case $log in
        *"No space left"*) give_up "the disk that holds $venv is full; free 300 MB, $again" ;;
        *ensurepip* | *"No module named venv"*)
            give_up "this Python has no venv module; on Debian or Ubuntu run \`sudo apt install python3-venv\`, $again"
            ;;
        *python-build-standalone* | *"No interpreter found"*)
            give_up "uv could not download a Python; install Python 3.14, on a Mac with \`brew install python@3.14\`, $again"
            ;;
        *CERTIFICATE_VERIFY* | *"invalid peer certificate"*)
            give_up "the package index's certificate is not trusted; set SSL_CERT_FILE and PIP_CERT to your network's bundle, $again"
            ;;
        *"Failed to build"* | *"Failed building wheel"* | *"metadata-generation-failed"* | *"no wheels with a matching"*)
            give_up "a package has no wheel for this system, and building it failed; install a C++ compiler and Rust, $again"
            ;;
        *"Retrying (Retry"* | *"Failed to fetch"* | *"from versions: none"*)
            give_up "could not reach the package index; check the network and pip's index settings, $again"
            ;;
        *ResolutionImpossible* | *"No solution found"* | *"No matching distribution"*)
            give_up "the package index lacks a pinned version for this Python; \`$root/bin/dreamcheck\` shows which"
            ;;
        *) give_up "the set-up failed: $(echo "$log" | tail -n 1); run $root/bin/dreamcheck to see more" ;;
    esac
}

# Installs uv with a Python that cannot run dreamcheck itself, such as the 3.9 of a stock Mac.
fetch_uv() {
    other=$(find_python 8 99) ||
        give_up "needs Python 3.11 to 3.14 or uv; run \`brew install uv\`, \`winget install astral-sh.uv\` or \`sudo apt install python3-venv\`"
    remark="This machine has no Python 3.11 to 3.14, so dreamcheck gets uv from PyPI, and a Python through uv."
    echo "dreamcheck: $remark" >&2
    uv=$venv.uv/$bin/uv
    [ ! -x "$uv" ] || return 0
    attempt "$other" -m venv "$venv.uv"
    attempt "$venv.uv/$bin/python" -m pip install --quiet --disable-pip-version-check --only-binary :all: \
        "$(grep '^uv==' "$root/constraints.txt")"
}

install_with_uv() {
    [ -x "$venv/$bin/python" ] || "$uv" venv --quiet --allow-existing --python "$pythons" "$venv" || return 1
    "$uv" pip install --quiet --compile-bytecode --python "$venv/$bin/python" -c constraints.txt -e "$1"
}

install_with_pip() {
    [ -x "$venv/$bin/python" ] || "$python" -m venv "$venv" || return 1
    "$venv/$bin/python" -m pip --version >/dev/null 2>&1 || "$venv/$bin/python" -m ensurepip || return 1
    "$venv/$bin/python" -m pip install --quiet --disable-pip-version-check --prefer-binary -c constraints.txt -e "$1"
}

install_packages() {
    uv=$(command -v uv || true)
    python=$(find_python 11 14 || true)
    if [ -z "$python" ]; then
        [ -n "$uv" ] || fetch_uv
        attempt install_with_uv "$1"
    # uv is faster, but does not read pip's settings, so behind a private index only pip works.
    elif [ -z "$uv" ] || ! (cd "$root" && install_with_uv "$1") >/dev/null 2>&1; then
        attempt install_with_pip "$1"
    fi
}

# The packages are installed, so only the path that the editable install points to has to change.
point_at_checkout() {
    attempt "$venv/$bin/python" -c '
import os, pathlib, sys, sysconfig
[file] = pathlib.Path(sysconfig.get_path("purelib")).glob("*dreamcheck.pth")
file.write_bytes(os.fsencode(sys.argv[1]))' "$root/src"
}

set_up() {
    case $venv in /* | ?:*) ;; *) venv=$PWD/$venv ;; esac
    take_lock
    if ! is_ready "$1"; then
        if [ "$1" = dev ] || [ -f "$venv/ready-dev" ]; then
            package='.[dev]'
        elif [ "${DREAMCHECK_SEMANTIC-}" = 1 ] || [ -f "$venv/has-semantic" ]; then
            package='.[anthropic,openai,semantic]'
        else
            package='.[anthropic,openai]'
        fi
        remark=
        wanted="$package $(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum)"
        if [ -x "$venv/$bin/python" ] && [ "$wanted" = "$(cat "$venv/installed" 2>/dev/null)" ]; then
            point_at_checkout
        else
            echo "dreamcheck: setting up $venv (it takes up to a minute)" >&2
            rm -f "$venv/installed"
            install_packages "$package"
            echo "$wanted" >"$venv/installed"
        fi
        "$venv/$bin/python" -m compileall -q "$root/src" >/dev/null 2>&1 || true
        case $package in *dev* | *semantic*) : >"$venv/has-semantic" ;; esac
        rm -f "$venv.news"
        link=${HOME-}/.local/bin/dreamcheck
        case $root:$(readlink "$link" 2>/dev/null) in # The user's link follows the plugin to its new folder.
            */plugins/cache/*:*/plugins/cache/*/dreamcheck/*) ln -sf "$root/bin/dreamcheck" "$link" ;;
        esac
        [ -f "$venv/ready-run" ] ||
            leave_news "ready. ${remark:+$remark }Say \"dream\" to consolidate memory, or \"put dreamcheck on my PATH\" to use it in your terminal too."
        echo "$root" >"$venv/ready-run"
        [ "$package" != '.[dev]' ] || echo "$root" >"$venv/ready-dev"
    fi
    rm -rf "$venv.lock"
    trap - EXIT
}
